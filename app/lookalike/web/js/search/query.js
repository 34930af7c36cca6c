// The current search as a request to the API, and the steps that change it.

import { toast } from "../core/dom.js";
import { go, state } from "../core/state.js";

// Files stay in this tab's memory, so that Back finds them again. The server stores none.
const uploads = new Map();

const unsaved = new WeakSet();

function keepUpload(file) {
  const name = Math.random().toString(36).slice(2, 8);
  uploads.set(name, file);
  return name;
}

/** Whether the file was pasted or just taken, and so lies on no disk. */
export const isUnsaved = (file) => unsaved.has(file);

export const uploadedFile = () => uploads.get(state.upload) ?? null;
export const hasPicture = () => Boolean(state.upload || state.like.length);
export const isSearch = () => hasPicture() || Boolean(state.colors.length || state.text);

/** The indexed image that stands as the query's picture, if no file does. */
export const subjectId = () => (state.upload ? null : (state.like[0] ?? null));

const isGiven = (value) => value != null && (typeof value !== "object" || Object.keys(value).length > 0);
export const given = (options) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => isGiven(value)));

/** The filter as the API takes it, with the box that finds by name and keyword. */
export function currentFilter() {
  const contains = state.find;
  if (!contains) return state.filter;
  const found = [{ name: { contains } }, { keywords: { contains } }];
  const { any, ...rest } = state.filter;
  return { ...rest, any: any ? found.map((one) => ({ ...one, any })) : found };
}

/** A search, or with nothing to search by, the listing. */
export function currentRequest() {
  const { collection, method, like, unlike, crop, colors, text, group_by, verified } = state;
  const filter = currentFilter();
  if (!isSearch()) return { path: "/images", query: given({ collection, filter, merge_twins: true }) };
  const body = given({ collection, method, like, unlike, crop, colors, text, filter, group_by, verified });
  return state.upload
    ? { method: "POST", path: "/search/upload", body, file: uploadedFile() }
    : { method: "POST", path: "/search", body };
}

export const PAGE = 48;
const MAX_EXAMPLES = 100;

/** Filters, grouping and the method carry over to the next search; what was asked does not. */
export const NOTHING_ASKED = {
  view: null,
  image: null,
  upload: null,
  like: [],
  unlike: [],
  crop: null,
  colors: [],
  text: null,
  find: null,
  groups: [],
};

export const byImage = (id) => ({ ...NOTHING_ASKED, like: [id] });

export function searchByFile(file, how = {}) {
  if (how.isUnsaved) unsaved.add(file);
  go({ ...NOTHING_ASKED, upload: keepUpload(file) });
}

// No method takes both words and colours, and none can verify a match by either.
const ANY_METHOD = { method: null, verified: null };

export const searchByColors = (colors) => go({ ...NOTHING_ASKED, ...ANY_METHOD, colors });

/** Other words are another search, to which the old thumbs down do not apply. */
export const setText = (text) =>
  go({ unlike: [], ...(text ? { ...ANY_METHOD, text, colors: [] } : { text: null }) });

export function setColors(colors, how) {
  const goesOn = !state.text && (colors.length > 0 || hasPicture());
  go({ ...ANY_METHOD, colors, text: null, unlike: goesOn ? state.unlike : [] }, how);
}

/** `side` is "like" or "unlike". */
export function mark(side, id) {
  if (state[side].length >= MAX_EXAMPLES)
    return toast(`A search takes at most ${MAX_EXAMPLES} such examples.`);
  const rest = without(id);
  go({ ...rest, [side]: [...rest[side], id], image: null });
}

/** The changes that take an image out of the examples. */
export function without(id) {
  const others = (ids) => ids.filter((other) => other !== id);
  const like = others(state.like);
  const asksSomething = state.upload || like.length || state.colors.length || state.text;
  return {
    like,
    unlike: asksSomething ? others(state.unlike) : [],
    crop: id === subjectId() ? null : state.crop,
  };
}

/** `copy` and `object` look for one picture. */
export const takesExamples = (method) => method !== "copy" && method !== "object";
