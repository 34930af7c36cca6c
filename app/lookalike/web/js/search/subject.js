// The picture that is searched by, with its crop and the label that it most likely has.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill, icon, roundButton } from "../core/dom.js";
import { on } from "../core/events.js";
import { fileName, percent } from "../core/format.js";
import { imageOf, previewUrl } from "../core/images.js";
import { go, state } from "../core/state.js";
import { NOTHING_ASKED, searchByFile } from "./actions.js";
import { Cropper } from "./cropper.js";
import { given, subjectId, uploadedFile } from "./question.js";

const SIDE = 300;
const FIRST_CROP = { x: 0.25, y: 0.25, width: 0.5, height: 0.5 };

const cropper = new Cropper((crop, how) => go({ crop }, how));
let drawn = null; // the file or id on the stage
let isDrawable = false;
let url = null;

/** For showing the query beside a result; null where the browser cannot draw it. */
export const subjectUrl = () => (isDrawable ? url : null);

function draw() {
  const subject = uploadedFile() ?? subjectId();
  $("invitation").hidden = subject !== null;
  $("subject").hidden = subject === null;
  if (subject !== drawn) stage((drawn = subject));
  cropper.show(state.crop);
  drawActions();
}

function stage(subject) {
  if (url) URL.revokeObjectURL(url);
  isDrawable = subject !== null;
  if (subject === null) return;
  const isFile = subject instanceof File;
  url = isFile ? URL.createObjectURL(subject) : previewUrl(subject, SIDE);
  const onerror = () => {
    if (subject !== drawn) return;
    isDrawable = false;
    const text = isFile ? "This browser cannot draw the file. The search does not need it to." : "No preview.";
    fill($("subject-stage"), el("p", { class: "undrawable quiet" }, icon("picture"), text));
    drawActions();
  };
  const picture = el("img", { src: url, alt: "The picture searched by", draggable: "false", onerror });
  fill($("subject-stage"), cropper.around(picture));
  $("subject-name").textContent = isFile ? subject.name : "";
  if (!isFile) imageOf(subject).then((image) => subject === drawn && fill($("subject-name"), fileName(image)), onerror);
}

function drawActions() {
  const toggleCrop = () => {
    go({ crop: state.crop ? null : FIRST_CROP });
    if (state.crop) cropper.focus();
  };
  const cropHint = { "data-key": "crop", title: "Or drag over the picture" };
  fill(
    $("subject-actions"),
    isDrawable && button(state.crop ? "Uncrop" : "Crop", toggleCrop, cropHint, "crop"),
    button("Change", () => $("picker").click(), { "data-key": "change", title: "Choose another picture" }, "picture"),
    subjectId() !== null &&
      roundButton("info", "Details of the picture searched by", () => go({ image: subjectId() }), { "data-key": "info" }),
    roundButton("close", "Clear the search", () => go(NOTHING_ASKED)),
  );
}

let labelledFor = null;
let labelling = null;

/** After the results, which must not wait for it. */
async function label() {
  const { upload, collection, method, crop } = state;
  const id = subjectId();
  const hasLabels = Object.keys(catalog.collection?.labels ?? {}).length > 0;
  const key = JSON.stringify([upload, id, collection, method, crop, hasLabels]);
  if (key === labelledFor) return;
  labelledFor = key;
  labelling?.abort();
  const { signal } = (labelling = new AbortController());
  const say = (...words) => signal.aborted || fill($("subject-label"), words);
  say();
  if (!hasLabels || drawn === null) return;
  try {
    const own = id !== null && (await imageOf(id)).label;
    if (own) return say("Labelled ", el("b", {}, own));
    const file = uploadedFile() ?? (await (await fetch(previewUrl(id, 768), { signal })).blob());
    const found = await api({ method: "POST", path: "/classify", body: given({ collection, method, crop }), file }, signal);
    if (found.label === null) say("Close to no label");
    else say("Looks like ", el("b", {}, found.label), ` · ${percent(found.confidence)} of the vote`);
  } catch {
    say(); // only a hint; the search reports what is wrong
  }
}

let hasResults = false;

on("navigate", () => {
  const before = drawn;
  draw();
  if (drawn === before) return;
  hasResults = false;
  labelledFor = null;
  labelling?.abort();
  fill($("subject-label"));
});
on("shown", ({ reply }) => queueMicrotask(() => (hasResults = Boolean(reply?.results)) && label()));
on("catalog", () => hasResults && label());
on("edited", () => (labelledFor = null));

$("picker").addEventListener("change", ({ target }) => {
  if (target.files.length) searchByFile(target.files[0]);
  target.value = "";
});
