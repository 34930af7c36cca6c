// Signing in and out. The key is traded for a cookie, so that pictures load too, and is never kept.

import { api } from "./core/api.js";
import { $, toast } from "./core/dom.js";
import { on } from "./core/events.js";

const form = $("key-form");

export const isLocked = () => document.documentElement.dataset.role === "none";

export function askForKey() {
  document.documentElement.dataset.role = "none";
  $("detail").close();
  for (const view of document.querySelectorAll("main")) view.hidden = view.id !== "key-view";
  form.elements.key.focus();
}

on("locked", askForKey);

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
    () => location.reload(),
    (error) => toast(error.message),
  ),
);
