// The header, and which view shows beneath it.

import { canWrite, catalog } from "./core/catalog.js";
import { $, el, fill, icon, options } from "./core/dom.js";
import { on } from "./core/events.js";
import { collectionName, go, HOME, link, linked, state, viewName } from "./core/state.js";
import { isLocked } from "./session.js";

const VIEWS = [
  { view: null, title: "Search", symbol: "search" },
  { view: "duplicates", title: "Duplicates", symbol: "copies" },
  { view: "add", title: "Add pictures", symbol: "upload", writes: true },
];

function draw() {
  if (isLocked()) return;
  const views = VIEWS.filter(({ writes }) => canWrite() || !writes);
  const current = views.find(({ view }) => view === state.view);
  if (!current) return go({ view: null }, { replace: true });

  if ($(`${viewName()}-view`).hidden) scrollTo(0, 0);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${viewName()}-view`;
  document.title = current.view ? `${current.title} · Lookalike` : "Lookalike";
  fill(
    $("views"),
    views.map(({ view, title, symbol }) =>
      link(
        { view, image: null },
        { "aria-current": view === state.view && "page", "data-key": title },
        icon(symbol),
        el("span", { class: "wide-only" }, title),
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

on("navigate catalog", draw);
linked($("home"), () => ({ ...HOME, collection: state.collection }));

$("collection").addEventListener("change", ({ target }) => {
  // A picture or colours mean the same in any collection; ids, labels and methods do not.
  const { view, upload, colors, crop } = state;
  go({ ...HOME, collection: target.value, view, upload, colors, crop: upload && crop });
});

$("skip").addEventListener("click", (event) => {
  event.preventDefault();
  document.querySelector("main:not([hidden]) :is(.tile a, .copy a, #upload-label)")?.focus();
});
