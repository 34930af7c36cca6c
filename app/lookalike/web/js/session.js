// Signing in and out. The key is traded for a cookie, so that pictures load too, and is never kept.

import { api } from "./core/api.js";
import { $, toast } from "./core/dom.js";
import { on } from "./core/events.js";

const root = document.documentElement;
const form = $("key-form");
const otherTabs = new BroadcastChannel("session");

export const isLocked = () => root.dataset.role === "none";

export function askForKey() {
  $("key-view").hidden = false;
  form.elements.key.focus();
}

/** Loads the page anew, which then asks for the key. Nothing of the session stays on show or in memory. */
function lock() {
  if (isLocked()) return;
  root.dataset.role = "none";
  root.hidden = true;
  location.reload();
}

on("locked", lock);
otherTabs.addEventListener("message", lock);

// Back can bring this very page out of the browser's cache, long after its session has ended.
addEventListener("pagehide", () => (root.hidden = !isLocked()));
addEventListener("pageshow", async ({ persisted }) => {
  if (!persisted || !root.hidden) return;
  await api({ path: "/session" }).then(
    () => (root.hidden = false),
    () => location.reload(),
  );
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // A header carries bytes, and the server compares them with the key's UTF-8.
  const key = String.fromCharCode(...new TextEncoder().encode(form.elements.key.value.trim()));
  try {
    await api({ method: "POST", path: "/session", headers: { Authorization: `Bearer ${key}` } });
    location.reload();
  } catch (error) {
    $("key-error").textContent = error.status === 401 ? "That is not this server’s key." : error.message;
    form.elements.key.select();
  }
});

$("sign-out").addEventListener("click", () =>
  api({ method: "DELETE", path: "/session" }).then(
    () => {
      otherTabs.postMessage("signed out");
      lock();
    },
    (error) => toast(`You are still signed in. ${error.message}`),
  ),
);
