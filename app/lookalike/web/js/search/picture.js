// The picture that is searched by: its crop, its label, and the examples marked beside it.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill, icon } from "../core/dom.js";
import { on } from "../core/events.js";
import { fileName, percent } from "../core/format.js";
import { imageOf, preview, previewUrl } from "../core/images.js";
import { go, state } from "../core/state.js";
import { Cropper } from "./cropper.js";
import { given, hasPicture, NOTHING_ASKED, searchByFile, subjectId, uploadedFile, without } from "./query.js";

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

const line = $("subject-label");
let labelKey = null;
let hasResults = false; // the vote waits for them, so that they never wait for it
let request = null;

async function labelText(signal) {
  const id = subjectId();
  const own = id !== null && (await imageOf(id)).label;
  if (own) return ["Labelled ", el("b", {}, own)];

  const file = uploadedFile() ?? (await (await fetch(previewUrl(id), { signal })).blob());
  const body = given({ collection: state.collection, method: state.method, crop: state.crop });
  const { label, confidence } = await api({ method: "POST", path: "/classify", body, file }, signal);
  if (label === null) return "Close to no label";
  return ["Looks like ", el("b", {}, label), ` · ${percent(confidence)} of the vote`];
}

async function drawLabel() {
  const hasLabels = Object.keys(catalog.collection?.labels ?? {}).length > 0;
  if (request || !hasResults || !hasLabels || !hasPicture()) return;
  const { signal } = (request = new AbortController());
  const words = await labelText(signal).catch(() => []); // only a hint; the search reports what is wrong
  if (!signal.aborted) fill(line, words);
}

function clearLabel() {
  request?.abort();
  request = null;
  fill(line);
}

on("navigate", () => {
  const next = JSON.stringify([state.upload, subjectId(), state.collection, state.method, state.crop]);
  if (next === labelKey) return;
  [labelKey, hasResults] = [next, false];
  clearLabel();
});
on("shown", ({ reply }) => (hasResults = Boolean(reply?.results)));
on("edited", clearLabel);
on("shown catalog", drawLabel);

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
  const liked = state.like.filter((id) => id !== subjectId());
  fill($("examples"), exampleGroup("More like", liked), exampleGroup("Less like", state.unlike));
  $("examples").hidden = !$("examples").children.length;
});
