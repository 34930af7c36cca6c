// Calls to the API. A request is plain data, so that it can also be written as a curl command.

import { emit } from "./events.js";

export class ApiError extends Error {
  constructor(message, { status = 0, code }) {
    super(message);
    Object.assign(this, { status, code });
  }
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

/** `body` goes as JSON, or as form fields beside `file`. */
export async function api({ method = "GET", headers = {}, body, file, ...place }, signal) {
  const init = { method, headers, signal };
  if (file) {
    init.body = new FormData();
    for (const field of [...flat(body), ["image", file]]) init.body.append(...field);
  } else if (body) {
    init.body = JSON.stringify(body);
    init.headers = { ...headers, "Content-Type": "application/json" };
  }
  const reply = await fetch(urlOf(place), init).catch((error) => {
    if (signal?.aborted) throw error;
    const orFile = file ? `, and that ${file.name} can be read and is within the upload limit` : "";
    throw new ApiError(`The request got no reply. Check that Lookalike is still running${orFile}.`, {
      code: "unreachable",
    });
  });
  if (reply.ok) return reply.status === 204 ? null : reply.json();

  if (reply.status === 401) emit("locked");
  const problem = await reply.json().catch(() => ({})); // a proxy's refusal is not JSON
  const { status } = reply;
  throw new ApiError(problem.detail ?? `The server answered with status ${status}.`, {
    status,
    code: problem.code,
  });
}
