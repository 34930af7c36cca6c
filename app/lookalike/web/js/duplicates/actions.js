// Dismissing groups, moving spare copies aside, and undoing both.

import { api } from "../core/api.js";
import { poll } from "../core/catalog.js";
import { button, el, fill, toast } from "../core/dom.js";
import { bytes, count, number } from "../core/format.js";
import { collectionName } from "../core/state.js";

const BATCH = 100; // pictures in one request, between which the work can be stopped
const LISTED = 200;

let acted = () => {};
export const whenActed = (listener) => (acted = listener);

const dialog = el("dialog", { class: "card stack moving", "aria-labelledby": "moving-title" });
document.body.append(dialog);

const post = (path, body, collection) => api({ method: "POST", path, query: { collection }, body });
const undoButton = (undo) => button("Undo", undo, { class: "textual" });
const close = (text = "Close") => button(text, () => dialog.close());
const sizeOf = (files) => `${count(files.length, "picture")} (${bytes(files.reduce((sum, { size }) => sum + size, 0))})`;

function show(title, ...children) {
  fill(dialog, el("h2", { id: "moving-title" }, title), children);
  if (!dialog.open) dialog.showModal();
}

const lines = (name, texts) =>
  texts.length > 0 &&
  el(
    "ul",
    { class: "quiet lines", tabindex: 0, "aria-label": name },
    texts.slice(0, LISTED).map((text) => el("li", {}, text)),
    texts.length > LISTED && el("li", {}, `and ${number(texts.length - LISTED)} more`),
  );

const reasons = (files) => files.map(({ path, reason }) => `${path}: ${reason}`);

/** Runs an action, shows its failure, and has the view read again. */
async function attempt(action) {
  try {
    await action();
  } catch (error) {
    dialog.close();
    toast(error.message);
  }
  acted();
  poll();
}

/** A toast if all went well, and otherwise a dialog that names each file. */
function showOutcome(done, { files, failed, warnings, left = [] }, undo) {
  const words = `${done} ${sizeOf(files)}.`;
  const problems = [...reasons([...failed, ...left]), ...warnings];
  const undoing = files.length > 0 && undo;
  if (!problems.length) {
    dialog.close();
    return toast(words, undoing && undoButton(undo));
  }
  show(words, lines("What was left", problems), el("div", { class: "row" }, close(), undoing && button("Undo", undo)));
}

export const dismiss = (ids, collection = collectionName()) =>
  attempt(async () => {
    await post("/duplicates/dismiss", { ids }, collection);
    toast("Marked as not duplicates.", undoButton(() => reconsider(ids, collection)));
  });

export const reconsider = (ids, collection = collectionName()) =>
  attempt(() => post("/duplicates/reconsider", { ids }, collection));

/** Sends a plan's files a batch at a time, for as long as the dialog stays open. */
async function inBatches(title, files, send) {
  const whole = { files: [], failed: [], left: [], warnings: [] };
  const bar = el("progress", { max: files.length, value: 0, "aria-label": title });
  show(title, bar, el("div", { class: "row" }, close("Stop")));
  for (let start = 0; start < files.length && dialog.open; start += BATCH) {
    const report = await send(files.slice(start, start + BATCH));
    for (const name in whole) whole[name].push(...report[name]);
    bar.value = start + BATCH;
    if (report.failed.length && !report.files.length) break;
  }
  return { ...whole, warnings: [...new Set(whole.warnings)] };
}

const idsOf = (files) => files.map(({ id }) => id);

/** Puts back these moved files, or all that the collection has. */
export const putBack = (files, collection = collectionName()) =>
  attempt(async () => {
    files ??= (await post("/dedupe/undo", { dry_run: true }, collection)).files;
    const send = (batch) => post("/dedupe/undo", { only: idsOf(batch) }, collection);
    showOutcome("Put back", await inBatches("Putting them back", files, send));
  });

const showMoved = (report, collection) => showOutcome("Moved", report, () => putBack(report.files, collection));

export const moveGroup = ({ collection, level }, ids, keeper) =>
  attempt(async () => {
    const choice = { level: level ?? undefined, only: ids, prefer: [keeper] };
    showMoved(await post("/dedupe", choice, collection), collection);
  });

/** Shows the plan for the whole collection, and moves just what it showed. */
export const moveSpares = ({ collection, level }, prefer) =>
  attempt(async () => {
    const ask = (choice) => post("/dedupe", { level: level ?? undefined, ...choice }, collection);
    const send = (batch) => ask({ only: idsOf(batch), prefer: batch.map(({ keeper_id }) => keeper_id) });
    const { files, left, holding_folder } = await ask({ prefer, dry_run: true });
    const move = () => attempt(async () => showMoved(await inBatches("Moving", files, send), collection));
    show(
      files.length ? `Move ${sizeOf(files)}?` : "There is nothing to move",
      files.length > 0 && el("p", {}, `They go to ${holding_folder}. Nothing is deleted, and you can put them back.`),
      lines("The plan", files.map(({ path, keeper }) => `${path}, keeping ${keeper}`)),
      left.length > 0 && el("p", {}, `${count(left.length, "spare")} will stay:`),
      lines("What stays", reasons(left)),
      el("div", { class: "row" }, close("Cancel"), files.length > 0 && button("Move them", move, { class: "button primary" })),
    );
  });

/** The command that does the same. A name is quoted for a POSIX shell, where it needs that. */
export function commandFor({ collection, level }, prefer) {
  const name = /^[\w.][\w.-]*$/.test(collection) ? collection : `'${collection.replaceAll("'", `'\\''`)}'`;
  return [
    "lookalike dedupe",
    collection !== "default" && `--collection=${name}`,
    level === "identical" && "--level identical",
    ...prefer.map((id) => `--prefer ${id}`),
  ]
    .filter(Boolean)
    .join(" ");
}
