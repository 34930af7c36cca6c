// The page's state, which lives in the URL's query string.

import { el } from "./dom.js";
import { emit } from "./events.js";

const isId = (text) => /^\d{1,15}$/.test(text);

const TEXT = { none: null, read: String, write: String };
const ID = { none: null, read: (text) => (isId(text) ? Number(text) : null), write: String };
const FLAG = { none: null, read: (text) => text === "true" || null, write: String };
const WORDS = { none: [], read: (text) => text.split(" "), write: (words) => words.join(" ") };
const IDS = {
  none: [],
  read: (text) => [...new Set(text.split(",").filter(isId).map(Number))],
  write: String,
};

const CROP = {
  none: null,
  read(text) {
    const [x, y, width, height] = text.split(",").map(Number);
    return [x, y, width, height].every(Number.isFinite) ? { x, y, width, height } : null;
  },
  write: ({ x, y, width, height }) => [x, y, width, height].map((part) => Number(part.toFixed(4))).join(),
};

const COLORS = {
  none: [],
  read: (text) =>
    [...text.matchAll(/([0-9a-f]{6})(?::(\d{1,3}))?/gi)].map(([, hex, weight]) => ({
      hex: `#${hex.toLowerCase()}`,
      weight: Number(weight) || 50,
    })),
  write: (colors) => colors.map(({ hex, weight }) => `${hex.slice(1)}:${weight}`).join(),
};

const FILTER = {
  none: {},
  read(text) {
    try {
      return text.startsWith("{") ? JSON.parse(text) : {};
    } catch {
      return {}; // a link that was cut short
    }
  },
  write: (filter) => (Object.keys(filter).length ? JSON.stringify(filter) : ""),
};

const FIELDS = Object.entries({
  view: TEXT,
  collection: TEXT,
  upload: TEXT, // names a file that only this tab holds
  like: IDS,
  unlike: IDS,
  crop: CROP,
  colors: COLORS,
  text: TEXT,
  method: TEXT,
  verified: FLAG,
  find: TEXT, // a part of a name or a keyword
  filter: FILTER,
  group_by: TEXT,
  groups: WORDS, // those open in Explore, the coarsest first
  groups_by: TEXT,
  level: TEXT, // of Duplicates
  against: TEXT,
  image: ID, // the one in the detail view
});

function read(search) {
  const given = new URLSearchParams(search);
  return Object.fromEntries(
    FIELDS.map(([name, field]) => [name, given.get(name) ? field.read(given.get(name)) : field.none]),
  );
}

export const HOME = read("");
export let state = read(location.search);

export const viewName = () => state.view ?? "search";
export const collectionName = () => state.collection ?? "default";

function href(changes) {
  const next = { ...state, ...changes };
  const pairs = FIELDS.map(([name, field]) => [name, next[name] == null ? "" : field.write(next[name])]);
  const search = new URLSearchParams(pairs.filter(([, text]) => text)).toString();
  return `/${search && "?"}${search.replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}

export function go(changes, { replace = false } = {}) {
  if (replace || href(changes) === href({})) history.replaceState(history.state, "", href(changes));
  else history.pushState({ from: href({}) }, "", href(changes));
  state = read(location.search);
  emit("navigate", { returning: false });
}

/** Undoes a step by Back where that leads to the same place, so that the history does not pile up. */
export function goBackTo(changes) {
  if (history.state?.from === href(changes)) history.back();
  else go(changes, { replace: true });
}

/** Makes a real link, which also opens in a new tab, of the changes that `changesNow` gives. */
export function linked(anchor, changesNow) {
  const refresh = () => (anchor.href = href(changesNow()));
  refresh();
  anchor.addEventListener("pointerenter", refresh);
  anchor.addEventListener("focus", refresh);
  anchor.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(changesNow());
  });
  return anchor;
}

export const link = (changes, attributes, ...children) =>
  linked(el("a", attributes, children), () => changes);

/** Draws the page for the first time, and again after each Back or Forward. */
export function startNavigating() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    state = read(location.search);
    emit("navigate", { returning: true });
  });
  emit("navigate", { returning: false });
}
