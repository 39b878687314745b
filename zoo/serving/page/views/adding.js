// The ways to add a document: pick files, drop them anywhere, or paste text.
import { byId } from "../lib/dom.js";
import { follow } from "../lib/signal.js";
import { keepTyping } from "../lib/storage.js";
import { count, megabytes } from "../lib/words.js";
import { server, serverChanged } from "../state/server.js";
import { addFiles, addText } from "../state/uploads.js";
import { showPane } from "./panes.js";

const setPasted = keepTyping(byId("pasted"));

/** Moves any pasted text into the list. Gives false if it was refused, and then leaves it in the box. */
export function addPasted() {
  const text = byId("pasted").value;
  if (text.trim() && !addText(text)) return false;
  setPasted("");
  return true;
}

function drawLimits() {
  if (!server.model) return;
  const { file_bytes, lines } = server.model.limits;
  byId("file-limit").textContent =
    `PDF, Word, EPUB, HTML, Markdown or text: up to ${megabytes(file_bytes)} each, and ${count(lines, "line")} in all.`;
  byId("files").accept = server.model.limits.suffixes.join(",");
}

function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const highlight = (isOn) => document.body.classList.toggle("dropping", isOn);
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  document.addEventListener("dragleave", () => highlight(false));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    // The browser would leave the page to show the file.
    event.preventDefault();
    highlight(false);
    showPane("documents");
    addFiles([...event.dataTransfer.files]);
  });
}

export function startAdding() {
  const picker = byId("files");
  byId("add-files").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    addFiles([...picker.files]);
    // Otherwise picking the same file again would do nothing.
    picker.value = "";
  });
  byId("paste").addEventListener("submit", (event) => {
    event.preventDefault();
    addPasted();
    byId("pasted").focus();
  });
  acceptDrops();
  follow(drawLimits, serverChanged);
}
