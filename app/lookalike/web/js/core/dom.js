// Building elements. Strings only ever become text nodes and attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const TOAST_MS = 4500;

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

/** Replaces the children. The keyboard's focus passes to the new control with the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `/static/icons.svg#${name}`);
  return svg;
}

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

/** A style that lays an element over a region, given in fractions of its parent. */
export const placed = ({ x, y, width, height }) => ({
  left: `${100 * x}%`,
  top: `${100 * y}%`,
  width: `${100 * width}%`,
  height: `${100 * height}%`,
});

let toastTimer;

export function toast(text) {
  $("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), TOAST_MS);
}
