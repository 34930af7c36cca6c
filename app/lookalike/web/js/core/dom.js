// Building elements. Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const TOAST_MS = 4500;
const TOAST_WITH_ACTION_MS = 12000;
const CONTROLS = "a[href], button, input, select, textarea, summary";

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `onclick` and the like are listeners, `style` is an object, and false or null leaves an attribute out. */
export function el(tag, { style = {}, ...attributes } = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  setStyle(node, style);
  node.append(...present(children));
  return node;
}

export function setStyle(node, style) {
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
}

/** Replaces the children. The focus passes to the new control with the same `data-key`, or one near by. */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = parent !== focused && parent.contains(focused);
  parent.replaceChildren(...present(children));
  if (!hadFocus) return;
  const { key } = focused.dataset;
  const successor = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (successor) successor.focus({ preventScroll: true });
  else focusNear(parent);
}

/** Focuses the first control in an element or, if it has none, in the nearest element around it. */
export function focusNear(element) {
  for (let around = element; around; around = around.parentElement) {
    const control = [...around.querySelectorAll(CONTROLS)].find(
      (one) => !one.disabled && one.checkVisibility(),
    );
    if (control) return control.focus({ preventScroll: true });
  }
}

/** As `fill`, but children that look the same are left alone, since a click on one may have begun. */
export function fillIfChanged(parent, ...children) {
  const next = el("div", {}, children);
  if (next.innerHTML !== parent.innerHTML) fill(parent, [...next.childNodes]);
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `/static/icons.svg#${name}` }));

export const button = (text, onclick, attributes, symbol) =>
  el("button", { type: "button", class: "button", onclick, ...attributes }, symbol && icon(symbol), text);

export const roundButton = (symbol, name, onclick, attributes) =>
  button(null, onclick, { class: "round", "aria-label": name, title: name, ...attributes }, symbol);

/** `pairs` are [value, text]. An unchanged list is left alone, since it may be open. */
export function options(select, pairs, chosen) {
  const held = [...select.options].map(({ value, textContent }) => [value, textContent]);
  if (JSON.stringify(held) !== JSON.stringify(pairs)) {
    select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));
  }
  select.value = chosen ?? "";
}

export const suggest = (datalist, values) =>
  options(
    datalist,
    values.map((value) => [value, value]),
  );

/** `rows` are [name, value]. One with no value is left out. */
export const table = (rows) =>
  el(
    "dl",
    {},
    rows
      .filter(([, value]) => value != null)
      .map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

/** An empty or failed state: what happened, and what to do about it. */
export const notice = (symbol, title, text, ...actions) =>
  el(
    "div",
    { class: "notice", role: symbol === "alert" ? "alert" : null },
    icon(symbol),
    el("h2", {}, title),
    el("p", { class: "quiet" }, withCode(text)),
    el("div", { class: "row" }, actions),
  );

/** The server's messages put commands and options between backticks. */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

/** Runs `act(submitter)` when the form is submitted, one run at a time, and shows what it throws. */
export function onSubmit(form, act) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    const problem = form.querySelector(".error");
    fill(problem);
    form.ariaBusy = "true";
    await act(event.submitter).catch((error) => fill(problem, withCode(error.message)));
    form.ariaBusy = null;
  });
}

/** A style that lays an element over a region, given in fractions of its parent. */
export const placed = ({ x, y, width, height }) => ({
  left: `${100 * x}%`,
  top: `${100 * y}%`,
  width: `${100 * width}%`,
  height: `${100 * height}%`,
});

let toastTimer;

/** A passing message, with at most one button or link. */
export function toast(text, action = null) {
  const box = $("toast");
  const home = document.querySelector("dialog[open]") ?? document.body; // all else is inert
  if (box.parentElement !== home) home.append(box);
  box.replaceChildren(...present([text, action]));
  action?.addEventListener("click", () => fill(box));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), action ? TOAST_WITH_ACTION_MS : TOAST_MS);
}

document.addEventListener("close", () => document.body.append($("toast")), { capture: true });

// A double click's second half must not land on whatever its first half has moved under the pointer.
let firstClicked = null;
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("label") ?? event.target.closest(CONTROLS);
    if (event.detail === 1) firstClicked = control;
    else if (event.detail > 1 && control !== firstClicked && !control?.matches("input")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
