// Why a result matched: each method's `explain`, in words, bars and marks on the picture.

import { el, placed } from "../core/dom.js";
import { number, percent } from "../core/format.js";
import { state } from "../core/state.js";
import { subjectUrl } from "../search/picture.js";
import { table } from "./facts.js";

// The keys of an `explain` that are drawn as bars.
const ASPECTS = {
  color: "Colour",
  texture: "Texture",
  layout: "Layout",
  pattern: "Pattern",
  agreement: "Agreement",
  cosine: "Cosine",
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
    el("i"),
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

function fusion({ explain }) {
  const strongest = ASPECTS[explain.rests_on]?.toLowerCase();
  return { account: [aspectBars(explain), strongest && note(`They are most alike in ${strongest}.`)] };
}

function colors({ explain }) {
  if (!explain.colors) return { account: note("The two pictures’ colours were compared as a whole.") };
  const row = ({ hex, wanted, found }) =>
    bar(hex, found / wanted, `${percent(found)} of ${percent(wanted)}`, hex);
  return {
    account: [explain.colors.map(row), note("How much it has, of what was asked for.")],
  };
}

function copy({ explain, is_copy }) {
  const verdict = (kind, text) => el("p", { class: `verdict ${kind}` }, text);
  if (is_copy === null)
    return { account: [verdict("", "No verdict"), note("This image’s pixels could not be read.")] };
  if (!is_copy) {
    const reason = explain.compared
      ? "Laid over each other, they do not agree enough."
      : "It looks similar, but was not among the few that are compared pixel by pixel.";
    return { account: [verdict("", "Not found to be a copy"), aspectBars(explain), note(reason)] };
  }
  const isPart = explain.region && explain.region.width * explain.region.height < 0.95;
  const edits = [
    isPart && "cut from the marked part",
    explain.mirrored && "mirrored",
    explain.rotation && `turned by ${explain.rotation}°`,
  ];
  const how = new Intl.ListFormat("en-GB").format(edits.filter(Boolean));
  return {
    account: [verdict("good", "The same picture"), aspectBars(explain), how && note(`Yours is ${how}.`)],
    overlay: isPart && region(explain.region, "shading outlined", "Your picture"),
  };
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

const EXPLAINERS = { fusion, colors, copy, "two-phase": twoPhase };

function queryPicture(marks) {
  const crop = el(
    "div",
    { class: state.crop ? "region shading" : "region", style: placed(state.crop ?? WHOLE) },
    marks,
  );
  return el(
    "div",
    { class: "asked" },
    el("img", { src: subjectUrl(), alt: "The picture searched by" }),
    crop,
  );
}

/** The `account` for the side sheet and the `overlay` for the picture. */
export function why(result, position, reply) {
  const explainer = EXPLAINERS[reply.method] ?? (({ explain }) => ({ account: aspectBars(explain) }));
  const { account, overlay, onQuery } = explainer(result, reply.explain);
  const score = el(
    "div",
    {},
    el("b", { class: "score" }, percent(result.score)),
    note(`Number ${position + 1} by ${reply.method}`),
  );
  return {
    account: [
      el("h3", {}, "Why it matched"),
      el("div", { class: "row apart" }, score, subjectUrl() && queryPicture(onQuery)),
      account,
    ],
    overlay,
  };
}
