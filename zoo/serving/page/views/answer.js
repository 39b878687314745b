// One answer: its words, its evidence or its rule's checklist, its score and the other candidates.
import { button, byId, element } from "../lib/dom.js";
import { around } from "../lib/spans.js";
import { place } from "../lib/words.js";
import { selection } from "../state/selection.js";
import { checklist } from "./checklist.js";
import { openInViewer } from "./panes.js";
import { score } from "./score.js";

/** The candidate whose evidence each button shows. */
const candidates = new WeakMap();

export function answerCard(turn) {
  const { answer } = turn;
  // A follow-up question that has had its reply hands the checklist on to the next turn.
  const details = turn.isSuperseded ? [] : [grounds(turn), alternatives(turn), footer(turn)];
  const card = element(turn.isSuperseded ? "div.answer.brief" : "div.answer", headline(answer), details.flat());
  card.addEventListener("click", (event) => {
    const isSelectingText = !getSelection().isCollapsed;
    if (!event.target.closest("button, details") && !isSelectingText) openInViewer({ turn, candidate: answer });
  });
  return card;
}

// With `unknown`, the text is no guess: it says which of a rule's conditions would settle the question.
function headline({ text, answered, decision, unknown }) {
  if (unknown?.length) return element("h3.verdict.question", text);
  if (answered) return element(decision === "inquire" ? "h3.verdict.question" : "h3.verdict", text);
  const guess = text && element("p.guess", "Best guess: ", element("strong", text));
  return [element("h3.verdict.none", "No answer found"), guess];
}

export function spoken({ text, answered, decision, unknown, score }) {
  if (unknown?.length) return text;
  if (!answered) return `No answer found. ${text && `Best guess: ${text}`}`;
  return decision === "inquire" ? `${text} Reply yes, no or not sure.` : `Answer: ${text}. Score ${score.toFixed(2)}.`;
}

function grounds({ answer, notes }) {
  const quotes = () => answer.evidence.map((item) => quote(item, answer.text));
  return checklist(answer) ?? [...quotes(), ...notes.map((note) => element("p.hint", note))];
}

function quote(evidence, answerText) {
  const [before, found, after] = around(evidence.text, answerText);
  return element(
    "blockquote",
    element("p", before, found && element("strong", found), after),
    element("cite", place(evidence.document, evidence.page)),
  );
}

function alternatives(turn) {
  const items = (turn.answer.alternatives ?? []).map((candidate) => {
    const figure = element("small", element("span.unseen", "score "), candidate.score.toFixed(2));
    return element("li", shower("candidate", turn, candidate, element("span", candidate.text), " ", figure));
  });
  return items.length > 0 && element("div.alternatives", element("h4", "Other candidates"), element("ul", items));
}

function footer(turn) {
  const { answer } = turn;
  if (!answer.text) return null;
  const link = answer.evidence.length > 0 && shower("link", turn, answer, "Show evidence");
  return element("div.footer", score(answer), link);
}

function shower(classes, turn, candidate, ...label) {
  const node = button(`shower.${classes}`, () => openInViewer({ turn, candidate }), ...label);
  candidates.set(node, candidate);
  return node;
}

export function markSelected() {
  for (const node of byId("turns").querySelectorAll(".shower")) {
    node.ariaCurrent = String(candidates.get(node) === selection?.candidate);
  }
}
