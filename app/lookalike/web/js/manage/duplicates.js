// Groups of copies, side by side, the best first.

import { api } from "../core/api.js";
import { $, el, fill, icon, notice } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { Feed, FeedView } from "../core/feed.js";
import { bytes, count, dimensions, fullPath, moment } from "../core/format.js";
import { preview } from "../core/images.js";
import { collectionName, link, state } from "../core/state.js";

const PAGE = 24;
const SIDE = 340;

let shownFor = null;

const copy = (image, index) =>
  el(
    "li",
    { class: "copy" },
    link(
      { image: image.id },
      { "aria-label": `Details: ${image.path}`, draggable: "false" },
      preview(image.id, SIDE),
      index === 0 && el("span", { class: "badge good" }, icon("check"), "Best copy"),
    ),
    el("b", { title: fullPath(image) }, image.path),
    el("span", { class: "quiet" }, `${dimensions(image)} · ${bytes(image.size)}`),
    image.taken_at && el("span", { class: "quiet" }, moment(image.taken_at)),
  );

const group = ({ images, identical, reclaimable_bytes }) =>
  el(
    "li",
    { class: "card stack" },
    el(
      "div",
      { class: "row apart" },
      el("h2", {}, `${images.length} ${identical ? "identical files" : "copies"}`),
      el("span", { class: "quiet" }, `${bytes(reclaimable_bytes)} to save`),
    ),
    el("ul", { class: "copies" }, images.map(copy)),
  );

const view = new FeedView({
  list: $("groups"),
  foot: $("groups-foot"),
  waiting: "Comparing the pictures. A large collection takes a while…",
  draw: group,
  empty: () =>
    notice("check", "No duplicates", "No picture in this collection is an exact or near copy of another."),
  onDrawn({ items, reply }) {
    $("duplicates-status").textContent = reply?.total
      ? `${count(reply.total, "group")}. Keeping only the best copies would save ${bytes(reply.reclaimable_bytes)}. ` +
        "Lookalike never deletes your files."
      : "";
    emit("shown", { images: items.flatMap(({ images }) => images), reply });
  },
});

function load(scroll = 0) {
  const collection = (shownFor = collectionName());
  const feed = new Feed(async (offset, signal) => {
    const reply = await api({ path: "/duplicates", query: { collection, limit: PAGE, offset } }, signal);
    return { items: reply.groups, next: reply.next_offset, reply };
  });
  view.show(Object.assign(feed, { scroll }));
}

on("navigate", () => {
  if (state.view !== "duplicates") {
    shownFor = null;
    view.leave();
  } else if (shownFor !== collectionName()) {
    fill($("groups"));
    fill($("duplicates-status"));
    load();
  }
});
on("more", () => view.more());
on("changed", () => view.refresh());
