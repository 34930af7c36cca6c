// The grid: a search's results, or the collection itself while nothing is asked.

import { api, ApiError } from "../core/api.js";
import { canWrite, catalog } from "../core/catalog.js";
import { $, button, notice } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { Feed, FeedView } from "../core/feed.js";
import { count, number, percent } from "../core/format.js";
import { go, HOME, link, state } from "../core/state.js";
import { isIndexing } from "../manage/indexing.js";
import { currentRequest, isSearch } from "./query.js";
import { keepingPlace, tile } from "./tiles.js";

const PAGE = 48;
const KEPT_FEEDS = 20;
const LOST_UPLOAD = "A picture that you search by is stored nowhere, so a reload or a link loses it.";

const kept = new Map(); // by request, so that Back returns to the same place in the list
let asked = null;
let hasGrown = false;

const isFiltered = () => Object.keys(state.filter).length > 0;

const view = new FeedView({
  list: $("grid"),
  foot: $("grid-foot"),
  waiting: "Looking…",
  draw: (image, feed) => tile(image, feed.reply.method),
  empty,
  failed: (error) => [
    error.code === "upload_lost" &&
      button("Choose a picture", () => $("picker").click(), { class: "button primary" }),
    link(HOME, { class: "button" }, "Start over"),
  ],
  onDrawn(feed) {
    $("results-status").textContent = feed.reply ? status(feed) : "";
    keepingPlace.restore();
    emit("shown", { images: feed.items, reply: feed.reply });
    catchUp();
  },
});

function feedFor(request) {
  return new Feed(async (offset, signal) => {
    const page = { limit: PAGE, offset };
    if (request.query) {
      const reply = await api({ ...request, query: { ...request.query, ...page } }, signal);
      const end = offset + reply.images.length;
      return { items: reply.images, next: reply.images.length && end < reply.total ? end : null, reply };
    }
    if (request.file === null) throw new ApiError(LOST_UPLOAD, { status: 410, code: "upload_lost" });
    const reply = await api({ ...request, body: { ...request.body, ...page, explain: true } }, signal);
    return { items: reply.results, next: reply.next_offset, reply };
  });
}

function title() {
  if (!isSearch()) return isFiltered() ? "Pictures" : "All pictures";
  if (state.text) return `“${state.text}”`;
  if (state.colors.length) return "By colour";
  return state.method === "copy" ? "Copies" : "Lookalikes";
}

function status({ items, next, reply }) {
  if (!reply.results)
    return reply.total ? `${count(reply.total, "picture")} · pick one to find its lookalikes` : "";
  const copies = items.filter((image) => image.is_copy).length;
  return [
    reply.method === "copy" &&
      (copies ? `${copies} ${copies === 1 ? "copy" : "copies"} found` : "No copy found"),
    next === null ? count(items.length, "result") : `The best ${number(items.length)}`,
    `${Math.max(1, Math.round(reply.took_ms))} ms`,
    reply.coverage != null && `${percent(reply.coverage)} of the collection is indexed for this method`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function empty() {
  if (isFiltered() || (isSearch() && state.group_by)) {
    const widen = button("Clear filters", () => go({ filter: {}, group_by: null }));
    return notice("filter", "No picture fits", "The filters or the grouping leave nothing.", widen);
  }
  if (isIndexing()) return notice("picture", "Indexing has begun", "Pictures appear here as they are read.");
  const add = canWrite() && link({ view: "add" }, { class: "button primary" }, "Add pictures");
  const how = "Add some here, or run `lookalike index FOLDER` on the server.";
  return notice("picture", isSearch() ? "No other pictures to compare with" : "No pictures yet", how, add);
}

on("navigate", ({ returning }) => {
  if (state.view) {
    asked = null;
    return view.leave();
  }
  const request = currentRequest();
  const key = JSON.stringify([request, state.upload]);
  if (key === asked) return;
  asked = key;
  const feed = (returning && kept.get(key)) || feedFor(request);
  kept.delete(key);
  kept.set(key, feed);
  if (kept.size > KEPT_FEEDS) kept.delete(kept.keys().next().value);
  $("results-title").textContent = title();
  keepingPlace.note();
  view.show(feed);
});

on("more", () => view.more());

on("edited", (edited) => {
  kept.clear();
  const shown = view.feed?.items.find(({ id }) => id === edited.id);
  if (!shown) return;
  Object.assign(shown, edited);
  view.redraw();
});

on("forgotten", ({ id }) => {
  kept.clear();
  const { feed } = view;
  if (!feed?.items.some((image) => image.id === id)) return;
  feed.items = feed.items.filter((image) => image.id !== id);
  feed.next &&= feed.next - 1;
  feed.reply.total &&= feed.reply.total - 1;
  view.redraw();
});

/** The listing goes by id, so new pictures join its end. A ranking is left as the user sees it. */
function catchUp() {
  const { feed } = view;
  if (!hasGrown || !feed?.reply || feed.next !== null || (feed.reply.results && feed.items.length)) return;
  hasGrown = false;
  feed.next = feed.items.length;
  view.more();
}

on("grown", () => {
  kept.clear();
  hasGrown = true;
  catchUp();
});

on("catalog", () => {
  const { feed } = view;
  if (!feed?.reply?.images || isFiltered() || !catalog.collection) return;
  feed.reply.total = catalog.collection.images;
  $("results-status").textContent = status(feed);
});
