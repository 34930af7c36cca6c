// The Explore view: the collection's K-means groups, each opening into finer groups and its pictures.

import { api } from "./core/api.js";
import { canWrite, catalog, isIndexing, poll, whenFollowing } from "./core/catalog.js";
import { $, el, fill, fillIfChanged, icon, notice, onSubmit, options, suggest, toast } from "./core/dom.js";
import { emit, on, paced } from "./core/events.js";
import { failure, FeedView } from "./core/feed.js";
import { count } from "./core/format.js";
import { preview, remember } from "./core/images.js";
import { collectionName, go, link, state } from "./core/state.js";
import { methodTitle } from "./search/methods.js";
import { listing } from "./search/results.js";
import { tile } from "./search/tiles.js";

const form = $("label-group");
let shownFor = null;
let request = null;

const openGroup = () => state.groups.at(-1) ?? null;
const titleOf = ({ label }) => (label === null ? null : `Mostly ${label}`);

const pictures = new FeedView({
  list: $("group-pictures"),
  foot: $("group-foot"),
  waiting: "Looking…",
  draw: (image) => tile(image),
  empty: () => null,
  onDrawn: ({ items, reply }) => emit("shown", { images: items, reply }),
});

function cover(group) {
  remember(group.covers);
  return el(
    "li",
    {},
    link(
      { groups: [...state.groups, group.id] },
      { class: "cover", draggable: "false", "data-key": group.id },
      el(
        "span",
        { class: "mosaic" },
        group.covers.map(({ id }) => preview(id)),
      ),
      el(
        "span",
        { class: "row apart" },
        el("b", {}, count(group.count, "picture")),
        el("span", { class: "quiet" }, titleOf(group)),
      ),
    ),
  );
}

function drawTrail() {
  const names = ["All groups", "Group", "Finer group", "Finest group"].slice(0, state.groups.length + 1);
  const steps = names.map((name, depth) =>
    depth < state.groups.length
      ? [link({ groups: state.groups.slice(0, depth) }, { "data-key": depth }, name), icon("right")]
      : el("h1", {}, depth ? name : "Explore"),
  );
  fillIfChanged($("trail"), steps);
}

function nothingToGroup() {
  if (isIndexing()) return notice("groups", "Indexing has begun", "Groups appear here as pictures are read.");
  const add = canWrite() && link({ view: "add" }, { class: "button primary" }, "Add pictures");
  return notice("groups", "No pictures to group yet", "Pictures that look alike are gathered here.", add);
}

function drawGroups({ clusters, images, method, methods }, labelled) {
  const isOpen = openGroup() !== null;
  $("explore-status").textContent = !images
    ? ""
    : isOpen
      ? count(images, "picture")
      : `${count(images, "picture")} in ${count(clusters.length, "group")} that look alike`;
  options(
    $("groups-by"),
    methods.map((name) => [name, `By ${methodTitle(name).toLowerCase()}`]),
    method,
  );
  $("groups-by").hidden = isOpen || methods.length < 2 || !images;
  const covers = isOpen && clusters.length < 2 ? [] : clusters;
  $("covers").classList.toggle("finer", isOpen);
  $("covers").removeAttribute("aria-busy");
  fillIfChanged($("covers"), covers.map(cover));
  fillIfChanged($("covers-foot"), !isOpen && !images && nothingToGroup());
  $("finer-title").hidden = !isOpen || !covers.length;
  $("pictures-title").hidden = $("finer-title").hidden;

  form.hidden = !isOpen || !canWrite();
  form.elements.replace.closest("label").hidden = !labelled;
  $("labelled-count").textContent = `Replace ${count(labelled, "existing label")}`;
}

async function readGroups() {
  if (state.view !== "explore") return;
  request?.abort();
  const { signal } = (request = new AbortController());
  const [collection, parent] = [collectionName(), openGroup()];
  const withLabel = { collection, limit: 1, filter: { cluster: parent, label: { exists: true } } };
  try {
    await whenFollowing();
    const [groups, labelled] = await Promise.all([
      api(
        { path: "/clusters", query: { collection, parent, method: parent ? null : state.groups_by } },
        signal,
      ),
      parent && canWrite() && api({ path: "/images", query: withLabel }, signal),
    ]);
    if (!signal.aborted) drawGroups(groups, labelled?.total ?? 0);
  } catch (error) {
    if (signal.aborted) return;
    if (parent && error.code === "conflict") {
      go({ groups: [], image: null }, { replace: true });
      return toast("The collection has changed, so its pictures were grouped anew.");
    }
    $("covers").removeAttribute("aria-busy");
    fill($("covers"));
    const top = link({ groups: [], groups_by: null }, { class: "button" }, "All groups");
    fill($("covers-foot"), !parent && failure(error, state.groups_by && top));
  }
}

on("navigate", () => {
  const key = state.view === "explore" && JSON.stringify([collectionName(), state.groups, state.groups_by]);
  if (key === shownFor) return;
  shownFor = key;
  request?.abort();
  pictures.leave();
  if (!key) return;
  scrollTo(0, 0);
  drawTrail();
  form.reset();
  form.hidden = true;
  for (const part of [
    $("group-pictures"),
    $("group-foot"),
    $("explore-status"),
    form.querySelector(".error"),
  ])
    fill(part);
  $("covers").setAttribute("aria-busy", "true");
  fill(
    $("covers-foot"),
    !openGroup() && !$("covers").children.length && el("p", { class: "waiting quiet" }, "Grouping…"),
  );
  readGroups();
  if (openGroup()) pictures.show(listing({ collection: collectionName(), filter: { cluster: openGroup() } }));
});

on("changed", paced(readGroups));
on("changed", () => pictures.refresh());
on("more", () => pictures.more());
on("catalog", () => suggest($("group-labels"), Object.keys(catalog.collection?.labels ?? {})));

$("groups-by").addEventListener("change", ({ target }) => go({ groups_by: target.value }));

onSubmit(form, async () => {
  const label = form.elements.label.value.trim();
  if (!label) throw new Error("Type a label first.");
  const filter = {
    cluster: openGroup(),
    ...(form.elements.replace.checked ? {} : { label: { exists: false } }),
  };
  const { count: changed } = await api({
    method: "PATCH",
    path: "/images",
    body: { collection: collectionName(), filter, label },
  });
  if (!changed) throw new Error("Every picture here has a label already. Tick the box to replace them.");
  form.reset();
  toast(`Labelled ${count(changed, "picture")} “${label}”.`);
  await poll();
});
