// The pictures marked "more like this" and "less like this".

import { $, el, fill, icon } from "../core/dom.js";
import { on } from "../core/events.js";
import { preview } from "../core/images.js";
import { go, state } from "../core/state.js";
import { without } from "./actions.js";
import { subjectId } from "./question.js";

function group(title, ids) {
  const example = (id, index) =>
    el(
      "button",
      {
        class: "example",
        title: "Take out",
        "aria-label": `Take out example ${index + 1} of “${title}”`,
        "data-key": title + index,
        onclick: () => go(without(id)),
      },
      preview(id),
      icon("close"),
    );
  return ids.length > 0 && el("div", {}, el("h2", {}, title), el("div", { class: "row" }, ids.map(example)));
}

on("navigate", () => {
  const liked = state.like.filter((id) => id !== subjectId());
  fill($("examples"), group("More like", liked), group("Less like", state.unlike));
  $("examples").hidden = !$("examples").children.length;
});
