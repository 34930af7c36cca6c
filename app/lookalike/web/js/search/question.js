// What the state asks, as a request to the API.

import { state } from "../core/state.js";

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
