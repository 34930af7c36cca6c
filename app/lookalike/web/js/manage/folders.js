// Indexing a folder on the server, with its progress.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill, suggest, withCode } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { number } from "../core/format.js";
import { HOME, link, state } from "../core/state.js";
import { destination, moveTo } from "./destination.js";
import { failureList } from "./failures.js";
import { followJobs, isActive, jobs } from "./jobs.js";

const STATES = { queued: "Waiting", done: "Finished", failed: "Failed", cancelled: "Cancelled" };
const STAGES = {
  starting: "Starting",
  walking: "Looking for files",
  comparing: "Finding what changed",
  matching: "Following moved files",
  fitting: "Finishing",
};
const COUNTS = ["added", "updated", "moved", "removed", "unchanged", "failed"];

const form = $("folder-form");
const cards = new Map(); // by job, and updated in place, so that Cancel stays under the pointer

async function call(request) {
  fill($("folder-error"));
  try {
    const job = await api(request);
    moveTo(job.collection);
    await followJobs();
    emit("grown");
  } catch (error) {
    fill($("folder-error"), withCode(error.message));
  }
}

function start(folder) {
  const given = new FormData(form);
  const body = {
    folder,
    collection: destination(),
    labels: given.get("labels") || null,
    with_methods: given.getAll("with"),
  };
  call({ method: "POST", path: "/jobs", body });
}

function newCard(job) {
  const parts = {
    title: el("b", { role: "status" }),
    progress: el("progress", { "aria-label": "Indexing" }),
    cancel: button("Cancel", () => call({ method: "DELETE", path: `/jobs/${job.id}` })),
    browse: link({ ...HOME, collection: state.collection }, { class: "button" }, "Browse"),
    report: el("div", { class: "stack" }),
  };
  const folder = el("p", { class: "quiet" }, job.folder ?? "All known folders");
  const head = el(
    "div",
    { class: "row apart" },
    el("div", {}, parts.title, folder),
    parts.cancel,
    parts.browse,
  );
  return { ...parts, root: el("div", { class: "job stack" }, head, parts.progress, parts.report) };
}

function card(job) {
  if (!cards.has(job.id)) cards.set(job.id, newCard(job));
  const { root, title, progress, cancel, browse, report } = cards.get(job.id);
  const doing = STATES[job.state] ?? STAGES[job.stage ?? "starting"] ?? "Reading pictures";
  if (title.textContent !== doing) title.textContent = doing;
  cancel.hidden = progress.hidden = !isActive(job);
  browse.hidden = isActive(job);
  if (job.total) Object.assign(progress, { max: job.total, value: job.done });
  else progress.removeAttribute("value");

  const counts = COUNTS.filter((name) => job.report[name]).map(
    (name) => `${number(job.report[name])} ${name}`,
  );
  if (isActive(job) && job.total) counts.unshift(`${number(job.done)} of ${number(job.total)}`);
  const skipped = Object.entries(job.report.skipped).map(([kind, files]) => `${number(files)} ${kind}`);
  fill(
    report,
    counts.length > 0 && el("p", {}, counts.join(" · ")),
    skipped.length > 0 && el("p", { class: "quiet" }, `Passed over: ${skipped.join(", ")}`),
    job.report.notes.map((note) => el("p", { class: "quiet" }, withCode(note))),
    job.error && el("p", { class: "error" }, withCode(job.error)),
    isActive(job) && job.report.failures.length > 0 && failureList(job.report.failures.slice(-3)),
  );
  return root;
}

on("jobs", () => {
  const roots = jobs.map(card);
  const held = [...$("jobs").children];
  if (roots.length !== held.length || roots.some((root, index) => root !== held[index]))
    fill($("jobs"), roots);
});

on("catalog", () => {
  const allowed = catalog.session.allowed_folders;
  $("no-folders").hidden = allowed.length > 0;
  form.hidden = !allowed.length;
  $("refresh").hidden = !catalog.collection?.folders.length;
  suggest($("allowed-folders"), allowed);
  form.elements.folder.defaultValue = allowed.length === 1 ? allowed[0] : "";

  const ticked = new FormData(form).getAll("with");
  const choice = ({ name, summary }) =>
    el(
      "label",
      { class: "pill", title: summary },
      el("input", {
        type: "checkbox",
        name: "with",
        value: name,
        checked: ticked.includes(name),
        "data-key": name,
      }),
      name,
    );
  const more = catalog.methods.filter(({ enabled }) => !enabled);
  fill(
    $("more-methods"),
    more.length > 0 && [el("span", { class: "quiet" }, "Also index for"), more.map(choice)],
  );
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  start(form.elements.folder.value);
});
$("refresh").addEventListener("click", () => start(null));
