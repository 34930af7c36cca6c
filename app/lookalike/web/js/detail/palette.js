// An image's dominant colours. One of them, or all, start a search.

import { api } from "../core/api.js";
import { $, button, el, fill } from "../core/dom.js";
import { percent } from "../core/format.js";
import { searchByColors } from "../search/actions.js";

let request = null;

export async function drawPalette(image) {
  request?.abort();
  const { signal } = (request = new AbortController());
  const strip = el("div", { class: "strip" });
  const heading = el("div", { class: "row apart" }, el("h3", {}, "Palette"));
  fill($("palette"), heading, strip);
  try {
    const { colors } = await api({ path: `/images/${image.id}/palette` }, signal);
    const all = colors.map(({ hex, weight }) => ({
      hex,
      weight: Math.ceil((100 * weight) / colors[0].weight),
    }));
    heading.append(button("Search by this palette", () => searchByColors(all), { class: "textual" }));
    fill(strip, colors.map(band));
  } catch (error) {
    strip.replaceWith(el("p", { class: "quiet" }, error.message));
  }
}

const band = ({ hex, weight }) =>
  el("button", {
    title: `${hex} · ${percent(weight)}`,
    "aria-label": `Search by the colour ${hex}`,
    style: { background: hex, "flex-grow": 100 * weight },
    onclick: () => searchByColors([{ hex, weight: 50 }]),
  });
