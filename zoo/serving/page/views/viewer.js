// Shows an answer's evidence in its documents, or one document by itself.
import { get } from "../lib/api.js";
import { button, byId, element } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { follow } from "../lib/signal.js";
import { spanOf } from "../lib/spans.js";
import { place } from "../lib/words.js";
import { findDocument } from "../state/documents.js";
import { selection, selectionChanged } from "../state/selection.js";
import { markedText } from "./marked-text.js";
import { pager } from "./pager.js";

async function draw() {
  const shown = selection;
  byId("viewer-heading").textContent = shown?.name ? "Document" : "Evidence";
  byId("viewer-subject").replaceChildren(...subject(shown));
  byId("sheets").replaceChildren(...(shown ? [element("p.hint.late", "Loading…")] : []));
  if (!shown) return;
  const sheets = await Promise.all(shown.turn ? evidenceSheets(shown) : [documentSheet(shown)]);
  if (shown !== selection) return;
  byId("sheets").replaceChildren(...sheets);
  scrollToMark();
}

function subject(shown) {
  if (!shown) return ["An answer's evidence is marked here, in its document."];
  if (!shown.turn) return [];
  const { turn, candidate } = shown;
  const none = candidate.evidence.length ? "" : " No evidence was cited.";
  return [`${turn.question} `, element("strong", candidate.text), none];
}

function evidenceSheets({ turn, candidate }) {
  const byPage = Map.groupBy(candidate.evidence, (item) => place(item.document, item.page));
  return [...byPage].map(async ([heading, evidence]) => {
    const { document: name, page } = evidence[0];
    try {
      const { text } = await pageOf(name, page, turn.citedOwn.includes(name));
      const spans = evidence.map((item) => spanOf(text, item));
      if (spans.includes(null)) throw new Error("This document has changed since the answer.");
      return sheet(heading, markedText(text, spans, candidate.text));
    } catch (error) {
      // The answer holds its own quotes, so there is still something to read.
      const quotes = evidence.map(({ text }) => markedText(text, [[0, text.length]], candidate.text));
      return sheet(heading, failure(error), ...quotes);
    }
  });
}

async function documentSheet({ name, isOwn }) {
  try {
    const { text, last_page } = await pageOf(name, null, isOwn);
    const body = element("div", markedText(text));
    const turnTo = async (page, isStillWanted) => {
      const content = await pageOf(name, page, isOwn).then((found) => markedText(found.text), failure);
      if (isStillWanted()) body.replaceChildren(content);
    };
    return sheet(name, last_page > 1 && pager(last_page, turnTo), body);
  } catch (error) {
    return sheet(name, failure(error));
  }
}

async function pageOf(name, page, isOwn) {
  if (!isOwn) return get("document", page ? { name, page } : { name });
  const pages = findDocument(name)?.pages;
  const found = page ? pages?.find((item) => item.page === page) : pages?.[0];
  if (!found) throw new Error("This document is no longer in your list.");
  return { ...found, last_page: pages.at(-1).page };
}

function sheet(heading, ...body) {
  return element("article.sheet", element("h3", icon("file"), element("span", heading)), body);
}

function failure(error) {
  return element("p.note.caution", error.message, " ", error.mayPass && button("", draw, "Try again"));
}

function scrollToMark() {
  const pane = byId("viewer");
  const top = pane.querySelector("mark")?.offsetTop ?? 0;
  pane.scrollTop = top > pane.clientHeight * 0.6 ? top - pane.clientHeight / 3 : 0;
}

export function startViewer() {
  follow(draw, selectionChanged);
}
