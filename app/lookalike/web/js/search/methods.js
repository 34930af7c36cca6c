// Choosing what a search looks for, and the text box for methods that take words.

import { catalog } from "../core/catalog.js";
import { $, el, fillIfChanged } from "../core/dom.js";
import { on } from "../core/events.js";
import { go, state } from "../core/state.js";
import { isSearch, setText, takesExamples } from "./query.js";

// Each method by what it finds, in the order offered. Any other shows its own name and summary.
const OFFERS = {
  auto: ["Best match", "The same picture or object first, then whatever looks most alike"],
  object: ["Same object", "That very book, painting, package or building, from any photo of it"],
  copy: ["Same picture", "Copies of it, even if resized, cropped, mirrored or recoloured"],
  fusion: ["Similar look", "Pictures with similar colours, texture and layout"],
  dino: ["Same kind of thing", "Things of the same kind, whatever their colour or setting"],
  siglip: ["Similar meaning", "Pictures that the same words would describe"],
  colors: ["Similar colours", "The same colours in the same amounts, whatever is shown"],
  texture: ["Similar texture", "The same weave, grain or pattern"],
  "two-phase": ["Colour, then texture", "The published method: a colour histogram picks, and clusters order"],
};

export const methodTitle = (name) => OFFERS[name]?.[0] ?? name;
const summaryOf = ({ name, summary }) => OFFERS[name]?.[1] ?? summary;

/** Why a method cannot answer the current search, if it cannot. */
function obstacle({ name, accepts }) {
  if (state.colors.length && !accepts.includes("colors")) return "It does not search by chosen colours";
  if (state.text && !accepts.includes("text")) return "It does not search by words";
  const examples = state.like.length + state.unlike.length + (state.upload ? 1 : 0);
  return examples > 1 && !takesExamples(name) ? "It takes a single picture" : null;
}

const VERIFYING = ["auto", "object", "copy"];

function drawMethods() {
  const order = [...Object.keys(OFFERS), ...catalog.methods.map(({ name }) => name)];
  const enabled = catalog.methods
    .filter((method) => method.enabled)
    .sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  const able = enabled.filter((method) => !obstacle(method));
  const current =
    able.find(({ name }) => name === (state.method ?? catalog.collection?.default_method)) ?? able[0];
  const choose = (name) => go({ method: name, verified: VERIFYING.includes(name) ? state.verified : null });
  const choice = (method) =>
    el(
      "label",
      { class: "pill", title: obstacle(method) ?? summaryOf(method) },
      el("input", {
        type: "radio",
        name: "method",
        checked: method === current,
        disabled: !able.includes(method),
        "data-key": method.name,
        onchange: () => choose(method.name),
      }),
      methodTitle(method.name),
    );
  fillIfChanged($("methods"), enabled.map(choice));
  fillIfChanged($("method-summary"), current && [`${summaryOf(current)}. `, el("code", {}, current.name)]);
  $("method-section").hidden = !isSearch() || (able.length < 2 && !state.verified);
  $("verified").checked = Boolean(state.verified);
  const canVerify = VERIFYING.includes(current?.name) && !state.text && !state.colors.length;
  $("verified").closest("label").hidden = !canVerify && !state.verified;
}

on("navigate catalog", drawMethods);
$("verified").addEventListener("change", ({ target }) => go({ verified: target.checked || null }));

const words = $("words");
const box = words.elements.text;

on("navigate catalog", () => {
  words.hidden =
    !state.text && !catalog.methods.some(({ enabled, accepts }) => enabled && accepts.includes("text"));
});
on("navigate", () => (box.value = state.text ?? ""));

words.addEventListener("submit", (event) => {
  event.preventDefault();
  setText(box.value.trim());
});
box.addEventListener("input", () => !box.value && state.text && setText(""));
