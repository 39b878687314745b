// What a new visitor sees: the model, what it is good for, what it has to read and a question to try.
import { button, byId, element, reconcile } from "../lib/dom.js";
import { follow } from "../lib/signal.js";
import { count } from "../lib/words.js";
import { conversation, conversationChanged } from "../state/conversation.js";
import { documents, documentsChanged, findDocument } from "../state/documents.js";
import { servedCount, server, serverChanged } from "../state/server.js";
import { addText } from "../state/uploads.js";
import { returnToInput, submit } from "./composer.js";
import { showPane } from "./panes.js";

function draw() {
  const { model, listing } = server;
  byId("welcome").hidden = conversation.turns.length > 0;
  if (!model) return;
  document.title = `zoo · ${model.name}`;
  Object.assign(byId("model-name"), { hidden: false, textContent: model.name, title: model.good_for });
  const parts = [[`about ${model.name}`, () => introduction(model)]];
  if (listing) parts.push(firstStep(model.sample, listing));
  reconcile(byId("welcome"), parts);
}

function introduction({ name, good_for, advice }) {
  const opening = element("p.eyebrow", `The model ${name} is good for`);
  return element("div", opening, element("h3", good_for), element("p", advice));
}

function firstStep(sample, listing) {
  if (servedCount()) {
    const text = `It is reading ${count(listing.count, "document")} on the server, and you can add your own.`;
    return [text + listing.example, () => step(text, listing.example && example(listing.example))];
  }
  if (documents.some((item) => item.name !== sample.name)) {
    const text = "Your documents are ready. Ask about them below.";
    return [text, () => step(text)];
  }
  const text = "Add your documents, or try a question about a short sample text.";
  const addSample = () => findDocument(sample.name) || addText(sample.text, sample.name);
  const adder = () => button("narrow-only", startAdding, "Add documents");
  return [text, () => step(text, example(sample.question, addSample), adder())];
}

const step = (text, ...actions) => element("div.first-step", element("p", text), actions);

function example(question, prepare = () => {}) {
  const tryIt = (event) => {
    prepare();
    submit(question);
    returnToInput(event);
  };
  return button("example", tryIt, element("span.eyebrow", "Try"), " ", question);
}

function startAdding() {
  showPane("documents");
  byId("add-files").focus();
}

export function startWelcome() {
  follow(draw, serverChanged, documentsChanged, conversationChanged);
}
