// What the server has and allows: the session, the collections, and the current one's methods.

import { api } from "./api.js";
import { emit, on } from "./events.js";
import { collectionName, go, state } from "./state.js";

export const catalog = {
  session: { key_required: false, allowed_folders: [] },
  collections: [],
  collection: null,
  methods: [],
};

export const canWrite = () => document.documentElement.dataset.role === "write";

let readFor = null;
let reading = null;

async function readCatalog() {
  const name = (readFor = collectionName());
  reading?.abort();
  const { signal } = (reading = new AbortController());
  const [session, listed, methods] = await Promise.allSettled([
    api({ path: "/session" }, signal),
    api({ path: "/collections" }, signal),
    api({ path: "/methods", query: { collection: name } }, signal),
  ]);
  if (signal.aborted) return;
  // The view's own request fails in the same way and says why; the next step tries again.
  if (listed.status === "rejected") {
    readFor = null;
    return;
  }

  const { collections } = listed.value;
  Object.assign(catalog, {
    session: session.value ?? catalog.session,
    collections,
    collection: collections.find((collection) => collection.name === name) ?? null,
    methods: methods.value?.methods ?? [],
  });
  const filled = collections.find(({ images }) => images);
  if (!state.collection && !catalog.collection?.images && filled)
    go({ collection: filled.name }, { replace: true });
  else emit("catalog");
}

on("navigate", () => readFor !== collectionName() && queueMicrotask(readCatalog));
on("edited forgotten grown", readCatalog);
