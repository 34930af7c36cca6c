// The filters in use, each removable, and the labels to browse by.

import { catalog } from "../core/catalog.js";
import { $, button, el, fill, icon } from "../core/dom.js";
import { on } from "../core/events.js";
import { bytes, number } from "../core/format.js";
import { go, state } from "../core/state.js";
import { chosenLabels, setCondition, testsOn, toggleLabel } from "./filter.js";
import { isSearch } from "./question.js";

const OFFERED_LABELS = 30;
const SIGNS = {
  eq: ":",
  in: ":",
  ne: " is not",
  not_in: " is not",
  gte: " ≥",
  lte: " ≤",
  gt: " >",
  lt: " <",
};

function describe(field, test, value) {
  const name = field === "taken_at" ? "taken" : field.replace(/^metadata\./, "");
  if (test === "exists") return `${name} is ${value ? "set" : "not set"}`;
  const values = new Set([value].flat().map(field === "size" ? bytes : String));
  return `${name}${SIGNS[test] ?? ` ${test}`} ${[...values].join(", ")}`;
}

function chips() {
  const conditions = Object.keys(state.filter).flatMap((field) =>
    Object.entries(testsOn(field)).map(([test, value]) => ({
      field,
      test,
      text: describe(field, test, value),
    })),
  );
  return [
    conditions.map(({ field, test, text }, index) =>
      button([el("span", {}, text), icon("close")], () => setCondition(field, test, undefined), {
        class: "pill active",
        "aria-label": `Remove the filter ${text}`,
        "data-key": index,
      }),
    ),
    conditions.length > 1 && button("Clear all", () => go({ filter: {} }), { class: "pill plain" }),
  ];
}

function labels() {
  const commonest = Object.entries(catalog.collection?.labels ?? {}).sort(([, a], [, b]) => b - a);
  return commonest.slice(0, OFFERED_LABELS).map(([label, images]) =>
    button([el("span", {}, label), el("small", {}, number(images))], () => toggleLabel(label), {
      class: "pill",
      "aria-pressed": String(chosenLabels().includes(label)),
      "data-key": label,
    }),
  );
}

on("navigate catalog", () => {
  fill($("chips"), chips());
  fill($("labels"), !isSearch() && labels());
  // Its room is kept until the labels are known, so that their coming moves nothing.
  $("labels").hidden = isSearch() || (catalog.collections.length > 0 && !$("labels").children.length);
});
