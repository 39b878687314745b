// The visitor's own documents. Each is `{name, pages, notes}`, and its pages are as the API takes them.
import { signal } from "../lib/signal.js";
import { forget, load, save } from "../lib/storage.js";

// Text must leave the conversation some of the tab's storage, which is about five million characters.
const MOST_KEPT_CHARACTERS = 4_000_000;
const NOT_KEPT = "The browser has no room to keep it, so after a reload you would have to add it again.";

export const documentsChanged = signal();
export const documents = [];
/** The names of those that were in the list before a reload, and could not be kept. */
export const lostNames = [];

for (const name of load("documents", [])) {
  const kept = load(`document ${name}`, null);
  if (kept) documents.push(kept);
  else lostNames.push(name);
}
saveNames();

export const findDocument = (name) => documents.find((item) => item.name === name);

export const allPages = () => documents.flatMap((item) => item.pages);

export const characters = (pages) => pages.reduce((total, page) => total + page.text.length, 0);

export function addDocument(name, pages, notes) {
  const item = { name, pages, notes };
  const keptPages = documents.filter((other) => !other.notes.includes(NOT_KEPT)).flatMap((other) => other.pages);
  const hasRoom = characters([...keptPages, ...pages]) <= MOST_KEPT_CHARACTERS;
  if (!(hasRoom && save(`document ${name}`, item))) notes.push(NOT_KEPT);
  documents.push(item);
  saveNames();
  documentsChanged.send();
}

export function removeDocument(item) {
  documents.splice(documents.indexOf(item), 1);
  forget(`document ${item.name}`);
  saveNames();
  documentsChanged.send();
}

function saveNames() {
  const names = documents.map((item) => item.name);
  save("documents", names);
}
