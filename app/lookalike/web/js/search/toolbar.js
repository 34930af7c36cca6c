// The controls above the results: grouping, and the request as a curl command.

import { flat, urlOf } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, options, toast } from "../core/dom.js";
import { on } from "../core/events.js";
import { metadataKeys } from "../core/images.js";
import { go, state } from "../core/state.js";
import { currentRequest, isSearch } from "./query.js";

const select = $("group-by");

on("navigate shown", () => {
  const fields = new Set([
    "label",
    ...metadataKeys().map((key) => `metadata.${key}`),
    state.group_by ?? "label",
  ]);
  const choices = [...fields].map((field) => [field, `One per ${field.replace(/^metadata\./, "")}`]);
  options(select, [["", "No grouping"], ...choices], state.group_by);
  select.hidden = !isSearch();
});

select.addEventListener("change", () => go({ group_by: select.value || null }));

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** curl reads `;` and `,` in a file's name as its own syntax unless the name is in double quotes. */
const filePart = (name) => `image=@"${name.replace(/["\\]/g, "\\$&")}"`;

function command({ body, file, ...place }) {
  const parts = [`curl ${quoted(location.origin + urlOf(place))}`];
  if (catalog.session.key_required) parts.push('-H "Authorization: Bearer $LOOKALIKE_API_KEY"');
  if (file !== undefined) {
    parts.push(`-F ${quoted(filePart(file?.name ?? "picture.jpg"))}`);
    parts.push(...flat(body).map((field) => `--form-string ${quoted(field.join("="))}`));
  } else if (body) {
    parts.push("-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(body))}`);
  }
  return parts.join(" \\\n  ");
}

$("curl").addEventListener("click", async () => {
  const request = currentRequest();
  try {
    await navigator.clipboard.writeText(command(request));
    toast(request.file ? `Copied. Run it in the folder that holds ${request.file.name}.` : "Copied.");
  } catch {
    // Over plain HTTP, browsers lend the clipboard only to loopback.
    const box = $("command").querySelector("textarea");
    box.value = command(request);
    $("command").showModal();
    box.select();
  }
});
