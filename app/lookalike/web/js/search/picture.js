// The picture that is searched by: its crop, its label, and the examples marked beside it.

import { api, send } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill, fillIfChanged, icon } from "../core/dom.js";
import { on } from "../core/events.js";
import { fileName, percent } from "../core/format.js";
import { areaOf, isPart, knownImage, outlines, preview, previewUrl, readImage } from "../core/images.js";
import { go, state } from "../core/state.js";
import { Cropper } from "./cropper.js";
import { given, hasPicture, NOTHING_ASKED, searchByFile, subjectId, uploadedFile, without } from "./query.js";

const SIDE = 300;
const FIRST_CROP = { x: 0.25, y: 0.25, width: 0.5, height: 0.5 };
const OUTLINED = 6;

const cropper = new Cropper((crop, how) => {
  go({ crop }, how);
  if (!crop) $("subject-actions").querySelector("button").focus();
});
const previews = new WeakMap(); // by file, the address of its preview

let subject = null; // the file or id on show
let picture = null; // its `img`, once that has loaded
let regions = []; // where the verified results lie in it

/** The address of the query's picture, for showing it beside a result. */
export const subjectUrl = () => picture?.src ?? null;

/** A result's `query_region` is in fractions of the crop. This gives it in fractions of the whole picture. */
export function uncropped(corners) {
  const { x, y, width, height } = state.crop ?? { x: 0, y: 0, width: 1, height: 1 };
  return corners.map(([across, down]) => [x + across * width, y + down * height]);
}

export const subjectSize = () => picture && { width: picture.naturalWidth, height: picture.naturalHeight };

/** The server draws the preview, so that a crop means the same pixels here and there, in any format. */
async function previewOf(file) {
  if (!previews.has(file)) {
    const reply = await send({ method: "POST", path: "/preview", file, body: { size: 768 } });
    previews.set(file, URL.createObjectURL(await reply.blob()));
  }
  return previews.get(file);
}

async function showSubject(wanted) {
  [subject, picture] = [wanted, null];
  if (wanted === null) return;
  const isFile = wanted instanceof File;
  fill($("subject-name"), isFile && wanted.name);
  fill($("subject-stage"), el("p", { class: "waiting" }));
  const img = el("img", { alt: "The picture searched by", draggable: "false" });
  try {
    const name = isFile ? wanted.name : fileName(knownImage(wanted) ?? (await readImage(wanted)));
    img.src = isFile ? await previewOf(wanted) : previewUrl(wanted, SIDE);
    await img.decode();
    if (wanted !== subject) return;
    picture = img;
    fill($("subject-name"), name);
    fill($("subject-stage"), cropper.around(img));
  } catch {
    if (wanted !== subject) return;
    fill($("subject-stage"), el("p", { class: "undrawable quiet" }, icon("picture"), "No preview"));
  }
  drawActions();
  drawOutlines();
}

function drawOutlines() {
  if (picture) cropper.mark(outlines(withoutOverlaps(regions).slice(0, OUTLINED), subjectSize()));
}

/** Copies and crops of one thing all lie in the same place, and the largest outline there is enough. */
function withoutOverlaps(regions) {
  const isMiddleWithin = (inner, outer) =>
    [0, 1].every((axis) => {
      const middle = inner.reduce((sum, corner) => sum + corner[axis], 0) / inner.length;
      return outer.some((corner) => corner[axis] < middle) && outer.some((corner) => corner[axis] > middle);
    });
  const kept = [];
  for (const region of regions.toSorted((a, b) => areaOf(b) - areaOf(a)))
    if (!kept.some((larger) => isMiddleWithin(region, larger))) kept.push(region);
  return kept;
}

/** A button whose text shows only where there is room. */
const terse = (symbol, text, onclick) =>
  button(el("span", {}, text), onclick, { class: "button terse", title: text, "data-key": text }, symbol);

