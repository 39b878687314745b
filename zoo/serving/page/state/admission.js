// Decides whether something may join the list, so that no problem waits for the next question to show itself.
import { count, megabytes, number } from "../lib/words.js";
import { allPages, documents, findDocument } from "./documents.js";

// A request also holds the question and the conversation's state.
const RESERVED_BYTES = 1_000_000;

export function checkFile(file, limits) {
  if (!limits.suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
    throw new Error(`Its type must be one of ${limits.suffixes.join(", ")}.`);
  }
  if (file.size > limits.file_bytes) {
    throw new Error(`It is ${megabytes(file.size)}, and a file may be at most ${megabytes(limits.file_bytes)}.`);
  }
}

export function checkText(pages, limits) {
  const twin = documents.find((item) => haveSameText(item.pages, pages));
  if (twin) throw new Error(`The same text is already in the list, as “${twin.name}”.`);

  const together = [...allPages(), ...pages];
  const lines = together.reduce((total, page) => total + (page.text.match(/[^\r\n]+/g)?.length ?? 0), 0);
  const mostBytes = limits.request_bytes - RESERVED_BYTES;
  if (lines > limits.lines) throw tooMuch(count(limits.lines, "line"));
  if (together.length > limits.documents) throw tooMuch(`${number(limits.documents)} pages`);
  if (new Blob([JSON.stringify(together)]).size > mostBytes) throw tooMuch(`${megabytes(mostBytes)} of text`);
}

const tooMuch = (limit) => new Error(`Your documents may hold ${limit} in all, and this would pass that.`);

function haveSameText(pages, others) {
  return pages.length === others.length && pages.every((page, place) => page.text === others[place].text);
}

/** Evidence names its document, so a second `notes.md` becomes `notes (2).md`. */
export function freeName(name, servedNames) {
  const [, stem, suffix = ""] = name.match(/^(.*?)(\.\w+)?$/s);
  let free = name;
  for (let copy = 2; findDocument(free) || servedNames.includes(free); copy++) free = `${stem} (${copy})${suffix}`;
  return free;
}
