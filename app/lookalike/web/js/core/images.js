// The images that the page has met, and their previews.

import { api } from "./api.js";
import { el, icon } from "./dom.js";
import { on } from "./events.js";
import { collectionName } from "./state.js";

// The server keeps previews of these sizes. One is stretched a little before the next is worth fetching.
const SIDES = [384, 768, 1280, 2048];
const STRETCH = 1.3;

const known = new Map();
const remember = (image) => known.set(image.id, image);

on("shown", ({ images }) => images.forEach(remember));
on("edited", remember);
on("forgotten", ({ id }) => known.delete(id));

export async function imageOf(id) {
  if (!known.has(id)) remember(await api({ path: `/images/${id}` }));
  return known.get(id);
}

/** The API lists neither metadata keys nor sub-folders, so the page suggests those that it has met. */
function met(valuesOf) {
  const images = [...known.values()].filter(({ collection }) => collection === collectionName());
  return [...new Set(images.flatMap(valuesOf))].filter(Boolean).sort();
}

export const metadataKeys = () => met(({ metadata }) => flattened(metadata).map(([key]) => key));
export const subFolders = () => met(({ path }) => path.split("/").slice(0, -1).join("/"));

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
  return `/api/v1/images/${id}/thumbnail${size === SIDES[0] ? "" : `?size=${size}`}`;
}

export function preview(id, side, { alt = "", loading = "lazy" } = {}) {
  const onerror = ({ target }) =>
    target.replaceWith(el("span", { class: "absent", title: "The file cannot be read now" }, icon("alert")));
  return el("img", { alt, loading, draggable: "false", src: previewUrl(id, side), onerror });
}

/** Width over height, held to what still makes a usable tile. */
export const tileRatio = ({ width, height }) => Math.min(Math.max(width / height, 0.55), 2.2);
