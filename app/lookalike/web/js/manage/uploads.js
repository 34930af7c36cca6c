// Adding pictures and folders from this device, a few at a time, and the collection that they go to.

import { send } from "../core/api.js";
import { catalog, poll } from "../core/catalog.js";
import { $, el, fill, fillIfChanged, suggest, toast } from "../core/dom.js";
import { on, pause } from "../core/events.js";
import { count, fileName, number } from "../core/format.js";
import { preview, remember } from "../core/images.js";
import { collectionName, go, HOME, link, state } from "../core/state.js";
import { isLocked } from "../session.js";

const AT_ONCE = 2;
const SHOWN = 12;
const TRIES = 4; // for one file, while the server answers other requests
const RETRY_MS = 1000;

// The collection that pictures go to. A new name makes a new collection.

const box = $("destination");
let boxFilledFor = null;

export const destination = () => box.value.trim() || collectionName();

/** Once the collection exists, the page moves to it. */
export function moveTo(collection) {
  if (state.view === "add" && collection === destination() && collection !== collectionName())
    go({ ...HOME, view: "add", collection });
}

on("navigate", () => {
  if (boxFilledFor !== collectionName()) box.value = boxFilledFor = collectionName();
});

on("catalog", () => {
  suggest(
    $("collection-names"),
    catalog.collections.map(({ name }) => name),
  );
  for (const picker of [$("picker"), $("upload-picker")])
    picker.accept = ["image/*", ...catalog.session.suffixes];
});

// Choosing files.

const isHidden = (name) => /^[.@#]/.test(name);
const isPicture = (name) => catalog.session.suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));

/** Adds files that were chosen one by one. */
export const addFiles = (files) => enqueue(files.map((file) => ({ file, path: file.name })));

/** `path` begins with the chosen folder's own name. As on the server, a sub-folder labels its pictures. */
function addFolder(found) {
  const pictures = found.filter(({ path }) => isPicture(path) && !path.split("/").slice(1).some(isHidden));
  if (!pictures.length) return toast("That folder holds no pictures.");
  const areSeveral = new Set(pictures.map(({ path }) => path.split("/")[0])).size > 1;
  const labelOf = (path) =>
    path
      .split("/")
      .slice(areSeveral ? 0 : 1)
      .at(-2);
  enqueue(
    pictures.map((picture) => ({ ...picture, label: labelOf(picture.path) })),
    found.length - pictures.length,
  );
}

/** Adds what a drop holds, given as the browser's file system entries. */
export async function addDropped(entries) {
  const found = [];
  const call = (method, on) => new Promise((resolve, reject) => on[method](resolve, reject));
  async function walk(entry) {
    if (entry.isFile) return found.push({ file: await call("file", entry), path: entry.fullPath.slice(1) });
    const reader = entry.createReader();
    for (let some; (some = await call("readEntries", reader)).length;)
      for (const child of some) if (!isHidden(child.name)) await walk(child);
  }
  try {
    for (const entry of entries) await walk(entry);
    addFolder(found);
  } catch {
    toast("The browser could not read that folder. Try “Choose a folder”.");
  }
}

$("upload-picker").addEventListener("change", ({ target }) => {
  if (target.files.length) addFiles([...target.files]);
  target.value = "";
});
$("folder-picker").addEventListener("change", ({ target }) => {
  addFolder([...target.files].map((file) => ({ file, path: file.webkitRelativePath })));
  target.value = "";
});
$("choose-folder").addEventListener("click", () => $("folder-picker").click());

// Sending them.

const waiting = [];
let batch = null;
let sending = 0;

function enqueue(uploads, skipped = 0) {
  if (!sending) batch = { total: 0, added: 0, known: 0, skipped: 0, left: [], failed: [], shown: [] };
  const [collection, typed] = [destination(), $("upload-label").value.trim() || null];
  for (const upload of uploads)
    waiting.push({ body: { collection, label: upload.label ?? typed }, ...upload });
  Object.assign(batch, {
    total: batch.total + uploads.length,
    skipped: batch.skipped + skipped,
    isStopped: false,
  });
  while (sending < AT_ONCE && waiting.length) sendAll();
  draw();
}

