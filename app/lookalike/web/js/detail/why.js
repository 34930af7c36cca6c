// Why a result matched: each method's `explain`, in words, bars and marks on the picture.

import { catalog } from "../core/catalog.js";
import { el, placed, table } from "../core/dom.js";
import { list, number, percent } from "../core/format.js";
import { isPart, outlines, preview } from "../core/images.js";
import { state } from "../core/state.js";
import { methodTitle } from "../search/methods.js";
import { subjectSize, subjectUrl, uncropped } from "../search/picture.js";
import { subjectId } from "../search/query.js";
import { VERDICTS } from "../search/tiles.js";

// The keys of an `explain` that are drawn as bars.
const ASPECTS = {
  color: "Colour",
  texture: "Texture",
  layout: "Layout",
  pattern: "Pattern",
  agreement: "Overlap agrees",
  cosine: "Content",
  text: "The words",
  like: "More like",
  unlike: "Less like",
};

// The paper's crop drops the top and the left eighth. Its regions share the crop's top left corner.
const PAPER_CROP = { x: 1 / 8, y: 1 / 8, width: 7 / 8, height: 7 / 8 };
const PAPER_REGIONS = [200, 100, 50];
const WHOLE = { x: 0, y: 0, width: 1, height: 1 };

const note = (...text) => el("p", { class: "quiet" }, text);

const bar = (name, share, text = percent(share), color = null) =>
  el(
    "div",
    {
      class: color ? "bar of-wanted" : "bar",
      style: { "--share": percent(Math.min(Math.max(share, 0), 1)), "--color": color ?? "var(--accent)" },
    },
    el("span", {}, name),
    el("i", {}, el("i")),
    el("span", {}, text),
  );

const aspectBars = (explain) =>
  Object.entries(explain)
    .filter(([aspect]) => aspect in ASPECTS)
    .map(([aspect, share]) => bar(ASPECTS[aspect], share));

const region = (box, kind, name) =>
  el("div", { class: `region ${kind}`, style: placed(box) }, name && el("span", {}, name));

const paperRegions = (named) => [
  region(PAPER_CROP, "shading"),
  PAPER_REGIONS.map((side) => {
    const length = (PAPER_CROP.width * side) / PAPER_REGIONS[0];
    const name = side === PAPER_REGIONS[0] ? "Crop, 200 × 200" : `${side} × ${side}`;
    return region({ ...PAPER_CROP, width: length, height: length }, `side-${side}`, named && name);
  }),
];

/** For any method whose `explain` gives a likeness for each aspect. */
function aspects({ explain }) {
  const strongest = ASPECTS[explain.rests_on]?.toLowerCase();
  return { account: [aspectBars(explain), strongest && note(`They come closest in ${strongest}.`)] };
}

function colors({ explain }) {
  if (!explain.colors) return { account: note("The two pictures’ colours were compared as a whole.") };
  const row = ({ hex, wanted, found }) =>
    bar(hex, found / wanted, `${percent(found)} of ${percent(wanted)}`, hex);
  return {
    account: [explain.colors.map(row), note("How much it has, of what was asked for.")],
  };
}

/** How the query is turned against a result, from the first edge of the region that they share. */
function turn(result) {
  const direction = ([[x0, y0], [x1, y1]], { width, height }, flip = 1) =>
    (Math.atan2((y0 - y1) * height, flip * (x1 - x0) * width) * 180) / Math.PI;
  const anticlockwise =
    direction(uncropped(result.query_region), subjectSize()) -
    direction(result.region, result, result.explain.mirrored ? -1 : 1);
  const angle = Math.round(((anticlockwise + 540) % 360) - 180);
  if (Math.abs(angle) >= 178) return "upside down";
  return Math.abs(angle) >= 2 && `turned ${Math.abs(angle)}° to the ${angle > 0 ? "left" : "right"}`;
}

