// The controls above the results: grouping, and the request as a curl command.

import { flat, urlOf } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, el, options, toast } from "../core/dom.js";
import { on } from "../core/events.js";
import { metadataKeys } from "../core/images.js";
import { go, state } from "../core/state.js";
import { currentRequest, isSearch, isUnsaved, PAGE } from "./query.js";

const groupBy = $("group-by");

on("navigate shown", () => {
  const fields = new Set([
    "label",
    ...metadataKeys().map((key) => `metadata.${key}`),
    state.group_by ?? "label",
  ]);
  const choices = [...fields].map((field) => [field, `One per ${field.replace(/^metadata\./, "")}`]);
  options(groupBy, [["", "No grouping"], ...choices], state.group_by);
  groupBy.hidden = !isSearch();
});

groupBy.addEventListener("change", () => go({ group_by: groupBy.value || null }));

/** For a POSIX shell. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** curl reads `;` and `,` in a file's name as its own syntax unless the name is in double quotes. */
const filePart = (name) => `image=@"${name.replace(/["\\]/g, "\\$&")}"`;

function command({ path, query, body, file }, fileName) {
  const parts = [
    `curl ${quoted(location.origin + urlOf({ path, query: query && { ...query, limit: PAGE } }))}`,
  ];
  if (catalog.session.key_required) parts.push('-H "Authorization: Bearer $LOOKALIKE_API_KEY"');
  const fields = { ...body, limit: PAGE };
  if (file !== undefined) {
    parts.push(`-F ${quoted(filePart(fileName))}`);
    parts.push(...flat(fields).map((field) => `--form-string ${quoted(field.join("="))}`));
  } else if (body) {
    parts.push("-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(fields))}`);
  }
  return parts.join(" \\\n  ");
}

/** Downloads a picture that is no file yet, under a name that no earlier download has taken. */
function save(file) {
  const name = `query-${state.upload}${file.name.match(/\.\w+$/)?.[0] ?? ""}`;
  el("a", { href: URL.createObjectURL(file), download: name }).click();
  return name;
}

$("curl").addEventListener("click", async () => {
  const request = currentRequest();
  const { file } = request;
  const name = file && isUnsaved(file) ? save(file) : (file?.name ?? "picture.jpg");
  const where = isUnsaved(file)
    ? `The picture was saved among your downloads as ${name}, so run it there.`
    : `Run it in the folder that holds ${name}.`;
  try {
    await navigator.clipboard.writeText(command(request, name));
    toast(file ? `Copied. ${where}` : "Copied.");
  } catch {
    // Over plain HTTP, browsers lend the clipboard only to loopback.
    const box = $("command").querySelector("textarea");
    box.value = command(request, name);
    $("command-note").textContent = file ? where : "";
    $("command").showModal();
    box.select();
  }
});