/** Repeating an upload adds nothing twice, so one that got no answer is simply sent again. */
async function sendOne({ file, body }) {
  for (let tries = 1; ; tries += 1) {
    try {
      const reply = await send({ method: "POST", path: "/images", body, file });
      return { image: await reply.json(), isNew: reply.status === 201 };
    } catch (error) {
      if (error.isRetryable === false || tries === TRIES) throw error;
    }
    do {
      await pause(RETRY_MS * tries);
      await poll();
      if (batch.isStopped) return null;
    } while (!catalog.isReachable);
  }
}

async function sendAll() {
  sending += 1;
  while (waiting.length) {
    const upload = waiting.shift();
    try {
      const sent = await sendOne(upload);
      if (sent) noteSent(sent);
      else batch.left.push(upload);
    } catch (error) {
      batch.failed.push({ upload, path: upload.path, reason: error.message, isRetryable: error.isRetryable });
    }
    draw();
  }
  sending -= 1;
  draw();
  if (!sending) poll();
}

function noteSent({ image, isNew }) {
  batch[isNew ? "added" : "known"] += 1;
  remember([image]);
  const attributes = {
    class: "example",
    "aria-label": `Details: ${fileName(image)}`,
    title: fileName(image),
  };
  if (isNew)
    batch.shown = [...batch.shown.slice(1 - SHOWN), link({ image: image.id }, attributes, preview(image.id))];
  moveTo(image.collection);
}

const unsent = () => [
  ...batch.left,
  ...batch.failed.filter(({ isRetryable }) => isRetryable).map(({ upload }) => upload),
];

function outcome({ added, known, failed, left, skipped }) {
  return [
    added ? `Added ${count(added, "picture")}` : "Nothing was added",
    known > 0 && `${number(known)} ${known === 1 ? "was" : "were"} already there`,
    failed.length > 0 && `${number(failed.length)} failed`,
    left.length > 0 && `${number(left.length)} not sent`,
    skipped > 0 && `${count(skipped, "other file")} passed over`,
  ]
    .filter(Boolean)
    .join("; ");
}

export const failureList = (failures) =>
  el(
    "ul",
    { class: "failures", tabindex: 0, "aria-label": "Files that failed" },
    failures.map(({ path, folder, reason }) =>
      el("li", {}, el("b", { title: folder }, path), el("span", { class: "quiet" }, reason)),
    ),
  );

/** The controls stay in place, so that a click on Stop is never lost to a redraw. */
function draw() {
  if (!batch) return;
  const { total, added, known, failed, shown, isStopped } = batch;
  const done = added + known + failed.length;
  const doing = isStopped ? "Stopping" : catalog.isReachable ? "Adding" : "Waiting for the server";
  $("upload-progress").hidden = false;
  $("upload-status").ariaLive = sending ? "off" : "polite";
  $("upload-status").textContent = sending ? `${doing}: ${number(done)} of ${number(total)}` : outcome(batch);
  Object.assign($("upload-bar"), { hidden: !sending, max: total, value: done });
  const control = $("upload-control");
  const text = sending ? "Stop" : "Send the rest";
  if (control.textContent !== text) control.textContent = text;
  control.hidden = !sending && !unsent().length;
  if (shown.at(-1) !== $("upload-shown").lastChild) fill($("upload-shown"), shown);
  fillIfChanged($("upload-failures"), failed.length > 0 && failureList(failed.slice(-100)));
}

$("upload-control").addEventListener("click", ({ detail }) => {
  if (!sending) return detail < 2 && enqueue(unsent());
  batch.isStopped = true;
  batch.left = batch.left.concat(waiting.splice(0));
  draw();
});
on("jobs", () => sending && draw());
addEventListener("beforeunload", (event) => sending && !isLocked() && event.preventDefault());
