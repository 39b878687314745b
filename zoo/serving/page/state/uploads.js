// Files and pasted text on their way into the list, and those that were refused.
import { get, post, RequestError } from "../lib/api.js";
import { signal } from "../lib/signal.js";
import { load, save } from "../lib/storage.js";
import { sentence } from "../lib/words.js";
import { checkFile, checkText, freeName } from "./admission.js";
import { addDocument, lostNames } from "./documents.js";
import { connect, server } from "./server.js";

export const uploadsChanged = signal();
/** Each is `{file, controller}`. */
export const uploads = [];
/** Each is `{name, reason}`, with the `file` if another try might work. */
export const refusals = [
  ...lostNames.map((name) => ({ name, reason: "The browser had no room to keep it. Add it again." })),
  ...load("uploads", []).map((name) => ({ name, reason: "The page was left before it was read. Add it again." })),
];
save("uploads", []);

// One at a time, so that the list keeps their order and only one is in memory.
let queue = Promise.resolve();

export function addFiles(files) {
  for (const file of files) {
    dismiss(file.name);
    const upload = { file, controller: new AbortController() };
    queue = queue.then(() => read(upload));
    uploads.push(upload);
  }
  changed();
}

/** Resolves once every file so far is in the list, refused or cancelled. */
export const uploadsDone = () => queue;

export function cancelUpload(upload) {
  upload.controller.abort();
  finish(upload);
}

/** Gives whether it was added. */
export function addText(text, name = "Pasted text") {
  dismiss(name);
  try {
    admit(freeName(name, server.listing?.names ?? []), [{ text, title: "", page: null }], []);
    return true;
  } catch (error) {
    refusals.push({ name, reason: error.message });
    return false;
  } finally {
    changed();
  }
}

export function dismiss(name) {
  const others = refusals.filter((item) => item.name !== name);
  refusals.splice(0, Infinity, ...others);
  changed();
}

async function read(upload) {
  const { file, controller } = upload;
  try {
    if (!server.model) await connect();
    checkFile(file, limits());
    const pages = await post("extract", { name: file.name, content: await base64(file) }, controller.signal);
    const name = freeName(file.name, await servedNamesLike(file.name));
    if (controller.signal.aborted) return;
    const renaming = name === file.name ? [] : [`Renamed, since another document is called “${file.name}”.`];
    admit(name, pages, [...renaming, ...pages[0].warnings.map(sentence)]);
  } catch (error) {
    if (controller.signal.aborted) return;
    const reason = sentence(error.message.replace(`${file.name}: `, ""));
    refusals.push({ name: file.name, reason, file: error.mayPass ? file : null });
  }
  finish(upload);
}

function admit(name, pages, notes) {
  const named = pages.map(({ text, title, page }) => ({ name, text, title, page }));
  checkText(named, limits());
  addDocument(name, named, notes);
}

function limits() {
  if (!server.model) throw new RequestError(server.problem || "The server has not answered yet.", true);
  return server.model.limits;
}

async function servedNamesLike(name) {
  const { count, names } = server.listing ?? { count: 0, names: [] };
  return count === names.length ? names : (await get("documents", { search: name })).names;
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    // An empty file's address may have no comma.
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("The browser could not open it."));
    reader.readAsDataURL(file);
  });
}

function finish(upload) {
  uploads.splice(uploads.indexOf(upload), 1);
  changed();
}

function changed() {
  const names = uploads.map(({ file }) => file.name);
  save("uploads", names);
  uploadsChanged.send();
}
