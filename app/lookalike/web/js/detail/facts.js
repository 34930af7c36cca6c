// What is known of an image, and for those who may, editing and forgetting it.

import { api } from "../core/api.js";
import { canWrite, poll } from "../core/catalog.js";
import { $, button, el, fill, fillIfChanged, table, toast } from "../core/dom.js";
import { bytes, dimensions, fileName, moment } from "../core/format.js";
import { flattened, readImage, remember } from "../core/images.js";
import { go, link, state } from "../core/state.js";
import { bringBack } from "../manage/collection.js";
import { NOTHING_ASKED, without } from "../search/query.js";

const section = $("facts");

// By image id, the edits that were typed and neither saved nor cancelled: the `label` and `metadata` as
// text, the image that they are based on, and the `problem` that the last save met.
const drafts = new Map();
let shown = null;

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const format = ({ media_type }) => media_type.replace(/^image\/(x-)?/, "").toUpperCase();
const stars = (rating) =>
  rating < 0
    ? "Rejected"
    : el("span", { role: "img", "aria-label": `${rating} of 5 stars` }, "★".repeat(rating).padEnd(5, "☆"));

const keyword = (word) => link({ ...NOTHING_ASKED, filter: { keywords: word } }, { class: "pill" }, word);

const twinLink = (twin) =>
  link({ image: twin.id }, { class: "textual" }, `${fileName(twin)} · ${bytes(twin.size)}`);

/** A form that is open for this image is left as it is. */
export function drawFacts(image) {
  const hasForm = shown?.id === image?.id && section.querySelector("form");
  shown = image;
  if (!image) fill(section);
  else if (hasForm) return;
  else if (drafts.has(image.id)) drawEditor();
  else drawTable();
}

function drawTable() {
  const image = shown;
  const metadata = flattened(image.metadata).map(([key, value]) => [key, asText(value)]);
  fillIfChanged(
    section,
    el(
      "div",
      { class: "row apart" },
      el("h3", {}, "About"),
      canWrite() && button("Edit label and metadata", edit, { class: "textual", "data-key": "edit" }),
    ),
    table([
      ["Label", image.label],
      [
        "Keywords",
        image.keywords?.length ? el("span", { class: "pills" }, image.keywords.map(keyword)) : null,
      ],
      ["Rating", image.rating ? stars(image.rating) : null],
      ["Taken", image.taken_at && moment(image.taken_at)],
      ["Camera", image.camera],
      ["Size", `${dimensions(image)} · ${bytes(image.size)} · ${format(image)}`],
      ["Same shot", image.twin && twinLink(image.twin)],
      ["Path", image.path],
      ["Folder", image.folder ?? "Uploaded"],
      ["Id", image.id],
      ["External id", image.external_id],
      ["File", image.state === "missing" ? "Missing from its folder" : null],
    ]),
    metadata.length > 0 && [el("h3", {}, "Metadata"), table(metadata)],
    canWrite() &&
      button("Forget this picture", drawForgetting, { class: "textual danger", "data-key": "forget" }),
  );
}

/** A form in place of the facts. `key` names the button that gets the focus after it. */
function drawForm({ key, confirm, act, cancel, problem }, ...fields) {
  const message = el("p", { class: "error", role: "alert" }, problem);
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    await act().catch((error) => fill(message, error.message));
    confirm.ariaDisabled = null;
  }
  confirm.dataset.key = key;
  const buttons = el("div", { class: "row" }, confirm, button("Cancel", cancel, { "data-key": key }));
  fill(section, el("form", { class: "stack", onsubmit }, fields, message, buttons));
}

function parsedMetadata(text) {
  let isRounded = false;
  let parsed = null;
  try {
    parsed = JSON.parse(text.trim() || "{}", (_, value) => {
      isRounded ||= Number.isInteger(value) && !Number.isSafeInteger(value);
      return value;
    });
  } catch {
    // reported below
  }
  if (parsed?.constructor === Array || typeof parsed !== "object" || !parsed)
    throw new Error('The metadata must be a JSON object, such as {"sku": "A-17", "price": 25}.');
  if (isRounded)
    throw new Error("A number here is too long for a browser to keep exact. Edit it over the API.");
  return parsed;
}

const written = (metadata) => (Object.keys(metadata).length ? JSON.stringify(metadata, null, 2) : "");
const draftOf = (image) => ({ base: image, label: image.label ?? "", metadata: written(image.metadata) });

/** Only what was changed is sent, since a label that is sent no longer follows its folder. */
function changesIn({ base, label, metadata }) {
  const changes = {};
  if (label !== (base.label ?? "")) changes.label = label.trim() || null;
  if (metadata !== written(base.metadata)) changes.metadata = parsedMetadata(metadata);
  return changes;
}

