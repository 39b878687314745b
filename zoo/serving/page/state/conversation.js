// The turns of the conversation. Each is `{id, message, status}`: pending, answered, cancelled or failed.
// A failed one has its `problem`. An answered one has the `answer` and its `notes`, the `question` as the model read
// it, and `citedOwn`, which names the cited documents that are the visitor's and not the server's.
import { post } from "../lib/api.js";
import { signal } from "../lib/signal.js";
import { load, save } from "../lib/storage.js";
import { allPages, documents } from "./documents.js";
import { connect, servedCount, server } from "./server.js";
import { uploadsDone } from "./uploads.js";

export const conversationChanged = signal();
/** Sent with a turn when its answer arrives. */
export const answered = signal();
export const conversation = {
  /** `latest` is the server's `state` after the last answer, with the `model` that gave it. */
  ...load("conversation", { turns: [], latest: null }),
  isKept: true,
};

let waiting = null;

for (const turn of conversation.turns) {
  if (turn.status !== "pending") continue;
  Object.assign(turn, { status: "failed", problem: "The page was left before the answer came." });
}

export const isWaiting = () => waiting !== null;

export const lastAnswered = () => conversation.turns.findLast((turn) => turn.status === "answered");

/** Whether the model has asked a follow-up question. */
export const awaitsReply = () => currentState()?.answer.decision === "inquire";

/** The server may have been started again with another model, which could not go on from this. */
function currentState() {
  const { latest } = conversation;
  return latest && latest.model === server.model?.name ? latest.state : null;
}

export function ask(message) {
  const turn = { id: (conversation.turns.at(-1)?.id ?? 0) + 1, message };
  conversation.turns.push(turn);
  send(turn);
}

export async function send(turn) {
  const controller = (waiting = new AbortController());
  Object.assign(turn, { status: "pending", problem: "" });
  changed();
  const outcome = await fetchAnswer(turn.message, controller.signal).catch((error) => ({ error }));
  // After a cancel or a new start, a late answer belongs to nobody.
  if (controller.signal.aborted) return;
  waiting = null;
  if (outcome.error) Object.assign(turn, { status: "failed", problem: outcome.error.message });
  else accept(turn, outcome);
  changed();
  if (!outcome.error) answered.send(turn);
  // The server follows its folder, and may have been started again with another.
  if (!outcome.error?.mayPass) connect();
}

async function fetchAnswer(message, abortSignal) {
  // A file that was added before the question is meant to be read for it.
  await uploadsDone();
  if (!server.listing || server.problem) await connect();
  if (!server.model) throw new Error(server.problem);
  if (!documents.length && !servedCount()) throw new Error(server.problem || "There is nothing to read yet.");
  const ownNames = documents.map((item) => item.name);
  const body = { message, documents: allPages(), server_documents: servedCount() > 0, state: currentState() };
  return { ...(await post("chat", body, abortSignal)), ownNames };
}

function accept(turn, { answer, notes, state, ownNames }) {
  if (goesOn(currentState(), state)) lastAnswered().isSuperseded = true;
  const cited = [answer, ...(answer.alternatives ?? [])].flatMap((candidate) => candidate.evidence);
  const citedOwn = ownNames.filter((name) => cited.some((item) => item.document === name));
  Object.assign(turn, { status: "answered", answer, notes, question: state.question, citedOwn });
  conversation.latest = { state, model: server.model.name };
}

/** Whether a turn belongs to the undecided question about a rule that came before it. */
function goesOn(before, after) {
  const wasUndecided = before?.answer.decision === "inquire" || before?.answer.unknown?.length > 0;
  return wasUndecided && after.question === before.question && after.history.length >= before.history.length;
}

export function cancel() {
  stopWaiting();
  Object.assign(conversation.turns.at(-1), { status: "cancelled" });
  changed();
}

export function startAgain() {
  stopWaiting();
  Object.assign(conversation, { turns: [], latest: null });
  changed();
}

/** Closing the request tells the server to drop it, if it has not begun. */
function stopWaiting() {
  waiting?.abort();
  waiting = null;
}

function changed() {
  conversation.isKept = save("conversation", { turns: conversation.turns, latest: conversation.latest });
  conversationChanged.send();
}
