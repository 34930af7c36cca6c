// One picture in the grid. The picture searches again; its buttons mark it and open its details.

import { el, icon, roundButton } from "../core/dom.js";
import { fileName, percent } from "../core/format.js";
import { preview, tileRatio } from "../core/images.js";
import { go, link } from "../core/state.js";
import { byImage, mark, takesExamples } from "./actions.js";

const NARROW = matchMedia("(max-width: 760px)");

/** `method` is absent while browsing. */
export function tile(image, method) {
  const name = fileName(image);
  const ratio = tileRatio(image);
  const side = (NARROW.matches ? 130 : 220) * Math.max(ratio, 1 / ratio);
  const control = (symbol, title, shortcut, onclick) =>
    roundButton(symbol, `${title}: ${name}`, onclick, {
      class: "round over",
      title: `${title} (${shortcut})`,
      "data-shortcut": shortcut,
    });

  return el(
    "li",
    { class: "tile", "data-id": image.id, style: { "--ratio": ratio } },
    link(
      byImage(image.id),
      { "aria-label": `Search by ${name}`, draggable: "false" },
      preview(image.id, side, { alt: name }),
    ),
    method &&
      el(
        "span",
        { class: image.is_copy ? "badge good" : "badge" },
        image.is_copy && [icon("check"), "Copy · "],
        percent(image.score),
      ),
    el("span", { class: "caption" }, el("b", {}, name), image.label),
    el(
      "span",
      { class: "controls" },
      method &&
        takesExamples(method) && [
          control("like", "More like this", "+", () => mark("like", image.id)),
          control("unlike", "Less like this", "-", () => mark("unlike", image.id)),
        ],
      control("info", "Details", "i", () => go({ image: image.id })),
    ),
  );
}
