// The text box, shown when one of the collection's methods understands words.

import { catalog } from "../core/catalog.js";
import { $ } from "../core/dom.js";
import { on } from "../core/events.js";
import { state } from "../core/state.js";
import { setText } from "./actions.js";

const form = $("words");
const box = form.elements.text;

on("navigate catalog", () => {
  form.hidden =
    !state.text && !catalog.methods.some(({ enabled, accepts }) => enabled && accepts.includes("text"));
});
on("navigate", () => (box.value = state.text ?? ""));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  setText(box.value.trim());
});
box.addEventListener("input", () => !box.value && state.text && setText(""));
