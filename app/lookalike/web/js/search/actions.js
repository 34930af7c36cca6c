// The steps that change a search. Each leaves a question that some method can answer.

import { toast } from "../core/dom.js";
import { go, state } from "../core/state.js";
import { keepUpload, subjectId } from "./question.js";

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