function verified(result) {
  const { match, region, query_region, explain } = result;
  const [inThis, inYours] = [isPart(region), isPart(query_region)];
  const edits = [explain.mirrored && "mirrored", match === "copy" && subjectSize() && turn(result)].filter(
    Boolean,
  );
  const sentences = [
    match === "copy" && inThis && inYours && "The two overlap in the outlined parts.",
    match === "copy" && inThis && !inYours && "Yours is a crop of this one, cut from the outlined part.",
    match === "copy" && !inThis && inYours && "This one is a crop of yours: the part outlined there.",
    match === "object" &&
      `The same details were found in both${inThis || inYours ? ", within the outline" : ""}.`,
    edits.length > 0 && `Yours is ${list(edits)}.`,
  ];
  return {
    account: [
      explain.agreement != null && bar(ASPECTS.agreement, explain.agreement),
      note(sentences.filter(Boolean).join(" ")),
    ],
    overlay: inThis && outlines([region], result),
    outlined: inYours && uncropped(query_region),
  };
}

function noCopy({ explain, is_copy }) {
  if (is_copy === null)
    return { account: note("It could not be checked, so it may or may not be a copy.") };
  const reason = explain.compared
    ? "Not a copy: laid over each other, they do not agree enough."
    : "Not found to be a copy. Only the likeliest few are compared closely, and it was not among them.";
  return { account: [aspectBars(explain), note(reason)] };
}

function twoPhase({ explain }, overview) {
  const phase = (title, text, rows) => el("li", {}, el("b", {}, title), note(text), table(rows));
  const order = explain.cluster_rank === 0 ? "the nearest" : `number ${explain.cluster_rank + 1} by nearness`;
  return {
    account: el(
      "ol",
      { class: "phases" },
      phase(
        "Phase one: colour histogram",
        `The crop’s histogram made it one of ${number(explain.candidates)} candidates.`,
        [["Distance", explain.histogram_distance.toFixed(3)]],
      ),
      phase("Phase two: clusters", "Colour moments and texture of the three regions order the candidates.", [
        ["Cluster", `${explain.cluster + 1} of ${overview.clusters}, ${order}`],
        ["Distance", explain.feature_distance.toFixed(3)],
      ]),
    ),
    overlay: paperRegions(true),
    onQuery: paperRegions(false),
  };
}

const EXPLAINERS = { colors, copy: noCopy, "two-phase": twoPhase };

function queryPicture(marks, outlined) {
  const crop = el(
    "div",
    { class: state.crop ? "region shading" : "region", style: placed(state.crop ?? WHOLE) },
    marks,
  );
  const outline = outlined && outlines([outlined], { width: 1, height: 1 });
  if (outline) outline.setAttribute("preserveAspectRatio", "none");
  return el(
    "div",
    { class: "asked" },
    el("img", { src: subjectUrl(), alt: "The picture searched by" }),
    crop,
    outline,
  );
}

/** The other examples, which the numbers are measured against too. */
function otherExamples() {
  const row = (title, ids) =>
    ids.length > 0 &&
    el(
      "div",
      { class: "row examples-used" },
      note(title),
      ids.map((id) => el("span", { class: "example" }, preview(id, 0, { alt: `Picture ${id}` }))),
    );
  const liked = state.like.filter((id) => id !== subjectId());
  const rows = [row("And like", liked), row("Less like", state.unlike)].filter(Boolean);
  return rows.length > 0 && [rows, note("The figures are for all of these examples together.")];
}

function verdict({ match, similarity }, reply) {
  if (match in VERDICTS) return el("p", { class: "verdict good" }, VERDICTS[match]);
  const method = reply.explain?.lookalikes ?? reply.method;
  const near = catalog.methods.find(({ name }) => name === method)?.near ?? 0.5;
  return el("p", { class: "verdict" }, similarity >= near ? "Looks similar" : "Not much alike");
}

/** The `account` for the side sheet and the `overlay` for the picture. */
export function why(result, position, reply) {
  const explainer = result.match in VERDICTS ? verified : (EXPLAINERS[reply.method] ?? aspects);
  const { account, overlay, onQuery, outlined } = explainer(result, reply.explain);
  const summary = el(
    "div",
    {},
    verdict(result, reply),
    note(el("b", { class: "score" }, percent(result.similarity)), " alike"),
    note(`Number ${position + 1} for “${methodTitle(reply.method)}”`),
  );
  return {
    account: [
      el("h3", {}, "Why it matched"),
      el("div", { class: "row apart" }, summary, subjectUrl() && queryPicture(onQuery, outlined)),
      otherExamples(),
      account,
    ],
    overlay,
  };
}
