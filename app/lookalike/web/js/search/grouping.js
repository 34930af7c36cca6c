// "One per label", or per value of a metadata key.

import { $, options } from "../core/dom.js";
import { on } from "../core/events.js";
import { metadataKeys } from "../core/images.js";
import { go, state } from "../core/state.js";
import { isSearch } from "./question.js";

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
