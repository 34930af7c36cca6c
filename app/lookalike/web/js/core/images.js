// The images that the page has loaded, and their previews.

import { api, urlOf } from "./api.js";
import { el, icon, svg } from "./dom.js";
import { on } from "./events.js";
import { collectionName } from "./state.js";

// The server keeps previews of these sizes. One is stretched a little before the next is worth fetching.
const SIDES = [384, 768, 1280, 2048];
const STRETCH = 1.3;

const known = new Map();

export function remember(images) {
  for (const image of images) known.set(image.id, image);
  return images;
}

on("shown", ({ images }) => remember(images));

/** The image as it was last seen, if it was. */
export const knownImage = (id) => known.get(id);

export const readImage = async (id, signal) => remember([await api({ path: `/images/${id}` }, signal)])[0];

/** The API lists neither metadata keys nor sub-folders, so the page suggests those that it has seen. */
function seenValues(valuesOf) {
  const images = [...known.values()].filter(({ collection }) => collection === collectionName());
  return [...new Set(images.flatMap(valuesOf))].filter(Boolean).sort();
}

export const metadataKeys = () => seenValues(({ metadata }) => flattened(metadata).map(([key]) => key));
export const subFolders = () => seenValues(({ path }) => path.split("/").slice(0, -1).join("/"));

/** [key, value] pairs. Nested keys join with dots, as filters name them. */
export const flattened = (metadata, prefix = "") =>
  Object.entries(metadata).flatMap(([key, value]) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? flattened(value, `${prefix}${key}.`)
      : [[prefix + key, value]],
  );

/** For a picture drawn `side` CSS pixels along its longer side. */
export function previewUrl(id, side = 0) {
  const size = SIDES.find((kept) => STRETCH * kept >= side * devicePixelRatio) ?? SIDES.at(-1);
  // A page never asks twice for one address, so a file that was edited needs a new one.
  const v = known.get(id)?.content_hash.slice(0, 8);
  return urlOf({ path: `/images/${id}/thumbnail`, query: { size: size === SIDES[0] ? null : size, v } });
}

export function preview(id, side, { alt = "", loading = "lazy" } = {}) {
  const onerror = ({ target }) =>
    target.replaceWith(el("span", { class: "absent", title: "The file cannot be read now" }, icon("alert")));
  return el("img", { alt, loading, draggable: "false", src: previewUrl(id, side), onerror });
}

/** Draws regions, each given by its corners in fractions, over a picture that covers the same box. */
export const outlines = (regions, { width, height }) =>
  svg(
    "svg",
    {
      class: "outlines",
      viewBox: `0 0 ${width} ${height}`,
      preserveAspectRatio: "xMidYMid slice",
      "aria-hidden": "true",
    },
    ...regions.map((corners) =>
      svg("polygon", { points: corners.map(([x, y]) => `${x * width},${y * height}`).join(" ") }),
    ),
  );

/** The share of its picture that a region covers. */
export function areaOf(corners) {
  const inside = corners.map((corner) => corner.map((at) => Math.min(Math.max(at, 0), 1)));
  const twiceArea = inside.reduce(
    (sum, [x, y], at) => sum + x * inside.at(at - 1)[1] - y * inside.at(at - 1)[0],
    0,
  );
  return Math.abs(twiceArea) / 2;
}

/** Whether a region leaves out enough of its picture to be worth pointing at. */
export const isPart = (corners) => Boolean(corners) && areaOf(corners) < 0.9;

/** Width over height, held to what still makes a usable tile. */
export const tileRatio = ({ width, height }) => Math.min(Math.max(width / height, 0.66), 2.2);
