// What the server has, kept up to date: the session, the collections, and the current one's methods and jobs.

import { api } from "./api.js";
import { emit, on, paced } from "./events.js";
import { collectionName, go, state } from "./state.js";

const BUSY_POLL_MS = 700;
const IDLE_POLL_MS = 2000;
const TIMEOUT_MS = 15000;

export const catalog = {
  session: { key_required: false, allowed_folders: [], suffixes: [] },
  collections: [],
  collection: null,
  methods: [],
  jobs: [], // those that add pictures: the unfinished ones, and the latest finished one of each kind
  isReachable: true,
};

export const canWrite = () => document.documentElement.dataset.role === "write";
export const isActive = (job) => job.state === "queued" || job.state === "running";
export const isIndexing = () => catalog.jobs.some(isActive);

let followed = null; // the collection's name
let version; // of the collection; undefined until the first poll has ended
let polling = null;
let nextPoll = null;

const firstPoll = { done: null, resolve: () => {} };

/** A list that is read after this resolves cannot miss a change. */
export const whenFollowing = () => firstPoll.done;

/** Asks now whether anything has changed, and goes on asking while the tab is in sight. */
export async function poll() {
  clearTimeout(nextPoll);
  polling?.abort();
  const request = (polling = new AbortController());
  const signal = AbortSignal.any([request.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const reply = await api({ path: "/changes", query: { collection: followed } }, signal).catch((error) => ({
    version: null,
    jobs: error.status === 404 ? [] : catalog.jobs,
    isUnanswered: error.isRetryable ?? true,
  }));
  if (request.signal.aborted) return;

  const hasChanged = version !== undefined && !reply.isUnanswered && reply.version !== version;
  version = reply.isUnanswered ? "unknown" : reply.version;
  Object.assign(catalog, {
    jobs: reply.jobs.filter(({ kind }) => kind !== "duplicates"),
    isReachable: !reply.isUnanswered,
  });
  firstPoll.resolve();
  emit("jobs");
  if (hasChanged) emit("changed");
  if (!document.hidden) nextPoll = setTimeout(poll, isIndexing() ? BUSY_POLL_MS : IDLE_POLL_MS);
}

async function readCatalog() {
  await whenFollowing();
  const name = collectionName();
  const [session, listed, methods] = await Promise.allSettled([
    api({ path: "/session" }),
    api({ path: "/collections" }),
    api({ path: "/methods", query: { collection: name } }),
  ]);
  if (name !== collectionName()) return;
  if (listed.status === "rejected") {
    version = "unknown"; // so the next poll that is answered reads it again
    return;
  }

  const { collections } = listed.value;
  Object.assign(catalog, {
    session: session.value ?? catalog.session,
    collections,
    collection: collections.find((collection) => collection.name === name) ?? null,
    methods: methods.value?.methods ?? [],
  });
  const isUnused = !catalog.collection?.images && !catalog.collection?.folders.length;
  const other = collections.find(({ images }) => images) ?? collections.find((one) => one.name !== name);
  if (!state.collection && isUnused && other) go({ collection: other.name }, { replace: true });
  else emit("catalog");
}

on("navigate", () => {
  if (followed === collectionName()) return;
  [followed, version, catalog.jobs] = [collectionName(), undefined, []];
  firstPoll.resolve();
  firstPoll.done = new Promise((resolve) => (firstPoll.resolve = resolve));
  poll();
  readCatalog();
});
on("changed", paced(readCatalog));
document.addEventListener("visibilitychange", () => followed && !document.hidden && poll());
