// Picking colours, and how much of each.

import { $, el, fill, icon, roundButton, toast } from "../core/dom.js";
import { on } from "../core/events.js";
import { percent } from "../core/format.js";
import { state } from "../core/state.js";
import { setColors } from "./query.js";

const MAX_COLORS = 16;
const SWATCHES = Object.entries({
  Red: "#c9302c",
  Orange: "#e8782a",
  Yellow: "#f0c832",
  Lime: "#9bbf3f",
  Green: "#3c8440",
  Teal: "#1f8a86",
  Sky: "#7db4e2",
  Blue: "#2c5cc0",
  Navy: "#1b2a52",
  Purple: "#7a48b0",
  Pink: "#e67fae",
  Wine: "#7d1f33",
  Brown: "#7b4a28",
  Sand: "#d6ba8e",
  White: "#f7f7f5",
  Grey: "#8a8a8a",
  Black: "#141414",
});

const isChosen = (hex) => state.colors.some((color) => color.hex === hex);
const remove = (hex) => setColors(state.colors.filter((color) => color.hex !== hex));

function add(hex) {
  if (state.colors.length >= MAX_COLORS) toast(`A search takes at most ${MAX_COLORS} colours.`);
  else if (!isChosen(hex)) setColors([...state.colors, { hex, weight: 50 }]);
}

const swatches = SWATCHES.map(([name, hex]) =>
  el("button", {
    class: "swatch",
    value: hex,
    title: name,
    "aria-label": name,
    style: { background: hex },
    onclick: () => (isChosen(hex) ? remove(hex) : add(hex)),
  }),
);

const anyColor = el(
  "label",
  { class: "swatch any", title: "Another colour" },
  icon("plus"),
  el("input", {
    type: "color",
    value: "#4a63ee",
    "aria-label": "Another colour",
    onchange: ({ target }) => add(target.value),
  }),
);

function showShares() {
  const sliders = [...$("chosen-colors").querySelectorAll("[type=range]")];
  const total = sliders.reduce((sum, slider) => sum + slider.valueAsNumber, 0);
  for (const slider of sliders) {
    slider.nextElementSibling.textContent = slider.ariaValueText = percent(slider.valueAsNumber / total);
    slider.style.setProperty("--filled", `${slider.value}%`);
  }
}

function row({ hex, weight }, index) {
  const change = (changes) =>
    setColors(state.colors.with(index, { hex, weight, ...changes }), { replace: true });
  return el(
    "div",
    { class: "chosen-color", style: { "--color": hex } },
    el(
      "label",
      { class: "swatch", title: `Change ${hex}`, style: { background: hex } },
      el("input", {
        type: "color",
        value: hex,
        "aria-label": `Change ${hex}`,
        "data-key": `color${index}`,
        onchange: ({ target }) => change({ hex: target.value }),
      }),
    ),
    el("input", {
      type: "range",
      min: 1,
      max: 100,
      value: weight,
      "aria-label": `Amount of ${hex}`,
      "data-key": `weight${index}`,
      oninput: showShares,
      onchange: ({ target }) => change({ weight: target.valueAsNumber }),
    }),
    el("span", { class: "share" }),
    roundButton("close", `Remove ${hex}`, () => remove(hex), { "data-key": `remove${index}` }),
  );
}

fill($("swatches"), swatches, anyColor);

on("navigate", () => {
  for (const swatch of swatches) swatch.ariaPressed = isChosen(swatch.value);
  fill($("chosen-colors"), state.colors.map(row));
  showShares();
});
