// The grid: a search's results, or the collection itself while nothing is asked.

import { api, ApiError } from "../core/api.js";
import { canWrite, catalog, isIndexing } from "../core/catalog.js";
import { $, button, notice } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { Feed, FeedView } from "../core/feed.js";
import { count, list, number, percent } from "../core/format.js";
import { knownImage, remember } from "../core/images.js";
import { go, HOME, link, state } from "../core/state.js";
import { currentRequest, isSearch, PAGE } from "./query.js";
import { groupName, tile } from "./tiles.js";

const KEPT_FEEDS = 20;
const IDS_IN_URL = 400;
const LOST_UPLOAD = "A picture that you search by is stored nowhere, so a reload or a link loses it.";

const kept = new Map(); // by request, so that Back returns to the same place in the list
let asked = null;

const isFiltered = () => Object.keys(state.filter).length > 0 || Boolean(state.find);

const view = new FeedView({
  list: $("grid"),
  foot: $("grid-foot"),
  page: PAGE,
  waiting: "Looking…",
  draw: (image, feed) => tile(image, feed.reply.method),
  empty,
  failed: (error) => [
    error.code === "upload_lost" &&
      button("Choose a picture", () => $("picker").click(), { class: "button primary" }),
    link({ ...HOME, collection: catalog.collection && state.collection }, { class: "button" }, "Start over"),
  ],
  onDrawn(feed) {
    const text = feed.reply ? status(feed) : "";
    if ($("results-status").textContent !== text) $("results-status").textContent = text;
    emit("shown", { images: feed.items, reply: feed.reply });
  },
});

/** The images that pass `query`, by rising id. */
export const listing = (query) =>
  new Feed(async (offset, signal, limit) => {
    const reply = await api({ path: "/images", query: { ...query, limit, offset } }, signal);
    const end = offset + reply.images.length;
    return {
      items: remember(reply.images),
      next: reply.images.length && end < reply.total ? end : null,
      reply,
    };
  });

function ranking(request) {
  async function fetchPage(offset, signal, limit) {
    if (request.file === null) throw new ApiError(LOST_UPLOAD, { status: 410, code: "upload_lost" });
    const reply = await api({ ...request, body: { ...request.body, limit, offset, explain: true } }, signal);
    return { items: remember(reply.results), next: reply.next_offset, version: reply.ranking_version, reply };
  }

  async function recheck(results, signal) {
    const { collection, filter } = request.body;
    const now = new Map();
    for (let at = 0; at < results.length; at += IDS_IN_URL) {
      const id = results.slice(at, at + IDS_IN_URL).map((result) => result.id);
      const query = { collection, filter: { ...filter, id }, limit: IDS_IN_URL };
      for (const image of (await api({ path: "/images", query }, signal)).images) now.set(image.id, image);
    }
    return results.filter(({ id }) => now.has(id)).map((result) => ({ ...result, ...now.get(result.id) }));
  }

  return new Feed(fetchPage, recheck);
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
  const sure = items.filter(({ match }) => match !== "similar").length;
  const none = { copy: "No copy found", object: "That object was not found" }[reply.method];
  const ownGroups = state.group_by ? state.like.map((id) => groupName(knownImage(id))).filter(Boolean) : [];
  return [
    sure ? `${number(sure)} sure ${sure === 1 ? "match" : "matches"}` : none,
    next === null ? count(items.length, "result") : `the best ${number(items.length)}`,
    ownGroups.length > 0 && `without ${list([...new Set(ownGroups)])}, which you searched by`,
    `${Math.max(1, Math.round(reply.took_ms))} ms`,
    reply.coverage != null && `only ${percent(reply.coverage)} of the collection is ready for this search`,
  ]
    .filter(Boolean)
    .join(" · ")
    .replace(/^the/, "The");
}

function empty({ reply }) {
  if (isSearch() && state.verified) {
    const widen = button("Show what looks similar", () => go({ verified: null }));
    const where = isFiltered() ? "that passes the filters" : "in the collection";
    return notice(
      "search",
      "No sure match",
      `No picture ${where} is this picture, or shows this object.`,
      widen,
    );
  }
  if (isFiltered() || (isSearch() && state.group_by)) {
    const widen = button("Clear filters", () => go({ filter: {}, find: null, group_by: null }));
    return notice(
      "filter",
      "No picture fits",
      reply.warnings[0] ?? "The filters or the grouping leave nothing.",
      widen,
    );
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
  if (key === asked) return view.feed.newer && state.image === null && view.refresh();
  asked = key;
  const feed = (returning && kept.get(key)) || (request.query ? listing(request.query) : ranking(request));
  kept.delete(key);
  kept.set(key, feed);
  if (kept.size > KEPT_FEEDS) kept.delete(kept.keys().next().value);
  $("results-title").textContent = title();
  view.show(feed);
  if (feed.reply) view.refresh();
});

on("more", () => view.more());

on("changed", () => view.refresh());

// An empty grid says whether a job is running.
let wasIndexing = false;
on("jobs", () => {
  if (wasIndexing !== isIndexing() && view.feed?.reply && !view.feed.items.length) view.redraw();
  wasIndexing = isIndexing();
});