const isEdited = (draft) =>
  draft.label !== (draft.base.label ?? "") || draft.metadata !== written(draft.base.metadata);

/** Moves a draft onto a newer image, key by key, and names the fields that both had changed. */
function rebase(draft, newer) {
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const clashes = [];
  function merged(name, base, ours, theirs) {
    if (same(ours, base)) return theirs;
    if (!same(theirs, base) && !same(theirs, ours)) clashes.push(`${name} to ${asText(theirs ?? "nothing")}`);
    return ours;
  }
  const [base, ours, theirs] = [draft.base.metadata, parsedMetadata(draft.metadata), newer.metadata];
  const keys = Object.keys({ ...theirs, ...ours });
  const metadata = keys.map((key) => [key, merged(key, base[key], ours[key], theirs[key])]);
  const label = merged("the label", draft.base.label, draft.label || null, newer.label);
  const kept = Object.fromEntries(metadata.filter(([, value]) => value !== undefined));
  Object.assign(draft, { base: newer, label: label ?? "", metadata: written(kept) });
  return clashes;
}

/** An edit that somebody else has made meanwhile is kept. Where the two clash, the user decides. */
async function save(draft) {
  const { id, revision } = draft.base;
  try {
    return await api({
      method: "PATCH",
      path: `/images/${id}`,
      body: { ...changesIn(draft), if_revision: revision },
    });
  } catch (error) {
    const newer = error.code === "conflict" && (await readImage(id));
    if (!newer || newer.revision === revision) throw error;
    const clashes = rebase(draft, newer);
    if (!clashes.length) return save(draft);
    const text = `Meanwhile somebody changed ${clashes.join(" and ")}. Save again to replace that.`;
    throw new Error(text, { cause: error });
  }
}

function edit() {
  drafts.set(shown.id, draftOf(shown));
  drawEditor();
  section.querySelector("input").focus();
  section.scrollIntoView({ block: "nearest" });
}

function drawEditor() {
  const image = shown;
  const draft = drafts.get(image.id);
  const keep = (name) => (event) => (draft[name] = event.target.value);
  function close() {
    drafts.delete(image.id);
    if (shown?.id === image.id) drawTable();
  }
  async function act() {
    try {
      const [edited] = remember([await save(draft)]);
      if (shown?.id === image.id) shown = edited;
      close();
      poll();
    } catch (error) {
      draft.problem = error.message;
      if (shown?.id === image.id) return drawEditor();
      const back = link({ image: image.id }, { class: "button" }, "Go back to it");
      toast(`Your edit of ${fileName(image)} was not saved. ${error.message}`, back);
    }
  }
  const confirm = el("button", { class: "button primary" }, "Save");
  const label = { value: draft.label, maxlength: 512, oninput: keep("label"), "data-key": "label" };
  const metadata = {
    rows: 7,
    spellcheck: "false",
    placeholder: '{"sku": "A-17"}',
    oninput: keep("metadata"),
  };
  drawForm(
    { key: "edit", confirm, act, cancel: close, problem: draft.problem },
    el("label", { class: "field" }, "Label", el("input", label)),
    el("label", { class: "field" }, "Metadata, as JSON", el("textarea", metadata, draft.metadata)),
  );
}

function drawForgetting() {
  const image = shown;
  async function act() {
    await api({ method: "DELETE", path: `/images/${image.id}` });
    go({ ...without(image.id), image: state.image === image.id ? null : state.image }, { replace: true });
    toast(`Forgot ${fileName(image)}.`, image.folder && button("Undo", () => bringBack(image)));
    await poll();
  }
  const outcome = image.folder
    ? "It leaves every search and stays out of later indexing, until you bring it back under Manage. The file is not touched."
    : "It was uploaded, so Lookalike’s only copy of it is destroyed. This cannot be undone.";
  const confirm = el("button", { class: "button primary danger" }, "Forget");
  drawForm(
    { key: "forget", confirm, act, cancel: drawTable },
    el("h3", {}, "Forget this picture?"),
    el("p", {}, outcome),
  );
  confirm.nextElementSibling.focus();
}

// Escape would close the view. Typed text is kept even so, but the user should not have to wonder.
$("detail").addEventListener("keydown", (event) => {
  const draft = drafts.get(shown?.id);
  if (event.key !== "Escape" || !draft) return;
  if (!isEdited(draft)) return drafts.delete(shown.id);
  event.preventDefault();
  fill(section.querySelector(".error"), "Save or cancel your changes first.");
});

addEventListener(
  "beforeunload",
  (event) => canWrite() && [...drafts.values()].some(isEdited) && event.preventDefault(),
);
