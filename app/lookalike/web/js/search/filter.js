// Reading and changing the filter, which the state holds just as the API takes it.

import { go, state } from "../core/state.js";

/** A field's conditions as {test: value}, with the API's shorthands spelt out. */
export function testsOn(field) {
  const tests = state.filter[field];
  if (tests === undefined) return {};
  if (Array.isArray(tests)) return { in: tests };
  return tests !== null && typeof tests === "object" ? tests : { eq: tests };
}

/** An undefined value takes the condition away. */
export function setCondition(field, test, value, how) {
  const tests = { ...testsOn(field), [test]: value };
  if (value === undefined) delete tests[test];
  const filter = { ...state.filter, [field]: tests };
  if (!Object.keys(tests).length) delete filter[field];
  go({ filter }, how);
}

export const chosenLabels = () => [testsOn("label").in ?? []].flat();

export function toggleLabel(label) {
  const held = chosenLabels();
  const labels = held.includes(label) ? held.filter((other) => other !== label) : [...held, label];
  setCondition("label", "in", labels.length ? labels : undefined);
}
