// The keyboard in the grid.

import { $ } from "../core/dom.js";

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
