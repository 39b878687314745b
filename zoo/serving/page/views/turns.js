// The conversation: each message, and under it the wait, the failure or the answer.
import { announce, button, byId, element, reconcile } from "../lib/dom.js";
import { follow } from "../lib/signal.js";
import { answered, cancel, conversation, conversationChanged, send } from "../state/conversation.js";
import { selectionChanged } from "../state/selection.js";
import { answerCard, markSelected, spoken } from "./answer.js";
import { returnToInput } from "./composer.js";

const PATIENCE_MS = 15_000;
const MARGIN_PX = 12;

function draw() {
  const entries = conversation.turns.map((turn) => {
    const canRetry = turn === conversation.turns.at(-1) && turn.status !== "answered";
    const key = [turn.id, turn.status, turn.isSuperseded, canRetry].join();
    return [key, () => element("li.turn", said(turn.message), outcome(turn, canRetry))];
  });
  reconcile(byId("turns"), entries);
  markSelected();
  // The reply buttons take room from the pane, so this waits until every view has drawn.
  queueMicrotask(scrollToLatest);
}

const said = (message) => element("p.said", element("span.unseen", "You: "), message);

function outcome(turn, canRetry) {
  if (turn.status === "answered") return answerCard(turn);
  if (turn.status === "pending") return pending();
  const retry = canRetry && action("Try again", () => send(turn));
  if (turn.status === "cancelled") return element("div.outcome.cancelled", element("p", "Cancelled."), retry);
  return element("div.outcome.failed.note.bad", element("p", { role: "alert" }, turn.problem), retry);
}

function pending() {
  const words = element("p", "Reading…");
  announce("Reading…");
  setTimeout(() => {
    if (!words.isConnected) return;
    words.textContent = "Still waiting. Long documents take a while, and so may other people's questions.";
    announce(words.textContent);
  }, PATIENCE_MS);
  return element("div.outcome.pending", element("span.spinner"), words, action("Cancel", cancel));
}

function action(label, work) {
  const onClick = (event) => {
    work();
    returnToInput(event);
  };
  return button("", onClick, label);
}

/** To the end, unless that would push the start of a long answer out of view. */
function scrollToLatest() {
  const pane = byId("conversation");
  const latest = byId("turns").lastElementChild;
  if (!latest) return;
  const [message, answer] = latest.children;
  const leavesRoom = message.offsetHeight < pane.clientHeight / 3;
  pane.scrollTop = (leavesRoom ? message : answer).offsetTop - MARGIN_PX;
}

export function startTurns() {
  follow(draw, conversationChanged);
  selectionChanged.listen(markSelected);
  answered.listen((turn) => announce(spoken(turn.answer)));
  // A phone's keyboard takes half of the pane.
  let height = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.height < height) scrollToLatest();
    height = contentRect.height;
  }).observe(byId("conversation"));
}
