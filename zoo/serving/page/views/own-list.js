// The visitor's documents, the files that are being read, and beside them those that were refused.
import { announce, button, byId, element, reconcile } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { follow } from "../lib/signal.js";
import { count } from "../lib/words.js";
import { characters, documents, documentsChanged, removeDocument } from "../state/documents.js";
import { addFiles, cancelUpload, dismiss, refusals, uploads, uploadsChanged } from "../state/uploads.js";
import { openInViewer } from "./panes.js";

function draw() {
  const rows = [
    ...documents.map((item) => [item, () => documentRow(item)]),
    ...uploads.map((upload) => [upload, () => uploadRow(upload)]),
  ];
  reconcile(byId("own-list"), rows);
  const notes = refusals.map((item) => [item, () => refusalNote(item)]);
  const lastBefore = byId("refusals").lastElementChild;
  reconcile(byId("refusals"), notes);
  const last = byId("refusals").lastElementChild;
  if (last !== lastBefore) last?.scrollIntoView({ block: "nearest" });
}

function documentRow(item) {
  const { name, pages, notes } = item;
  const size = pages[0].page ? count(pages.length, "page") : count(characters(pages), "character");
  const open = () => openInViewer({ name, isOwn: true });
  return element(
    "li",
    button("open", open, icon("file"), element("span.name", name, " ", element("small", size))),
    closer(`Remove ${name}`, () => removeDocument(item)),
    notes.map((note) => element("p.note.caution", note)),
  );
}

function uploadRow(upload) {
  const { name } = upload.file;
  return element(
    "li",
    element("span.open", element("span.spinner"), element("span.name", name, " ", element("small", "Reading…"))),
    closer(`Cancel ${name}`, () => cancelUpload(upload)),
  );
}

function refusalNote({ name, reason, file }) {
  const retry = file && button("", keepingFocus(() => addFiles([file])), "Try again");
  return element(
    "div.note.bad",
    element("p", element("strong", name), " was not added. ", reason, " ", retry),
    closer(`Dismiss the note about ${name}`, () => dismiss(name)),
  );
}

function closer(label, action) {
  return button("quiet", keepingFocus(action), { "aria-label": label, title: label }, icon("cross"));
}

/** For an action that removes its own button. */
function keepingFocus(action) {
  return () => {
    action();
    byId("add-files").focus({ preventScroll: true });
  };
}

function announceChanges() {
  let before = [...documents];
  documentsChanged.listen(() => {
    for (const item of documents.filter((item) => !before.includes(item))) {
      announce(`Added ${item.name}. ${item.notes.join(" ")}`);
    }
    for (const item of before.filter((item) => !documents.includes(item))) announce(`Removed ${item.name}.`);
    before = [...documents];
  });
}

export function startOwnList() {
  follow(draw, documentsChanged, uploadsChanged);
  announceChanges();
}
