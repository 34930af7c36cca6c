// The header, and which view shows beneath it.

import { canWrite, catalog, isActive } from "./core/catalog.js";
import { $, el, fillIfChanged, focusNear, icon, options } from "./core/dom.js";
import { on } from "./core/events.js";
import { number, percent } from "./core/format.js";
import { collectionName, go, HOME, link, linked, state, viewName } from "./core/state.js";

const VIEWS = [
  { view: null, title: "Search", symbol: "search" },
  { view: "explore", title: "Explore", symbol: "groups" },
  { view: "duplicates", title: "Duplicates", symbol: "copies" },
  { view: "add", title: "Add pictures", symbol: "upload", writes: true },
  { view: "manage", title: "Manage", symbol: "sliders", writes: true },
];

function draw() {
  const views = VIEWS.filter(({ writes }) => canWrite() || !writes);
  const current = views.find(({ view }) => view === state.view);
  if (!current) return go({ view: null }, { replace: true });

  if ($(`${viewName()}-view`).hidden) scrollTo(0, 0);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${viewName()}-view`;
  document.title = current.view ? `${current.title} · Lookalike` : "Lookalike";
  fillIfChanged(
    $("views"),
    views.map(({ view, title, symbol }) =>
      link(
        { view, image: null, groups: [] },
        { "aria-current": view === state.view && "page", "data-key": title },
        icon(symbol),
        el("span", {}, title),
      ),
    ),
  );

  const names = new Set([...catalog.collections.map(({ name }) => name), collectionName()]);
  options(
    $("collection"),
    [...names].map((name) => [name, name]),
    collectionName(),
  );
  $("collection").hidden = names.size < 2;
  $("sign-out").hidden = !catalog.session.key_required;
}

function drawActivity() {
  const job = catalog.isReachable && catalog.jobs.findLast(isActive);
  $("offline").hidden = catalog.isReachable;
  $("activity").hidden = !job;
  if (!job) return;
  const done = job.total ? percent(job.done / job.total) : job.done ? number(job.done) : "";
  $("activity-text").textContent = `${job.kind === "import" ? "Importing" : "Indexing"} ${done}`;
}

on("navigate catalog", draw);
on("jobs", drawActivity);
if (canWrite()) linked($("activity"), () => ({ view: "add", image: null }));
linked($("home"), () => ({ ...HOME, collection: state.collection }));

$("collection").addEventListener("change", ({ target }) => {
  // A picture or colours mean the same in any collection; ids, labels and methods do not.
  const { view, upload, colors, crop } = state;
  go({ ...HOME, collection: target.value, view, upload, colors, crop: upload && crop });
});

$("skip").addEventListener("click", (event) => {
  event.preventDefault();
  const view = $(`${viewName()}-view`);
  focusNear(view.querySelector(".cover, .tile, .copy") ?? view);
  document.activeElement.scrollIntoView({ block: "nearest" });
});
