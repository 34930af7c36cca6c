// The label of the picture searched by: its own, or the one that its neighbours vote for.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, el, fill } from "../core/dom.js";
import { on } from "../core/events.js";
import { percent } from "../core/format.js";
import { imageOf, previewUrl } from "../core/images.js";
import { state } from "../core/state.js";
import { given, hasPicture, subjectId, uploadedFile } from "./question.js";

const line = $("subject-label");
let question = null;
let hasResults = false; // the vote waits for them, so that they never wait for it
let request = null;

async function wording(signal) {
  const id = subjectId();
  const own = id !== null && (await imageOf(id)).label;
  if (own) return ["Labelled ", el("b", {}, own)];

  const file = uploadedFile() ?? (await (await fetch(previewUrl(id), { signal })).blob());
  const body = given({ collection: state.collection, method: state.method, crop: state.crop });
  const { label, confidence } = await api({ method: "POST", path: "/classify", body, file }, signal);
  if (label === null) return "Close to no label";
  return ["Looks like ", el("b", {}, label), ` · ${percent(confidence)} of the vote`];
}

async function draw() {
  const hasLabels = Object.keys(catalog.collection?.labels ?? {}).length > 0;
  if (request || !hasResults || !hasLabels || !hasPicture()) return;
  const { signal } = (request = new AbortController());
  const words = await wording(signal).catch(() => []); // only a hint; the search reports what is wrong
  if (!signal.aborted) fill(line, words);
}

function forget() {
  request?.abort();
  request = null;
  fill(line);
}

on("navigate", () => {
  const next = JSON.stringify([state.upload, subjectId(), state.collection, state.method, state.crop]);
  if (next === question) return;
  [question, hasResults] = [next, false];
  forget();
});
on("shown", ({ reply }) => (hasResults = Boolean(reply?.results)));
on("edited", forget);
on("shown catalog", draw);
