// Adding pictures from this device, a few at a time, and the collection that they go to.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill, suggest } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { count, fileName, number } from "../core/format.js";
import { preview } from "../core/images.js";
import { collectionName, go, HOME, link, state } from "../core/state.js";
import { failureList } from "./indexing.js";

const box = $("destination");

export const destination = () => box.value.trim() || collectionName();

/** Once the collection exists, the page moves to it. */
export function moveTo(collection) {
  if (state.view === "add" && collection !== collectionName()) go({ ...HOME, view: "add", collection });
}

on("navigate", () => (box.value = collectionName()));
on("catalog", () =>
  suggest(
    $("collection-names"),
    catalog.collections.map(({ name }) => name),
  ),
);

const AT_ONCE = 2;
const SHOWN = 12;

const waiting = [];
let batch = null;
let sending = 0;

export function addFiles(files) {
  if (!sending) batch = { total: 0, added: [], failures: [] };
  const body = { collection: destination(), label: $("upload-label").value.trim() || null };
  waiting.push(...files.map((file) => ({ file, body })));
  batch.total += files.length;
  while (sending < AT_ONCE && waiting.length) send();
  draw();
}

async function send() {
  sending += 1;
  while (waiting.length) {
    const { file, body } = waiting.shift();
    try {
      const image = await api({ method: "POST", path: "/images", body, file });
      const name = fileName(image);
      const tile = link(
        { image: image.id },
        { class: "example", "aria-label": `Details: ${name}`, title: name },
        preview(image.id),
      );
      batch.added.push({ image, tile });
    } catch (error) {
      batch.failures.push({ path: file.name, reason: error.message });
    }
    draw();
  }
  sending -= 1;
  draw();
  if (sending || !batch.added.length) return;
  moveTo(batch.added.at(-1).image.collection);
  emit("grown");
}

function draw() {
  const { total, added, failures } = batch;
  const done = added.length + failures.length;
  const outcome = `Added ${count(added.length, "picture")}${failures.length ? `; ${number(failures.length)} failed` : ""}`;
  fill(
    $("upload-progress"),
    el(
      "div",
      { class: "row apart" },
      el(
        "b",
        { role: sending ? null : "status" },
        sending ? `Adding: ${number(done)} of ${number(total)}` : outcome,
      ),
      waiting.length > 0 && stop,
    ),
    sending > 0 && el("progress", { max: total, value: done, "aria-label": "Pictures added" }),
    added.length > 0 &&
      el(
        "div",
        { class: "row" },
        added.slice(-SHOWN).map(({ tile }) => tile),
      ),
    failures.length > 0 && failureList(failures),
  );
}

const stop = button("Stop", () => waiting.splice(0), { "data-key": "stop" });

$("upload-picker").addEventListener("change", ({ target }) => {
  if (target.files.length) addFiles([...target.files]);
  target.value = "";
});
addEventListener("beforeunload", (event) => sending && event.preventDefault());
