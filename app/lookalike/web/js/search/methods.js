// Choosing the search method, and the text box for methods that take words.

import { catalog } from "../core/catalog.js";
import { $, el, fill } from "../core/dom.js";
import { on } from "../core/events.js";
import { go, state } from "../core/state.js";
import { isSearch, setText, takesExamples } from "./query.js";

/** Why a method cannot answer the current question, if it cannot. */
function obstacle({ name, accepts }) {
  if (state.colors.length && !accepts.includes("colors")) return "It does not search by chosen colours";
  if (state.text && !accepts.includes("text")) return "It does not search by words";
  const examples = state.like.length + state.unlike.length + (state.upload ? 1 : 0);
  return examples > 1 && !takesExamples(name) ? "It takes a single picture" : null;
}

on("navigate catalog", () => {
  const enabled = catalog.methods.filter((method) => method.enabled);
  const able = enabled.filter((method) => !obstacle(method));
  const current =
    able.find(({ name }) => name === (state.method ?? catalog.collection?.default_method)) ?? able[0];
  fill(
    $("methods"),
    enabled.map((method) =>
      el(
        "label",
        { class: "pill", title: obstacle(method) ?? method.summary },
        el("input", {
          type: "radio",
          name: "method",
          checked: method === current,
          disabled: !able.includes(method),
          "data-key": method.name,
          onchange: () => go({ method: method.name }),
        }),
        method.name,
      ),
    ),
  );
  $("method-summary").textContent = current ? `${current.summary}.` : "";
  $("method-section").classList.toggle("idle", !isSearch());
});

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
