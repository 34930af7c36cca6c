// The tiles of the grid, and moving among them by keyboard.

import { el, focusNear, icon, roundButton } from "../core/dom.js";
import { fileName, percent } from "../core/format.js";
import { flattened, isPart, outlines, preview, tileRatio } from "../core/images.js";
import { go, link, state } from "../core/state.js";
import { byImage, mark, takesExamples } from "./query.js";

const NARROW = matchMedia("(max-width: 760px)");

export const VERDICTS = { copy: "Same picture", object: "Same object" };

/** The value that an image is grouped by, as text. */
export function groupName(image) {
  if (!image || !state.group_by) return null;
  if (state.group_by === "label") return image.label;
  const [, value] = flattened(image.metadata, "metadata.").find(([key]) => key === state.group_by) ?? [];
  return value == null ? null : [value].flat().join(", ");
}

function badge({ match, similarity }) {
  if (match in VERDICTS)
    return el("span", { class: "badge good" }, icon("check"), el("span", {}, VERDICTS[match]));
  return el("span", { class: "badge" }, percent(similarity));
}

/** The picture searches again, and its buttons mark it and open its details. `method` is absent while browsing. */
export function tile(image, method) {
  const name = fileName(image);
  const group = method && groupName(image);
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
    {
      class: image.match in VERDICTS ? "tile verified" : "tile",
      "data-id": image.id,
      style: { "--ratio": ratio },
    },
    link(
      byImage(image.id),
      { "aria-label": `Search by ${name}`, draggable: "false" },
      preview(image.id, side, { alt: name }),
      isPart(image.region) && outlines([image.region], image),
    ),
    el(
      "span",
      { class: "badges" },
      method && badge(image),
      image.twin && el("span", { class: "badge" }, "RAW pair"),
    ),
    el(
      "span",
      { class: group ? "caption group" : "caption" },
      group ? el("b", {}, group) : [el("b", {}, name), el("span", {}, image.label)],
    ),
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

document.addEventListener("keydown", (event) => {
  const tile = event.target.closest(".tile");
  if (!tile || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === "=" ? "+" : event.key;
  const control = [...tile.querySelectorAll("button")].find(({ dataset }) => dataset.shortcut === key);
  if (!control && !MOVES[key]) return;
  event.preventDefault();
  if (control) control.click();
  else MOVES[key](tile)?.querySelector("a").focus();
});

/** The detail view may have stepped far from the tile that opened it, and its picture may have left the list. */
export function returnToTile(id, position) {
  requestAnimationFrame(() => {
    const view = document.querySelector("main:not([hidden])");
    const tiles = [...view.querySelectorAll(".grid:not([aria-busy]) .tile")];
    const own = tiles.find(({ dataset }) => dataset.id === String(id));
    if (own) own.querySelector("a").focus();
    else if (!view.contains(document.activeElement)) focusNear(tiles[position] ?? tiles.at(-1) ?? view);
  });
}
