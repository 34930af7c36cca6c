// The filter, which the state holds just as the API takes it: its form, its chips and the label strip.

import { catalog } from "../core/catalog.js";
import { $, button, el, fillIfChanged, icon, suggest } from "../core/dom.js";
import { on } from "../core/events.js";
import { bytes, number } from "../core/format.js";
import { metadataKeys, subFolders } from "../core/images.js";
import { go, state } from "../core/state.js";
import { isSearch } from "./query.js";

const TYPING_PAUSE_MS = 250;
const LABELS_IN_LINE = 30;
const LABELS_UNFOLDED = 500;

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

const labelCounts = () => Object.entries(catalog.collection?.labels ?? {});

/** The label that typed text stands for: itself, or the only one that holds it, in any letter case. */
function labelMeant(text) {
  const labels = labelCounts().map(([label]) => label);
  const typed = text.trim().toLowerCase();
  const alike = labels.filter((label) => label.trim().toLowerCase() === typed);
  const holding = labels.filter((label) => label.toLowerCase().includes(typed));
  return labels.includes(text) ? text : (alike[0] ?? (holding.length === 1 ? holding[0] : null));
}

function addLabel(box) {
  if (!box.value.trim()) return;
  const label = labelMeant(box.value);
  if (label === null) return complain(box, "Choose one of the labels in the list.");
  box.value = "";
  if (!chosenLabels().includes(label)) toggleLabel(label);
}

function complain(box, text) {
  box.setCustomValidity(text);
  if (box === document.activeElement) box.reportValidity();
  box.addEventListener("input", () => box.setCustomValidity(""), { once: true });
}

function drawChoices() {
  if (panel.hidden) return;
  const labels = labelCounts().map(([label]) => label);
  suggest(
    $("label-names"),
    labels.filter((label) => !chosenLabels().includes(label)),
  );
  form.elements.label.placeholder = chosenLabels().length ? "Add another" : "Any";
  suggest($("folders"), [...(catalog.collection?.folders ?? []).map(({ path }) => path), ...subFolders()]);
  suggest($("metadata-keys"), metadataKeys());
}

on("navigate catalog shown", drawChoices);

const findBox = $("find").elements.find;
let findTimer;

function find() {
  clearTimeout(findTimer);
  go({ find: findBox.value.trim() || null }, { replace: Boolean(state.find) });
}

findBox.addEventListener("input", () => {
  clearTimeout(findTimer);
  findTimer = setTimeout(find, TYPING_PAUSE_MS);
});
$("find").addEventListener("submit", (event) => {
  event.preventDefault();
  find();
});

on("navigate", () => {
  clearTimeout(findTimer);
  if (findBox.value.trim() !== (state.find ?? "")) findBox.value = state.find ?? "";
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
  if (target.name === "label") return addLabel(target);
  const [field, test] = conditionOf(target);
  const typed = target.value.trim();
  const value = "number" in target.dataset ? numbersIn(typed)[0] * unitOf(target) : typed;
  if (typed && Number.isNaN(value)) return complain(target, "Type a number.");
  // A date changes with every digit of its year, and those are no steps to go Back through.
  const replace = target.type === "date" && test in testsOn(field);
  setCondition(field, test, typed ? value : undefined, { replace });
});

/** The numbers that text can stand for, the likelier first. A comma may mark decimals or thousands. */
function numbersIn(text) {
  const digits = text.replace(/[\s'’]/g, "");
  const withPoint = /^-?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d+)?$/.test(digits) && digits.replaceAll(",", "");
  const withComma =
    /^-?([1-9]\d{0,2}(\.\d{3})+|\d*),\d+$/.test(digits) && digits.replaceAll(".", "").replace(",", ".");
  const numbers = [withPoint, withComma].filter(Boolean).map(Number).filter(Number.isFinite);
  return (0.5).toLocaleString().includes(",") ? numbers.reverse() : numbers;
}

/** What was typed may have been stored as text, or as a number or a truth value. */
function readings(text) {
  if (/^(true|false)$/i.test(text)) return [text.toLowerCase() === "true", text];
  return /^0\d/.test(text) ? [text] : [...numbersIn(text), text];
}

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

const SIGNS = {
  eq: ":",
  contains: " has",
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
  // Text that stands beside the number that it was read as is not worth showing too.
  const all = [value].flat();
  const isRepeat = (one) => typeof one === "string" && all.includes(numbersIn(one)[0]);
  const text = (one) =>
    typeof one === "object" ? JSON.stringify(one) : field === "size" ? bytes(one) : String(one);
  const values = new Set(all.filter((one) => !isRepeat(one)).map(text));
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

const unfold = $("all-labels");
const areLabelsUnfolded = () => unfold.ariaExpanded === "true";

function labelButtons() {
  const commonest = labelCounts().sort(([, a], [, b]) => b - a);
  const offered = areLabelsUnfolded()
    ? commonest.slice(0, LABELS_UNFOLDED).sort(([a], [b]) => a.localeCompare(b))
    : commonest.slice(0, LABELS_IN_LINE);
  return offered.map(([label, images]) =>
    button([el("span", {}, label), el("small", {}, number(images))], () => toggleLabel(label), {
      class: "pill",
      "aria-pressed": String(chosenLabels().includes(label)),
      "data-key": label,
    }),
  );
}

function drawLabels() {
  const strip = $("labels");
  fillIfChanged(strip, !isSearch() && labelButtons());
  // Its room is kept until the labels are known, so that their coming moves nothing.
  strip.parentElement.hidden = isSearch() || (catalog.collections.length > 0 && !strip.children.length);
  strip.classList.toggle("one-line", !areLabelsUnfolded());
  unfold.textContent = areLabelsUnfolded() ? "Fewer" : "All labels";
  unfold.hidden =
    !areLabelsUnfolded() && strip.scrollWidth <= strip.clientWidth && labelCounts().length <= LABELS_IN_LINE;
}

unfold.addEventListener("click", () => {
  unfold.ariaExpanded = !areLabelsUnfolded();
  drawLabels();
});
addEventListener("resize", drawLabels);

on("navigate catalog", () => {
  fillIfChanged($("chips"), chips());
  drawLabels();
});
