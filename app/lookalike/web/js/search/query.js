// The current search as a request to the API, and the steps that change it.

import { toast } from "../core/dom.js";
import { go, state } from "../core/state.js";

// Files stay in this tab's memory, so that Back finds them again. The server stores none.
const uploads = new Map();

export function keepUpload(file) {
  const name = Math.random().toString(36).slice(2, 8);
  uploads.set(name, file);
  return name;
}

export const uploadedFile = () => uploads.get(state.upload) ?? null;
export const hasPicture = () => Boolean(state.upload || state.like.length);
export const isSearch = () => hasPicture() || Boolean(state.colors.length || state.text);

/** The indexed image that stands as the query's picture, if no file does. */
export const subjectId = () => (state.upload ? null : (state.like[0] ?? null));

const isGiven = (value) => value != null && (typeof value !== "object" || Object.keys(value).length > 0);
export const given = (options) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => isGiven(value)));

/** A search, or with nothing to search by, the listing. */
export function currentRequest() {
  const { collection, method, like, unlike, crop, colors, text, filter, group_by } = state;
  if (!isSearch()) return { path: "/images", query: given({ collection, filter }) };
  const body = given({ collection, method, like, unlike, crop, colors, text, filter, group_by });
  return state.upload
    ? { method: "POST", path: "/search/upload", body, file: uploadedFile() }
    : { method: "POST", path: "/search", body };
}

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
};

export const byImage = (id) => ({ ...NOTHING_ASKED, like: [id] });

export const searchByFile = (file) => go({ ...NOTHING_ASKED, upload: keepUpload(file) });
export const searchByColors = (colors) => go({ ...NOTHING_ASKED, colors, method: null });

// No method takes both words and colours.
export const setText = (text) => go(text ? { text, colors: [], method: null } : { text: null });
export const setColors = (colors, how) => go({ colors, text: null, method: null }, how);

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

/** `copy` traces a single picture. */
export const takesExamples = (method) => method !== "copy";
