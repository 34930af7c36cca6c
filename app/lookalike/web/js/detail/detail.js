// The detail view of one image, over whichever view is beneath.

import { api } from "../core/api.js";
import { $, button, el, fill, fillIfChanged, icon, notice } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { fileName, percent } from "../core/format.js";
import { knownImage, preview, previewUrl, readImage } from "../core/images.js";
import { go, goBackTo, link, state } from "../core/state.js";
import { byImage, mark, searchByColors, takesExamples } from "../search/query.js";
import { returnToTile } from "../search/tiles.js";
import { drawFacts } from "./facts.js";
import { why } from "./why.js";

const LOOK_AHEAD = 4;

const dialog = $("detail");
let shown = { images: [], reply: null };
let opened = null; // the id asked for
let image = null; // once it is known

let lastPosition = -1; // in the list beneath, which an edit can take the image out of

const position = () => shown.images.findIndex(({ id }) => id === opened);

function neighbour(by) {
  const at = position();
  if (at >= 0) return shown.images[at + by];
  return lastPosition >= 0 ? shown.images[by > 0 ? lastPosition : lastPosition - 1] : undefined;
}

function open(id) {
  [opened, image, lastPosition] = [id, null, -1];
  if (!dialog.open) dialog.showModal();
  for (const scrolled of [dialog, dialog.querySelector(".sheet")]) scrolled.scrollTop = 0;
  drawFacts(null);
  if (knownImage(id)) draw(knownImage(id));
  else clear("", el("p", { class: "waiting" }));
  readAgain();
}

/** What the page remembers of the image may be old. */
async function readAgain() {
  const id = opened;
  const found = await readImage(id).catch((error) => error);
  if (opened !== id) return;
  if (!(found instanceof Error)) draw(found);
  else if (!image || !found.isRetryable)
    clear("Picture", notice("alert", "This picture cannot be shown", found.message));
}

function clear(title, content) {
  image = null;
  for (const part of ["detail-actions", "why", "palette"]) fill($(part));
  drawFacts(null);
  fill($("detail-name"), title);
  fill($("detail-picture"), content);
  drawSteps();
}

function draw(latest) {
  const isOther = latest.id !== image?.id || latest.content_hash !== image.content_hash;
  image = latest;
  fill($("detail-name"), fileName(image));
  if (isOther) {
    fill($("detail-picture"), framed(image));
    drawPalette(image);
  }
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

function drawSteps() {
  const at = position();
  if (at >= 0) lastPosition = at;
  $("previous").hidden = !neighbour(-1);
  $("next").hidden = !neighbour(1);
  if (!dialog.contains(document.activeElement) || document.activeElement.hidden)
    $("detail-close").focus({ preventScroll: true });
  if (at >= 0 && at >= shown.images.length - LOOK_AHEAD) emit("more");
}

/** The parts that depend on the list beneath, which may arrive later than the image. */
function drawMatch() {
  drawSteps();
  const at = position();
  const result = shown.reply?.results && shown.images[at];
  const marker = (side, text) => button(text, () => mark(side, image.id), { "data-key": side }, side);
  fillIfChanged(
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
    image.twin &&
      el(
        "a",
        { class: "button wide", href: image.twin.file_url, target: "_blank" },
        icon("open"),
        fileName(image.twin),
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
  if (neighbour(by)) go({ image: neighbour(by).id }, { replace: true });
}

on("navigate", () => {
  if (state.image === null) {
    if (opened !== null) returnToTile(opened, lastPosition);
    opened = image = null;
    dialog.close();
    drawFacts(null);
  } else if (state.image !== opened || !dialog.open) open(state.image);
});

on("shown", (latest) => {
  shown = latest;
  if (image) drawMatch();
});

on("changed", () => opened !== null && readAgain());

dialog.addEventListener("close", () => {
  if (!dialog.open && state.image !== null) goBackTo({ image: null });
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
    if (!signal.aborted) strip.replaceWith(el("p", { class: "quiet" }, error.message));
  }
}

const band = ({ hex, weight }) =>
  el("button", {
    title: `${hex} · ${percent(weight)}`,
    "aria-label": `Search by the colour ${hex}`,
    style: { background: hex, "flex-grow": 100 * weight },
    onclick: () => searchByColors([{ hex, weight: 50 }]),
  });
