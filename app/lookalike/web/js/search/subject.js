// The picture that is searched by, and its crop.

import { $, button, el, fill, icon } from "../core/dom.js";
import { on } from "../core/events.js";
import { fileName } from "../core/format.js";
import { imageOf, previewUrl } from "../core/images.js";
import { go, state } from "../core/state.js";
import { NOTHING_ASKED, searchByFile } from "./actions.js";
import { Cropper } from "./cropper.js";
import { subjectId, uploadedFile } from "./question.js";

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
    const text = isFile ? "No preview: this browser cannot draw the file." : "No preview.";
    fill($("subject-stage"), el("p", { class: "undrawable quiet" }, icon("picture"), text));
    drawActions();
  };
  const picture = el("img", { src: url, alt: "The picture searched by", draggable: "false", onerror });
  fill($("subject-stage"), cropper.around(picture));
  $("subject-name").textContent = isFile ? subject.name : "";
  if (!isFile)
    imageOf(subject).then((image) => subject === drawn && fill($("subject-name"), fileName(image)), onerror);
}

/** Its text shows only where there is room. */
const terse = (symbol, text, onclick) =>
  button(text, onclick, { class: "button terse", title: text, "data-key": text }, symbol);

function drawActions() {
  const toggleCrop = () => {
    go({ crop: state.crop ? null : FIRST_CROP });
    if (state.crop) cropper.focus();
  };
  const cropHint = { "data-key": "crop", title: "Or drag over the picture" };
  fill(
    $("subject-actions"),
    isDrawable && button(state.crop ? "Uncrop" : "Crop", toggleCrop, cropHint, "crop"),
    button(
      "Change",
      () => $("picker").click(),
      { "data-key": "change", title: "Choose another picture" },
      "picture",
    ),
    subjectId() !== null && terse("info", "Details", () => go({ image: subjectId() })),
    terse("close", "Clear", () => go(NOTHING_ASKED)),
  );
}

on("navigate", draw);

$("picker").addEventListener("change", ({ target }) => {
  if (target.files.length) searchByFile(target.files[0]);
  target.value = "";
});
