// Problems that belong to no one turn or file.
import { button, byId, element, reconcile } from "../lib/dom.js";
import { follow } from "../lib/signal.js";
import { conversation, conversationChanged } from "../state/conversation.js";
import { connect, server, serverChanged } from "../state/server.js";

const NOT_KEPT = "The browser is not keeping this conversation, so a reload would lose its latest turns.";

function draw() {
  const banners = [];
  if (server.problem) {
    const build = () => element("p.note.bad", element("span", server.problem), button("", connect, "Try again"));
    banners.push([server.problem, build]);
  }
  if (!conversation.isKept) banners.push([NOT_KEPT, () => element("p.note.caution", NOT_KEPT)]);
  reconcile(byId("banners"), banners);
}

export function startBanners() {
  follow(draw, serverChanged, conversationChanged);
}
