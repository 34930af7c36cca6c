// Files dropped or pasted anywhere: added in the view for adding, and searched by in any other.

import { canWrite } from "./core/catalog.js";
import { $, button, toast } from "./core/dom.js";
import { go, state } from "./core/state.js";
import { addDropped, addFiles } from "./manage/uploads.js";
import { searchByFile } from "./search/query.js";
import { isLocked } from "./session.js";

const veil = $("drop-veil");
let depth = 0; // every element that a drag crosses fires its own enter and leave

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

function take(files, how) {
  if (isLocked()) return;
  if (state.view === "add") addFiles(files);
  else searchByFile(files[0], how);
}

function takeFolders(entries) {
  if (!canWrite()) return toast("That is a folder. Drop one picture to search by it.");
  if (state.view === "add") return addDropped(entries);
  const add = button("Add its pictures", () => {
    go({ view: "add", image: null });
    addDropped(entries);
  });
  toast("That is a folder, and a search takes one picture.", add);
}

function track(change) {
  depth = Math.max(0, depth + change);
  veil.textContent = state.view === "add" ? "Drop to add" : "Drop to search";
  veil.hidden = depth === 0 || isLocked();
}

addEventListener("dragenter", (event) => carriesFiles(event) && track(1));
addEventListener("dragleave", (event) => carriesFiles(event) && track(-1));
addEventListener("dragover", (event) => event.preventDefault());

addEventListener("drop", (event) => {
  track(-depth);
  if (!carriesFiles(event) && event.target.matches?.("input, textarea")) return;
  event.preventDefault();
  const { files, items } = event.dataTransfer;
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (entries.some((entry) => entry.isDirectory)) takeFolders(entries);
  else if (files.length) take([...files]);
  else toast("That holds no picture file. Copy the picture itself and paste it here.");
});

addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  const isTyping = event.target.matches?.("input:not([type=file]), textarea") && types.includes("text/plain");
  if (!files.length || isTyping) return;
  event.preventDefault();
  take([...files], { isUnsaved: true });
});
