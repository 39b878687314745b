// Where the visitor asks and replies.
import { announce, byId } from "../lib/dom.js";
import { follow } from "../lib/signal.js";
import { keepTyping } from "../lib/storage.js";
import { count, number } from "../lib/words.js";
import { ask, awaitsReply, conversationChanged, isWaiting, startAgain } from "../state/conversation.js";
import { documents, documentsChanged } from "../state/documents.js";
import { servedCount, server, serverChanged } from "../state/server.js";
import { uploads } from "../state/uploads.js";
import { addPasted } from "./adding.js";
import { showPane } from "./panes.js";

const input = byId("message");
const setMessage = keepTyping(input);

/** Gives whether the message was taken. If not, the visitor is told why. */
export function submit(message) {
  const problem = whyNot(message);
  byId("problem").textContent = problem;
  if (problem) return false;
  showPane("conversation");
  ask(message);
  return true;
}

function whyNot(message) {
  const longest = server.model?.limits.question_characters;
  if (isWaiting()) return "The last question is still being answered. Wait for it, or cancel it.";
  if ([...message].length > longest) return `That is too long. A message may have ${count(longest, "character")}.`;
  // Text left in the box is meant to be read, whether or not its button was pressed.
  if (!addPasted()) return "The pasted text could not be added. The note under Documents says why.";
  const hasNothing = server.listing && !servedCount() && !documents.length && !uploads.length;
  return hasNothing ? "There is nothing to read yet. Add a file or paste some text, under Documents." : "";
}

/** After a press on a button that then goes away. After a tap, it would only cover the answer with a keyboard. */
export function returnToInput(event) {
  if (event.pointerType !== "touch") input.focus();
}

function clearProblem() {
  byId("problem").textContent = "";
}

function draw() {
  byId("replies").hidden = !awaitsReply() || isWaiting();
  byId("send").ariaDisabled = String(isWaiting());
  input.placeholder = awaitsReply() ? "Your reply" : "Ask a question";
  byId("send").textContent = awaitsReply() ? "Send" : "Ask";
  byId("reading").textContent = whatIsRead();
}

function whatIsRead() {
  const [served, own] = [servedCount(), documents.length];
  if (served && own) return `Reading ${count(served, "document")} on the server and ${number(own)} of yours`;
  if (served) return `Reading ${count(served, "document")} on the server`;
  if (own) return `Reading ${server.listing?.count ? "only " : ""}${count(own, "document")} of yours`;
  return server.listing ? "Nothing to read yet" : "Waiting for the server";
}

function submitTyped(event) {
  event.preventDefault();
  const message = input.value.trim();
  if (message && submit(message)) setMessage("");
  input.focus();
}

export function startComposer() {
  byId("composer").addEventListener("submit", submitTyped);
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submitTyped(event);
  });
  for (const reply of byId("replies").children) {
    reply.addEventListener("click", (event) => {
      submit(reply.textContent);
      returnToInput(event);
    });
  }
  byId("reset").addEventListener("click", (event) => {
    startAgain();
    showPane("conversation");
    announce("The conversation is cleared. Your documents are kept.");
    returnToInput(event);
  });
  input.addEventListener("input", clearProblem);
  follow(clearProblem, conversationChanged, documentsChanged);
  follow(draw, conversationChanged, documentsChanged, serverChanged);
  if (matchMedia("(pointer: fine)").matches) input.focus();
}
