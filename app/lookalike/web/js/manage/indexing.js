// Jobs on the server: indexing a folder or importing a list, their progress, and the files that failed.

import { api } from "../core/api.js";
import { catalog, isActive, poll } from "../core/catalog.js";
import { $, button, el, fill, fillIfChanged, onSubmit, suggest, toast, withCode } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { count, number } from "../core/format.js";
import { HOME, link, state } from "../core/state.js";
import { methodTitle } from "../search/methods.js";
import { destination, failureList, moveTo } from "./uploads.js";

const STATES = { queued: "Waiting", done: "Finished", failed: "Failed", cancelled: "Cancelled" };
const STAGES = {
  starting: "Starting",
  walking: "Looking for files",
  comparing: "Finding what changed",
  matching: "Following moved files",
  reading: "Reading the list",
  checking: "Checking the list",
  importing: "Importing",
  removing: "Removing what the list has dropped",
  fitting: "Finishing",
};
const COUNTS = ["added", "updated", "moved", "removed", "unchanged", "failed"];
const CHECK_POLL_MS = 500;

const form = $("folder-form");
const cards = new Map(); // by job, and updated in place, so that Cancel stays under the pointer

let check = null; // a dry run for a new collection, which no collection lists

async function submit(request) {
  const job = await api(request);
  const isNew = !catalog.collections.some(({ name }) => name === job.collection);
  check = isNew && request.body.dry_run ? job : null;
  if (check) followCheck(job.id);
  else moveTo(job.collection);
  await poll();
}

async function followCheck(id) {
  const job = await api({ path: `/jobs/${id}` }).catch(({ message }) => void toast(message));
  if (check?.id !== id) return;
  check = job ?? null;
  emit("jobs");
  if (job && isActive(job)) setTimeout(followCheck, CHECK_POLL_MS, id);
}

const cancelJob = ({ id }) =>
  api({ method: "DELETE", path: `/jobs/${id}` }).then(poll, ({ message }) => toast(message));

onSubmit(form, async (submitter) => {
  const given = new FormData(form);
  const body = {
    folder: submitter?.id === "refresh" ? null : given.get("folder").trim(),
    collection: destination(),
    labels: given.get("labels") || null,
    with_methods: given.getAll("with"),
  };
  await submit({ method: "POST", path: "/jobs", body });
});

function newCard(job) {
  const parts = {
    title: el("b", { role: "status" }),
    progress: el("progress", { "aria-label": "Indexing" }),
    cancel: button("Cancel", () => cancelJob(job)),
    browse: link({ ...HOME, collection: state.collection }, { class: "button" }, "Browse"),
    report: el("div", { class: "stack" }),
  };
  const folder = el(
    "p",
    { class: "quiet" },
    job.kind === "import" ? "A list" : (job.folder ?? "All known folders"),
  );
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
  const isKnown = catalog.isReachable || !isActive(job);
  const doing = isKnown
    ? (STATES[job.state] ?? STAGES[job.stage ?? "starting"] ?? "Reading pictures")
    : "No answer from the server";
  if (title.textContent !== doing) title.textContent = doing;
  cancel.hidden = progress.hidden = !isActive(job) || !isKnown;
  browse.hidden = isActive(job) || job === check;
  if (job.total) Object.assign(progress, { max: job.total, value: job.done });
  else progress.removeAttribute("value");

  const counts = COUNTS.filter((name) => job.report[name]).map(
    (name) => `${number(job.report[name])} ${name}`,
  );
  if (isActive(job) && job.total) counts.unshift(`${number(job.done)} of ${number(job.total)}`);
  const skipped = Object.entries(job.report.skipped ?? {}).map(([kind, files]) => `${number(files)} ${kind}`);
  // Files that failed are listed for the whole collection, further down. A list's rows are known only here.
  const failures =
    job.kind === "import"
      ? job.report.failures.map(({ line, image, reason }) => ({ path: `Line ${line}: ${image}`, reason }))
      : isActive(job)
        ? job.report.failures.slice(-3)
        : [];
  fillIfChanged(
    report,
    counts.length > 0 &&
      el(
        "p",
        {},
        job.report.dry_run && "Only checked, so nothing changed. It would be: ",
        counts.join(" · "),
      ),
    skipped.length > 0 && el("p", { class: "quiet" }, `Passed over: ${skipped.join(", ")}`),
    job.report.notes.map((note) => el("p", { class: "quiet" }, withCode(note))),
    job.error && el("p", { class: "error" }, withCode(job.error)),
    failures.length > 0 && failureList(failures),
  );
  return root;
}

on("jobs", () => {
  const roots = [...(check ? [check] : []), ...catalog.jobs].map(card);
  const drawn = [...$("jobs").children];
  if (roots.length !== drawn.length || roots.some((root, index) => root !== drawn[index]))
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
      methodTitle(name),
    );
  const more = catalog.methods.filter(({ enabled }) => !enabled);
  fillIfChanged(
    $("more-methods"),
    more.length > 0 && [el("span", { class: "quiet" }, "Also index for"), more.map(choice)],
  );
});

onSubmit($("import-form"), async (submitter) => {
  const { file, sync, ...typed } = Object.fromEntries(new FormData($("import-form")));
  const columns = Object.entries(typed).map(([name, text]) => [name, text.trim() || null]);
  const body = {
    ...Object.fromEntries(columns),
    sync: Boolean(sync),
    dry_run: submitter?.name === "dry_run",
  };
  await submit({
    method: "POST",
    path: "/imports",
    query: { collection: destination() },
    body,
    file,
    field: "file",
  });
});

const FAILURES_AT_ONCE = 100;

const section = $("failures");
let wanted = FAILURES_AT_ONCE;
let request = null;

async function drawFailures() {
  request?.abort();
  const { collection } = catalog;
  section.hidden = !collection?.failed;
  if (section.hidden || state.view !== "add") return;
  const { signal } = (request = new AbortController());
  try {
    const failures = [];
    let total = Infinity;
    for (let offset = 0; offset < Math.min(wanted, total); offset += FAILURES_AT_ONCE) {
      const query = { collection: collection.name, limit: FAILURES_AT_ONCE, offset };
      const page = await api({ path: "/failures", query }, signal);
      failures.push(...page.failures);
      total = page.total;
    }
    const showMore = () => {
      wanted += FAILURES_AT_ONCE;
      drawFailures();
    };
    fillIfChanged(
      section,
      el("h2", {}, `${count(total, "file")} could not be indexed`),
      el("p", { class: "quiet" }, "Each is tried again when it changes."),
      failureList(failures),
      failures.length < total && button("Show more", showMore, { "data-key": "more" }),
    );
  } catch (error) {
    if (!signal.aborted) fill(section, el("p", { class: "error" }, error.message));
  }
}

on("navigate catalog", drawFailures);
