// What the viewer shows: `{turn, candidate}` for an answer's evidence, `{name, isOwn}` for a document, or null.
import { signal } from "../lib/signal.js";
import { answered, conversation, conversationChanged, lastAnswered } from "./conversation.js";
import { documentsChanged, findDocument } from "./documents.js";

export const selectionChanged = signal();
export let selection = null;

export function select(value) {
  selection = value;
  selectionChanged.send();
}

function selectAnswer(turn) {
  select(turn ? { turn, candidate: turn.answer } : null);
}

selectAnswer(lastAnswered());
answered.listen(selectAnswer);

conversationChanged.listen(() => {
  if (selection?.turn && !conversation.turns.includes(selection.turn)) select(null);
});

documentsChanged.listen(() => {
  if (selection?.isOwn && !findDocument(selection.name)) selectAnswer(lastAnswered());
});
