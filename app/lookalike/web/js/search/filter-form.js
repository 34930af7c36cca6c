// The panel of filters. A control named "width gte" holds that test on that field.

import { catalog } from "../core/catalog.js";
import { $, options, suggest } from "../core/dom.js";
import { on } from "../core/events.js";
import { number } from "../core/format.js";
import { metadataKeys, subFolders } from "../core/images.js";
import { chosenLabels, setCondition, testsOn, toggleLabel } from "./filter.js";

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
