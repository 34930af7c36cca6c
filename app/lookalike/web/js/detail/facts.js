// What is known of an image, and for those who may, editing and forgetting it.

import { api } from "../core/api.js";
import { canWrite } from "../core/catalog.js";
import { $, button, el, fill, toast } from "../core/dom.js";
import { emit } from "../core/events.js";
import { bytes, dimensions, fileName, moment } from "../core/format.js";
import { flattened } from "../core/images.js";
import { go } from "../core/state.js";
import { without } from "../search/query.js";

const section = $("facts");

export const table = (rows) =>
  el(
    "dl",
    {},
    rows
      .filter(([, value]) => value != null)
      .map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function drawFacts(image) {
  const metadata = flattened(image.metadata).map(([key, value]) => [key, asText(value)]);
  fill(
    section,
    el(
      "div",
      { class: "row apart" },
      el("h3", {}, "About"),
      canWrite() &&
        button("Edit label and metadata", () => drawEditor(image), { class: "textual", "data-key": "edit" }),
    ),
    table([
      ["Label", image.label],
      [
        "Size",
        `${dimensions(image)} · ${bytes(image.size)} · ${image.media_type.split("/")[1].toUpperCase()}`,
      ],
      ["Taken", image.taken_at && moment(image.taken_at)],
      ["Path", image.path],
      ["Folder", image.folder ?? "Uploaded"],
      ["Id", image.id],
      ["External id", image.external_id],
      ["State", image.state === "present" ? null : image.state],
    ]),
    metadata.length > 0 && [el("h3", {}, "Metadata"), table(metadata)],
    canWrite() &&
      button("Forget this image", () => drawForgetting(image), {
        class: "textual danger",
        "data-key": "forget",
      }),
  );
}

/** A form in place of the facts. `act` may throw, and its message is shown. */
function drawForm(image, key, confirm, act, ...fields) {
  const problem = el("p", { class: "error", role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act();
    } catch (error) {
      problem.textContent = error.message;
      confirm.disabled = false;
    }
  }
  const cancel = button("Cancel", () => drawFacts(image), { "data-key": key });
  fill(
    section,
    el("form", { class: "stack", onsubmit }, fields, problem, el("div", { class: "row" }, confirm, cancel)),
  );
  (section.querySelector("input") ?? cancel).focus();
}

function parsedMetadata(text) {
  let isRounded = false;
  let parsed;
  try {
    parsed = JSON.parse(text.trim() || "{}", (_, value) => {
      isRounded ||= Number.isInteger(value) && !Number.isSafeInteger(value);
      return value;
    });
  } catch {
    throw new Error('The metadata must be a JSON object, such as {"sku": "A-17", "price": 25}.');
  }
  if (isRounded)
    throw new Error("A number here is too long for a browser to keep exact. Edit it over the API.");
  return parsed;
}

function drawEditor(image) {
  const label = el("input", { value: image.label, maxlength: 512 });
  const written = Object.keys(image.metadata).length ? JSON.stringify(image.metadata, null, 2) : "";
  const metadata = el("textarea", { rows: 7, spellcheck: "false", placeholder: '{"sku": "A-17"}' }, written);
  async function save() {
    // Only what changed is sent: a label that is sent no longer follows its folder.
    const body = {};
    if (label.value !== label.defaultValue) body.label = label.value.trim() || null;
    if (metadata.value !== written) body.metadata = parsedMetadata(metadata.value);
    const edited = await api({ method: "PATCH", path: `/images/${image.id}`, body });
    emit("edited", edited);
    if (!label.isConnected) return;
    drawFacts(edited);
    section.querySelector("button").focus();
  }
  drawForm(
    image,
    "edit",
    el("button", { class: "button primary" }, "Save"),
    save,
    el("label", { class: "field" }, "Label", label),
    el("label", { class: "field" }, "Metadata, as JSON", metadata),
  );
}

function drawForgetting(image) {
  async function forget() {
    await api({ method: "DELETE", path: `/images/${image.id}` });
    emit("forgotten", image);
    go({ ...without(image.id), image: null }, { replace: true });
    toast(`Forgot ${fileName(image)}.`);
  }
  const outcome = image.folder
    ? "It leaves every search and stays out of later indexing. The file itself is not touched."
    : "It was uploaded, so Lookalike’s only copy of it is destroyed. This cannot be undone.";
  const confirm = el("button", { class: "button primary danger" }, "Forget");
  drawForm(image, "forget", confirm, forget, el("h3", {}, "Forget this image?"), el("p", {}, outcome));
}
