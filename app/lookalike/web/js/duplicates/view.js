// The Duplicates view: what is sought, the search's progress, and the groups with their totals.

import { api, urlOf } from "../core/api.js";
import { canWrite, catalog, isActive } from "../core/catalog.js";
import { $, button, el, fill, fillIfChanged, notice, options } from "../core/dom.js";
import { emit, on, pause } from "../core/events.js";
import { Feed, FeedView } from "../core/feed.js";
import { bytes, count, fullPath, number } from "../core/format.js";
import { collectionName, go, state } from "../core/state.js";
import { commandFor, moveSpares, putBack, reconsider, whenActed } from "./actions.js";
import { chosen, drawGroup } from "./group.js";

const PAGE = 24;
const POLL_MS = 500;
const LEVELS = [
  ["identical", "Identical files"],
  ["", "The same picture"],
  ["edited", "Edits too"],
];

const scope = () => ({ collection: collectionName(), level: state.level, against: state.against });
// `dedupe` never takes edits, and works within one collection.
const isActionable = () => state.level !== "edited" && !state.against;

const chooser = (name) => el("select", { onchange: ({ target }) => go({ [name]: target.value || null }) });
const level = chooser("level");
const against = chooser("against");
const tools = el("div", { class: "row" });
const progress = el("div", { class: "row duplicates-progress" });
const notes = el("div", { class: "stack" });

$("groups").before(
  el(
    "div",
    { class: "row duplicates-tools" },
    el("label", { class: "field inline" }, "Count as duplicates", level),
    el("label", { class: "field inline" }, "Compare with", against),
    tools,
  ),
  progress,
  notes,
);

let shownFor = null;
let isStopped = false; // by a cancelled job, so that a change on the server does not begin it again

/** Shows a job's progress until it ends. */
async function follow(job, signal) {
  const place = { path: `/jobs/${job.id}` };
  const bar = el("progress", { "aria-label": "The search for duplicates" });
  const words = el("span", { class: "quiet" });
  const cancel = () => api({ method: "DELETE", ...place }).catch(() => {}); // the next poll tells
  fill(progress, bar, words, canWrite() && button("Cancel", cancel));
  try {
    while (isActive(job)) {
      if (job.total) Object.assign(bar, { max: job.total, value: job.done });
      else bar.removeAttribute("value");
      const stage = job.state === "queued" ? "waiting for other work to end" : (job.stage ?? "starting");
      words.textContent = job.total ? `${stage}: ${number(job.done)} of ${number(job.total)}` : `${stage}…`;
      await pause(POLL_MS);
      job = await api(place, signal);
    }
  } finally {
    if (bar.isConnected) fill(progress);
  }
  if (job.state === "failed") throw new Error(job.error);
  isStopped = job.state === "cancelled";
}

async function fetchPage(offset, signal, limit) {
  const query = { ...scope(), offset, limit, wait: false };
  while (!isStopped) {
    const reply = await api({ path: "/duplicates", query }, signal);
    if (!reply.job) return { items: reply.groups, next: reply.next_offset, reply, version: reply.total };
    await follow(reply.job, signal);
    query.wait = true; // little is left to do
  }
  return { items: [], next: null, reply: { total: 0 } };
}

function empty({ reply }) {
  if (isStopped) {
    const again = button("Go on", load, { class: "button primary" });
    return notice("info", "The search was cancelled", "What it had compared is remembered.", again);
  }
  if (reply.unchecked_total) {
    return notice("info", "No duplicates among the files that could be checked", "The others may hold some.");
  }
  const where = state.against ? `one in ${state.against}` : "another";
  return notice("check", "No duplicates", `No picture in this collection is a copy of ${where}.`);
}

function summary({ total, reclaimable_bytes, forgotten_bytes }) {
  if (!total && !reclaimable_bytes) return "";
  const forgotten = forgotten_bytes ? `, counting ${bytes(forgotten_bytes)} in forgotten files` : "";
  return `${count(total, "group")}. Keeping only the best copies would save ${bytes(reclaimable_bytes)}${forgotten}.`;
}

const unchecked = ({ unchecked, unchecked_total, warnings }) =>
  el(
    "details",
    { class: "unchecked" },
    el("summary", {}, [`${count(unchecked_total, "file")} could not be checked.`, ...warnings].join(" ")),
    el(
      "ul",
      { class: "quiet" },
      unchecked.map((image) => el("li", {}, `${fullPath(image)}: ${image.reason}`)),
    ),
  );

const command = () =>
  el(
    "p",
    { class: "quiet" },
    "To move the spare copies to a holding folder, run this on the server. It asks first, and deletes nothing. ",
    el("code", { class: "dedupe-command" }, commandFor(scope(), [...chosen])),
  );

function drawSummary() {
  const reply = view.feed?.reply ?? { total: 0 };
  const mayMove = reply.can_dedupe && canWrite();
  const csv = urlOf({ path: "/duplicates.csv", query: scope() });
  const tool = (key, text, act, kind = "") => button(text, act, { class: `button ${kind}`, "data-key": key });
  $("duplicates-status").textContent = summary(reply);
  fillIfChanged(
    tools,
    reply.total > 0 && [
      el("a", { class: "button", href: csv, download: true }, "Download as CSV"),
      mayMove && isActionable() && tool("all", "Move all the spares…", () => moveSpares(scope(), [...chosen]), "primary"),
    ],
    mayMove && reply.held > 0 && tool("back", `Put back ${count(reply.held, "moved picture")}`, () => putBack()),
    canWrite() &&
      reply.dismissed > 0 &&
      tool("again", `Bring back ${count(reply.dismissed, "dismissed group")}`, () => reconsider(null)),
  );
  fillIfChanged(
    notes,
    reply.unchecked_total > 0 && unchecked(reply),
    reply.total > 0 && !mayMove && isActionable() && command(),
  );
}

const view = new FeedView({
  list: $("groups"),
  foot: $("groups-foot"),
  page: PAGE,
  waiting: "Comparing the pictures…",
  draw: (group, { reply }) =>
    drawGroup(group, {
      scope: scope(),
      mayChoose: isActionable(),
      mayMove: reply.can_dedupe && canWrite() && isActionable(),
      onChosen: drawSummary,
    }),
  empty,
  onDrawn({ items, reply }) {
    drawSummary();
    emit("shown", { images: items.flatMap(({ images }) => images), reply });
  },
});

function drawChoices() {
  const others = catalog.collections.map(({ name }) => name).filter((name) => name !== collectionName());
  options(level, LEVELS, state.level);
  options(against, [["", "This collection only"], ...others.map((name) => [name, name])], state.against);
  against.parentElement.hidden = !others.length;
}

function load() {
  isStopped = false;
  fill($("groups"));
  view.show(new Feed(fetchPage));
  drawSummary();
}

on("navigate", () => {
  if (state.view !== "duplicates") {
    shownFor = null;
    return view.leave();
  }
  if (state.against === collectionName()) return go({ against: null }, { replace: true });
  drawChoices();
  if (shownFor === JSON.stringify(scope())) return;
  shownFor = JSON.stringify(scope());
  chosen.clear();
  load();
});
on("catalog", drawChoices);
on("more", () => view.more());
on("changed", () => view.refresh());
whenActed(() => view.refresh());
