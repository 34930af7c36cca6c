// The detail view of one image, over whichever view is beneath.

import { api } from "../core/api.js";
import { $, button, el, fill, icon, notice } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { fileName, percent } from "../core/format.js";
import { imageOf, preview, previewUrl } from "../core/images.js";
import { go, goBackTo, link, state } from "../core/state.js";
import { byImage, mark, searchByColors, takesExamples } from "../search/query.js";
import { returnToTile } from "../search/tiles.js";
import { isLocked } from "../session.js";
import { drawFacts } from "./facts.js";
import { why } from "./why.js";

const LOOK_AHEAD = 4;

const dialog = $("detail");
let shown = { images: [], reply: null };
let opened = null; // the id asked for
let image = null; // once it is known

const position = () => shown.images.findIndex(({ id }) => id === opened);

async function open(id) {
  [opened, image] = [id, null];
  if (!dialog.open) dialog.showModal();
  const found = await imageOf(id).catch((error) => error);
  if (opened !== id) return;
  if (found instanceof Error) {
    for (const part of ["detail-actions", "why", "palette", "facts"]) fill($(part));
    fill($("detail-name"), `Image ${id}`);
    return fill($("detail-picture"), notice("alert", "This image cannot be shown", found.message));
  }
  image = found;
  fill($("detail-name"), fileName(image));
  fill($("detail-picture"), framed(image));
  drawPalette(image);
  drawFacts(image);
  drawMatch();
}

/** The small preview, which the browser has already, shows through until the large one comes. */
function framed({ id, width, height, path }) {
  const style = {
    "--ratio": width / height,
    "--width": `${width}px`,
    "background-image": `url(${previewUrl(id)})`,
  };
  const room = $("detail-picture").getBoundingClientRect();
  const side = Math.min(room.width / width, room.height / height) * Math.max(width, height);
  return el(
    "div",
    { class: "frame", style },
    preview(id, side, { alt: path, loading: "eager" }),
    el("div", { id: "overlay" }),
  );
}

/** The parts that depend on the list beneath, which may arrive later than the image. */
function drawMatch() {
  const at = position();
  const result = shown.reply?.results && shown.images[at];
  $("previous").hidden = at < 1;
  $("next").hidden = at < 0 || at === shown.images.length - 1;
  if (!dialog.contains(document.activeElement) || document.activeElement.hidden) $("detail-close").focus();
  if (at >= 0 && at >= shown.images.length - LOOK_AHEAD) emit("more");

  const marker = (side, text) => button(text, () => mark(side, image.id), { "data-key": side }, side);
  fill(
    $("detail-actions"),
    link(
      byImage(image.id),
      { class: "button primary", "data-key": "search" },
      icon("search"),
      "Search by this",
    ),
    el(
      "a",
      { class: "button", href: image.file_url, target: "_blank", "data-key": "file" },
      icon("open"),
      "Original",
    ),
    result &&
      takesExamples(shown.reply.method) && [
        marker("like", "More like this"),
        marker("unlike", "Less like this"),
      ],
  );
  const { account, overlay } = result ? why(result, at, shown.reply) : {};
  fill($("why"), account);
  fill($("overlay"), overlay);
}

function step(by) {
  const neighbour = position() >= 0 && shown.images[position() + by];
  if (neighbour) go({ image: neighbour.id }, { replace: true });
}

on("navigate", () => {
  if (state.image === null) {
    if (opened !== null) returnToTile(opened);
    opened = image = null;
    dialog.close();
  } else if (state.image !== opened || !dialog.open) open(state.image);
});

on("shown", (latest) => {
  shown = latest;
  if (image) drawMatch();
});

dialog.addEventListener("close", () => {
  if (!dialog.open && state.image !== null && !isLocked()) goBackTo({ image: null });
});
dialog.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.target.closest("form")) step(by);
});
$("detail-picture").addEventListener(
  "click",
  ({ target, currentTarget }) => target === currentTarget && dialog.close(),
);
$("detail-close").addEventListener("click", () => dialog.close());
$("previous").addEventListener("click", () => step(-1));
$("next").addEventListener("click", () => step(1));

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
