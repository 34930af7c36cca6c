// The Manage view: renaming and deleting the collection, and bringing forgotten pictures back.

import { api, urlOf } from "../core/api.js";
import { catalog, poll } from "../core/catalog.js";
import { $, button, el, fill, fillIfChanged, icon, onSubmit, table, toast } from "../core/dom.js";
import { on } from "../core/events.js";
import { FeedView } from "../core/feed.js";
import { count, fileName, fullPath, number } from "../core/format.js";
import { collectionName, go, HOME, state } from "../core/state.js";
import { listing } from "../search/results.js";

const rename = $("rename-form");
const deletion = $("delete-form");
let shownFor = null;

const collectionPath = () => `/collections/${encodeURIComponent(collectionName())}`;

onSubmit(rename, async () => {
  const body = { name: rename.elements.name.value.trim() };
  const { name } = await api({ method: "POST", path: `${collectionPath()}/rename`, body });
  go({ collection: name }, { replace: true });
  toast(`The collection is now called “${name}”.`);
});

onSubmit(deletion, async () => {
  const name = collectionName();
  if (deletion.elements.name.value.trim() !== name) throw new Error(`Type “${name}” to delete it.`);
  await api({ method: "DELETE", path: collectionPath() });
  go(HOME, { replace: true });
  poll();
  toast(`Deleted “${name}”.`);
});

export async function bringBack(image) {
  try {
    const { state } = await api({ method: "POST", path: `/images/${image.id}/restore` });
    toast(`${fileName(image)} is back${state === "missing" ? ", but its file is missing" : ""}.`);
    await poll();
  } catch (error) {
    toast(error.message);
  }
}

function forgottenPicture(image) {
  const onerror = ({ target }) => target.replaceWith(el("span", { class: "absent" }, icon("picture")));
  const src = urlOf({ path: `/images/${image.id}/forgotten-thumbnail` });
  return el(
    "li",
    {},
    el("div", { class: "thumb" }, el("img", { src, alt: "", loading: "lazy", onerror })),
    el("b", { title: fullPath(image) }, fileName(image)),
    button("Bring back", () => bringBack(image), { "aria-label": `Bring back ${fileName(image)}` }),
  );
}

const forgotten = new FeedView({
  list: $("forgotten"),
  foot: $("forgotten-foot"),
  waiting: "Looking…",
  draw: forgottenPicture,
  empty: () => el("p", { class: "quiet" }, "There are none."),
});

function drawSummary() {
  const { collection } = catalog;
  if (state.view !== "manage" || collection?.name !== collectionName()) return;
  const { images, missing, labels, folders } = collection;
  const uploads = images - folders.reduce((sum, folder) => sum + folder.images, 0);
  fillIfChanged(
    $("collection-summary"),
    table([
      ["Pictures", number(images)],
      ["Labels", number(Object.keys(labels).length)],
      ["Uploaded", uploads ? number(uploads) : null],
      ["Missing", missing ? `${count(missing, "file")}, kept in case they come back` : null],
      ...folders.map((folder) => ["Folder", `${folder.path} (${number(folder.images)})`]),
    ]),
  );
  const destroyed = uploads
    ? `Its ${count(uploads, "uploaded picture")}, labels and metadata`
    : "Its labels and metadata";
  $("delete-warning").textContent = `${destroyed} are destroyed for good. Files in folders are not touched.`;
}

on("navigate", () => {
  if (state.view !== "manage") {
    shownFor = null;
    return forgotten.leave();
  }
  if (shownFor === collectionName()) return;
  rename.elements.name.value = shownFor = collectionName();
  $("export").href = urlOf({ path: "/export", query: { collection: shownFor, format: "csv" } });
  deletion.reset();
  for (const form of [rename, deletion]) fill(form.querySelector(".error"));
  forgotten.show(listing({ collection: shownFor, state: "forgotten" }));
});
on("navigate catalog", drawSummary);
on("changed", () => forgotten.refresh());
