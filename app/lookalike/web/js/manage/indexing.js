// Indexing folders on the server: the form, the jobs' progress and the files that failed.

import { api } from "../core/api.js";
import { canWrite, catalog } from "../core/catalog.js";
import { $, button, el, fill, suggest, withCode } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { count, fullPath, number, percent } from "../core/format.js";
import { collectionName, HOME, link, linked, state } from "../core/state.js";
import { destination, moveTo } from "./uploads.js";

const POLL_MS = 400;
const GROWN_MS = 2000; // counting a large collection again is dearer than asking after a job
const RETRY_MS = 3000;

/** The unfinished jobs and the latest finished one, the newest first. */
export let jobs = [];

export const isActive = ({ state }) => state === "queued" || state === "running";
export const isIndexing = () => jobs.some(isActive);

let followed = null;
let following = null;

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

function publish(latest) {
  const finished = latest.find((job) => !isActive(job));
  jobs = latest.filter((job) => isActive(job) || job === finished);
  const job = jobs.findLast(isActive);
  $("activity").hidden = !job;
  if (job)
    $("activity").textContent =
      `Indexing ${job.total ? percent(job.done / job.total) : job.done ? number(job.done) : ""}`;
  emit("jobs");
}

export async function followJobs() {
  const collection = (followed = collectionName());
  following?.abort();
  const { signal } = (following = new AbortController());
  const listed = await api({ path: "/jobs", query: { collection } }, signal).catch(() => ({ jobs: [] }));
  if (signal.aborted) return;
  publish(listed.jobs);

  let grownAt = 0;
  while (isIndexing()) {
    await pause(POLL_MS);
    try {
      publish(
        await Promise.all(
          jobs.map((job) => (isActive(job) ? api({ path: `/jobs/${job.id}` }, signal) : job)),
        ),
      );
    } catch (error) {
      if (signal.aborted) return;
      if (error.status && error.status < 500) return publish([]);
      await pause(RETRY_MS); // a job outlives a restart of the server
      continue;
    }
    if (!isIndexing() || Date.now() - grownAt > GROWN_MS) {
      grownAt = Date.now();
      emit("grown");
    }
  }
}

on("navigate", () => followed !== collectionName() && queueMicrotask(followJobs));
if (canWrite()) linked($("activity"), () => ({ view: "add", image: null }));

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

const PAGE = 100;

const section = $("failures");
let request = null;

export const failureList = (failures) =>
  el(
    "ul",
    { class: "failures" },
    failures.map((failure) =>
      el(
        "li",
        {},
        el("b", { title: fullPath(failure) }, failure.path),
        el("span", { class: "quiet" }, failure.reason),
      ),
    ),
  );

async function drawFailures(earlier = []) {
  request?.abort();
  const { collection } = catalog;
  section.hidden = !collection?.failed;
  if (section.hidden || state.view !== "add") return;
  const { signal } = (request = new AbortController());
  try {
    const query = { collection: collection.name, limit: PAGE, offset: earlier.length };
    const page = await api({ path: "/failures", query }, signal);
    const failures = [...earlier, ...page.failures];
    fill(
      section,
      el("h2", {}, `${count(page.total, "file")} could not be indexed`),
      el("p", { class: "quiet" }, "Each is tried again when it changes."),
      failureList(failures),
      failures.length < page.total &&
        button("Show more", () => drawFailures(failures), { "data-key": "more" }),
    );
  } catch (error) {
    if (!signal.aborted) fill(section, el("p", { class: "error" }, error.message));
  }
}

on("navigate catalog", () => drawFailures());
