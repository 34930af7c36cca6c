// The collection that pictures are added to. A new name makes a new collection.

import { catalog } from "../core/catalog.js";
import { $, suggest } from "../core/dom.js";
import { on } from "../core/events.js";
import { collectionName, go, HOME, state } from "../core/state.js";

const box = $("destination");

export const destination = () => box.value.trim() || collectionName();

/** Once the collection exists, the page moves to it. */
export function moveTo(collection) {
  if (state.view === "add" && collection !== collectionName()) go({ ...HOME, view: "add", collection });
}

on("navigate", () => (box.value = collectionName()));
on("catalog", () =>
  suggest(
    $("collection-names"),
    catalog.collections.map(({ name }) => name),
  ),
);
