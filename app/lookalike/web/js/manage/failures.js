// The files that could not be indexed, with the reasons.

import { api } from "../core/api.js";
import { catalog } from "../core/catalog.js";
import { $, button, el, fill } from "../core/dom.js";
import { on } from "../core/events.js";
import { count, fullPath } from "../core/format.js";
import { state } from "../core/state.js";

const PAGE = 100;

const section = $("failures");
let request = null;

export const failureList = (failures) =>
  el(
    "ul",
    { class: "failures" },
    failures.map((failure) =>
      el(
        "li",
        {},
        el("b", { title: fullPath(failure) }, failure.path),
        el("span", { class: "quiet" }, failure.reason),
      ),
    ),
  );

async function draw(earlier = []) {
  request?.abort();
  const { collection } = catalog;
  section.hidden = !collection?.failed;
  if (section.hidden || state.view !== "add") return;
  const { signal } = (request = new AbortController());
  try {
    const query = { collection: collection.name, limit: PAGE, offset: earlier.length };
    const page = await api({ path: "/failures", query }, signal);
    const failures = [...earlier, ...page.failures];
    fill(
      section,
      el("h2", {}, `${count(page.total, "file")} could not be indexed`),
      el("p", { class: "quiet" }, "Each is tried again when it changes."),
      failureList(failures),
      failures.length < page.total && button("Show more", () => draw(failures), { "data-key": "more" }),
    );
  } catch (error) {
    if (!signal.aborted) fill(section, el("p", { class: "error" }, error.message));
  }
}

on("navigate catalog", () => draw());
