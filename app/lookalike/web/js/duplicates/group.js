// One group of copies, side by side, the best first.

import { canWrite } from "../core/catalog.js";
import { button, el, icon } from "../core/dom.js";
import { bytes, count, dimensions, fileName, fullPath } from "../core/format.js";
import { preview } from "../core/images.js";
import { link } from "../core/state.js";
import { dismiss, moveGroup } from "./actions.js";
import { compare } from "./compare.js";

const SIDE = 340;
const TO_THE_SECOND = { dateStyle: "medium", timeStyle: "medium" };

/** The images that the user keeps in place of their groups' best. */
export const chosen = new Set();

function facts(image, showsCollection) {
  const folder = image.folder === null ? "Uploaded" : fullPath(image).slice(0, -fileName(image).length - 1);
  // A camera's time has no zone, so it is shown as it was recorded.
  const taken = image.taken_at && new Date(`${image.taken_at}Z`);
  const pages = image.frames > 1 && count(image.frames, image.media_type === "image/tiff" ? "page" : "frame");
  return [
    showsCollection && `In ${image.collection}`,
    folder,
    [dimensions(image), bytes(image.size), pages].filter(Boolean).join(" · "),
    taken && `Taken ${taken.toLocaleString(undefined, { ...TO_THE_SECOND, timeZone: "UTC" })}`,
    image.modified_at && `Modified ${new Date(image.modified_at).toLocaleString(undefined, TO_THE_SECOND)}`,
  ].map((line) => line && el("span", { class: "quiet" }, line));
}

export function drawGroup({ images, identical, edited, reclaimable_bytes }, { scope, mayChoose, mayMove, onChosen }) {
  const keeper = () => images.find(({ id }) => chosen.has(id)) ?? images[0];

  function choose(image) {
    for (const { id } of images) chosen.delete(id);
    if (image !== images[0]) chosen.add(image.id);
    onChosen();
  }

  const keep = (image) =>
    el(
      "label",
      { class: "keep" },
      el("input", {
        type: "radio",
        name: `keep-${images[0].id}`,
        "aria-label": `Keep ${fullPath(image)}`,
        checked: image === keeper(),
        onchange: () => choose(image),
      }),
      "Keep",
    );

  const copy = (image, index) =>
    el(
      "li",
      { class: "copy" },
      link(
        { image: image.id },
        { "aria-label": `Details: ${image.path}`, draggable: "false" },
        preview(image.id, SIDE),
        index === 0 && el("span", { class: "badge good" }, icon("check"), edited ? "Largest" : "Best copy"),
      ),
      el("b", {}, fileName(image)),
      facts(image, Boolean(scope.against)),
      el("span", { class: "why" }, image.reason),
      mayChoose && image.folder !== null && keep(image),
    );

  const kind = identical ? "identical files" : edited ? "versions" : "copies";
  const ids = images.map(({ id }) => id);
  return el(
    "li",
    { class: "card stack" },
    el(
      "div",
      { class: "row apart" },
      el("h2", {}, `${images.length} ${kind}`),
      el("span", { class: "quiet" }, `${bytes(reclaimable_bytes)} to save`),
    ),
    el("ul", { class: "copies" }, images.map(copy)),
    el(
      "div",
      { class: "row actions" },
      button("Compare", () => compare(images, keeper())),
      canWrite() && button("Not duplicates", () => dismiss(ids)),
      mayMove && button("Move the spares", () => moveGroup(scope, ids, keeper().id)),
    ),
  );
}