function drawActions() {
  const toggleCrop = () => {
    go({ crop: state.crop ? null : FIRST_CROP });
    if (state.crop) cropper.focus();
  };
  const clear = () => {
    go(NOTHING_ASKED);
    $("picker").focus();
  };
  const crop = { "data-key": "crop", title: "Or drag over the picture", disabled: !picture && !state.crop };
  const change = { "data-key": "change", title: "Choose another picture" };
  fillIfChanged(
    $("subject-actions"),
    button(state.crop ? "Uncrop" : "Crop", toggleCrop, crop, "crop"),
    button("Change", () => $("picker").click(), change, "picture"),
    subjectId() !== null
      ? terse("info", "Details", () => go({ image: subjectId() }))
      : matchMedia("(pointer: coarse)").matches && terse("camera", "Retake", () => $("camera").click()),
    terse("close", "Clear", clear),
  );
}

function exampleGroup(title, ids) {
  const example = (id, index) =>
    el(
      "button",
      {
        class: "example",
        title: "Take out",
        "aria-label": `Take out example ${index + 1} of “${title}”`,
        "data-key": title + index,
        onclick: () => go(without(id)),
      },
      preview(id),
      icon("close"),
    );
  return ids.length > 0 && el("div", {}, el("h2", {}, title), el("div", { class: "row" }, ids.map(example)));
}

on("navigate", () => {
  const wanted = uploadedFile() ?? subjectId();
  $("invitation").hidden = wanted !== null;
  $("subject").hidden = wanted === null;
  if (wanted !== subject) {
    regions = [];
    showSubject(wanted);
  }
  cropper.show(state.crop);
  drawActions();
  const liked = state.like.filter((id) => id !== subjectId());
  fill($("examples"), exampleGroup("More like", liked), exampleGroup("Less like", state.unlike));
  $("examples").hidden = !$("examples").children.length;
});

on("changed", () => subject !== null && !picture && showSubject(subject));

for (const picker of [$("picker"), $("camera")]) {
  picker.addEventListener("change", () => {
    if (picker.files.length) searchByFile(picker.files[0], { isUnsaved: picker.id === "camera" });
    picker.value = "";
  });
}

// The picture's label: its own, or the one that its neighbours vote for.

let labelRequest = null;
let labelledFor = null;

async function labelText(signal) {
  const id = subjectId();
  const own = id !== null && (await readImage(id, signal)).label;
  if (own) return ["Labelled ", el("b", {}, own)];

  const file = uploadedFile() ?? (await (await fetch(previewUrl(id), { signal })).blob());
  const body = given({ collection: state.collection, method: state.method, crop: state.crop });
  const { label, confidence } = await api({ method: "POST", path: "/classify", body, file }, signal);
  if (label === null) return "Close to no label";
  return ["Looks like ", el("b", {}, label), ` · ${percent(confidence)} sure`];
}

const labelKey = () =>
  JSON.stringify([state.upload, subjectId(), state.collection, state.method, state.crop]);

let answered = null; // the search that has its results; the vote waits for them, so they never wait for it

async function drawLabel() {
  const hasLabels = Object.keys(catalog.collection?.labels ?? {}).length > 0;
  if (labelRequest || answered !== labelKey() || !hasLabels || !hasPicture()) return;
  labelledFor = labelKey();
  const { signal } = (labelRequest = new AbortController());
  const text = await labelText(signal).catch(() => []); // only a hint; the search reports what is wrong
  if (!signal.aborted) fill($("subject-label"), text);
}

function cancelLabel() {
  labelRequest?.abort();
  labelRequest = null;
}

on("navigate", () => {
  if (labelledFor === labelKey()) return;
  cancelLabel();
  fill($("subject-label"));
});
on("changed", () => {
  cancelLabel();
  answered = null;
});
on("shown", ({ images, reply }) => {
  answered = reply?.results ? labelKey() : null;
  regions = images
    .map(({ query_region }) => query_region)
    .filter(isPart)
    .map(uncropped);
  drawOutlines();
});
on("shown catalog", drawLabel);
