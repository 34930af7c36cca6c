// The filter, which the state holds just as the API takes it: its form, its chips and the label strip.

import { catalog } from "../core/catalog.js";
import { $, button, el, fill, icon, options, suggest } from "../core/dom.js";
import { on } from "../core/events.js";
import { bytes, number } from "../core/format.js";
import { metadataKeys, subFolders } from "../core/images.js";
import { go, state } from "../core/state.js";
import { isSearch } from "./query.js";

/** A field's conditions as {test: value}, with the API's shorthands spelt out. */
export function testsOn(field) {
  const tests = state.filter[field];
  if (tests === undefined) return {};
  if (Array.isArray(tests)) return { in: tests };
  return tests !== null && typeof tests === "object" ? tests : { eq: tests };
}

/** An undefined value takes the condition away. */
export function setCondition(field, test, value, how) {
  const tests = { ...testsOn(field), [test]: value };
  if (value === undefined) delete tests[test];
  const filter = { ...state.filter, [field]: tests };
  if (!Object.keys(tests).length) delete filter[field];
  go({ filter }, how);
}

export const chosenLabels = () => [testsOn("label").in ?? []].flat();

export function toggleLabel(label) {
  const held = chosenLabels();
  const labels = held.includes(label) ? held.filter((other) => other !== label) : [...held, label];
  setCondition("label", "in", labels.length ? labels : undefined);
}

const panel = $("filters");
const form = $("filter-fields");
const metadata = $("filter-metadata").elements;
const controls = [...form.querySelectorAll("[name]:not([name=label])")];

function conditionOf({ name }) {
  const [field, test = "eq"] = name.split(" ");
  return [field, test];
}

const unitOf = (control) => Number(control.dataset.unit ?? 1);

function drawChoices() {
  if (panel.hidden) return;
  const chosen = chosenLabels();
  const labels = Object.entries(catalog.collection?.labels ?? {}).filter(
    ([label]) => !chosen.includes(label),
  );
  options(form.elements.label, [
    ["", chosen.length ? "Add another" : "Any"],
    ...labels.map(([label, images]) => [label, `${label} (${number(images)})`]),
  ]);
  suggest($("folders"), [...(catalog.collection?.folders ?? []).map(({ path }) => path), ...subFolders()]);
  suggest($("metadata-keys"), metadataKeys());
}

on("navigate catalog shown", drawChoices);

on("navigate", () => {
  for (const control of controls) {
    const [field, test] = conditionOf(control);
    const held = testsOn(field)[test] ?? "";
    const value = String(typeof held === "number" ? held / unitOf(control) : held);
    if (control.value !== value) control.value = value; // setting a date again would interrupt its typing
  }
});

$("filters-toggle").addEventListener("click", ({ currentTarget }) => {
  currentTarget.ariaExpanded = panel.hidden;
  panel.hidden = !panel.hidden;
  drawChoices();
});

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  if (target.name === "label") return toggleLabel(target.value);
  const [field, test] = conditionOf(target);
  const value = target.type === "number" ? target.valueAsNumber * unitOf(target) : target.value;
  // A date changes with every digit of its year, and those are no steps to go Back through.
  const replace = target.type === "date" && test in testsOn(field);
  setCondition(field, test, target.value ? value : undefined, { replace });
});

/** What was typed may have been stored as text, or as a number or a truth value. */
const readings = (text) =>
  /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(text) ? [JSON.parse(text), text] : [text];

metadata.test.addEventListener("change", () => (metadata.value.disabled = metadata.test.value === "exists"));

$("filter-metadata").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = `metadata.${metadata.key.value.trim()}`;
  const test = metadata.test.value;
  const values = readings(metadata.value.value.trim());
  const listed = [...new Set([testsOn(field)[test] ?? [], values].flat())];
  setCondition(field, test, { in: listed, not_in: listed, exists: true }[test] ?? values[0]);
  metadata.value.value = "";
});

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
