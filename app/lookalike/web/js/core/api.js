// Calls to the API. A request is plain data, so that it can also be written as a curl command.

import { emit } from "./events.js";

/** `message` is for the user of the page, and `detail` is what the API said. */
export class ApiError extends Error {
  constructor(message, { status = 0, code, detail }) {
    super(message);
    Object.assign(this, { status, code, detail });
  }

  /** Whether the same request may succeed later. */
  get isRetryable() {
    return !this.status || [408, 429, 500, 502, 503, 504].includes(this.status);
  }
}

// The page's own messages, for errors whose remedy in the API is meant for programmers.
const MESSAGES = {
  busy: "The server has too much to do. Try again in a moment.",
  storage_unavailable: "The server cannot reach its database just now. Try again in a moment.",
  storage_full: "The server’s disk is full. Free some space there, and try again.",
  unauthorized: "You are signed out.",
};

function messageFor({ code, detail }, status) {
  if (code in MESSAGES) return MESSAGES[code];
  if (!detail)
    return status === 413 ? "That is larger than the server takes." : "The server could not answer.";
  if (code === "not_found" && /^There is no (image|collection)/.test(detail)) {
    return detail.startsWith("There is no image")
      ? "That picture is no longer in the collection."
      : "There is no such collection. It may have been renamed or deleted.";
  }
  const sentence = detail.replace(/^[\w.]+: /, ""); // the name of the API's option
  return sentence.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

/** In a form or a URL, a structured option is a JSON string. */
export const flat = (options) =>
  Object.entries(options)
    .filter(([, value]) => value != null)
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);

export function urlOf({ path, query = {} }) {
  const search = new URLSearchParams(flat(query)).toString();
  return `/api/v1${path}${search && "?"}${search}`;
}

/** Gives the response, or throws an `ApiError`. `body` goes as JSON, or as form fields beside `file`. */
export async function send(
  { method = "GET", headers = {}, body = null, file, field = "image", ...place },
  signal,
) {
  const init = { method, headers, signal };
  if (file) {
    init.body = new FormData();
    for (const part of flat(body ?? {})) init.body.append(...part);
    init.body.append(field, file, file.name ?? "picture.jpg"); // else a folder's path would go with the name
  } else if (body) {
    init.body = JSON.stringify(body);
    init.headers = { ...headers, "Content-Type": "application/json" };
  }
  const reply = await fetch(urlOf(place), init).catch((error) => {
    if (signal?.aborted) throw error;
    const orFile = file ? `, and that ${file.name} can be read and is not too large` : "";
    throw new ApiError(`Check that Lookalike is still running${orFile}.`, { code: "unreachable" });
  });
  if (reply.ok) return reply;

  const { status } = reply;
  if (status === 401) emit("locked");
  const problem = await reply.json().catch(() => ({})); // a proxy's refusal is not JSON
  throw new ApiError(messageFor(problem, status), { status, code: problem.code, detail: problem.detail });
}

/** As `send`, and gives the reply's JSON. */
export async function api(request, signal) {
  const reply = await send(request, signal);
  if (reply.status === 204) return null;
  return reply.json().catch((error) => {
    if (signal?.aborted) throw error;
    throw new ApiError("The server’s answer was cut short.", { code: "unreachable" });
  });
}
