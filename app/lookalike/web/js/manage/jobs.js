// Follows the collection's indexing jobs, whoever started them, and shows in the header that one runs.

import { api } from "../core/api.js";
import { canWrite } from "../core/catalog.js";
import { $ } from "../core/dom.js";
import { emit, on } from "../core/events.js";
import { number, percent } from "../core/format.js";
import { collectionName, linked } from "../core/state.js";

const POLL_MS = 400;
const GROWN_MS = 2000; // counting a large collection again is dearer than asking after a job
const RETRY_MS = 3000;

/** The unfinished jobs and the latest finished one, the newest first. */
export let jobs = [];

export const isActive = ({ state }) => state === "queued" || state === "running";
export const isIndexing = () => jobs.some(isActive);

let followed = null;
let following = null;

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

function publish(latest) {
  const finished = latest.find((job) => !isActive(job));
  jobs = latest.filter((job) => isActive(job) || job === finished);
  const job = jobs.findLast(isActive);
  $("activity").hidden = !job;
  if (job)
    $("activity").textContent =
      `Indexing ${job.total ? percent(job.done / job.total) : job.done ? number(job.done) : ""}`;
  emit("jobs");
}

export async function followJobs() {
  const collection = (followed = collectionName());
  following?.abort();
  const { signal } = (following = new AbortController());
  const listed = await api({ path: "/jobs", query: { collection } }, signal).catch(() => ({ jobs: [] }));
  if (signal.aborted) return;
  publish(listed.jobs);

  let grownAt = 0;
  while (isIndexing()) {
    await pause(POLL_MS);
    try {
      publish(
        await Promise.all(
          jobs.map((job) => (isActive(job) ? api({ path: `/jobs/${job.id}` }, signal) : job)),
        ),
      );
    } catch (error) {
      if (signal.aborted) return;
      if (error.status && error.status < 500) return publish([]);
      await pause(RETRY_MS); // a job outlives a restart of the server
      continue;
    }
    if (!isIndexing() || Date.now() - grownAt > GROWN_MS) {
      grownAt = Date.now();
      emit("grown");
    }
  }
}

on("navigate", () => followed !== collectionName() && queueMicrotask(followJobs));
if (canWrite()) linked($("activity"), () => ({ view: "add", image: null }));
