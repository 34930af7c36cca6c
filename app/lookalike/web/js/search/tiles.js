// The tiles of the grid, and moving among them by keyboard.

import { $, el, icon, roundButton } from "../core/dom.js";
import { fileName, percent } from "../core/format.js";
import { preview, tileRatio } from "../core/images.js";
import { go, link } from "../core/state.js";
import { byImage, mark, takesExamples } from "./query.js";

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

const grid = $("grid");

const middle = (box) => box.left + box.width / 2;

/** The tile in the row above or below that lies most nearly in line. */
function inNextRow(tile, step) {
  const from = tile.getBoundingClientRect();
  let best = null;
  for (let other = tile[step]; other; other = other[step]) {
    const box = other.getBoundingClientRect();
    if (Math.abs(box.top - from.top) < 2) continue;
    if (best && Math.abs(box.top - best.top) >= 2) break;
    const apart = Math.abs(middle(box) - middle(from));
    if (!best || apart < best.apart) best = { tile: other, top: box.top, apart };
  }
  return best?.tile;
}

const MOVES = {
  ArrowLeft: (tile) => tile.previousElementSibling,
  ArrowRight: (tile) => tile.nextElementSibling,
  ArrowUp: (tile) => inNextRow(tile, "previousElementSibling"),
  ArrowDown: (tile) => inNextRow(tile, "nextElementSibling"),
};

grid.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const tile = event.target.closest(".tile");
  const key = event.key === "=" ? "+" : event.key;
  const control = [...tile.querySelectorAll("button")].find(({ dataset }) => dataset.shortcut === key);
  if (!control && !MOVES[key]) return;
  event.preventDefault();
  if (control) control.click();
  else MOVES[key](tile)?.querySelector("a").focus();
});

/** The detail view may have stepped far from the tile that opened it. */
export function returnToTile(id) {
  requestAnimationFrame(() => grid.ariaBusy || grid.querySelector(`[data-id="${id}"] a`)?.focus());
}

let wasInGrid = false;

/** New results replace the tile that had the keyboard's focus, which then goes to the first in sight. */
export const keepingPlace = {
  note() {
    wasInGrid = grid.querySelector(":focus-visible") !== null;
  },
  restore() {
    if (!wasInGrid) return;
    wasInGrid = false;
    requestAnimationFrame(() => {
      const first = [...grid.children].find((tile) => tile.getBoundingClientRect().top > 0);
      if (document.activeElement === document.body) first?.querySelector("a").focus({ preventScroll: true });
    });
  },
};
