// A rule's conditions, nested as its logic nests them, each with what is known of it so far.
import { element } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { place } from "../lib/words.js";

const HEADING = /^#{1,6}\s+(.*)/;
const BULLET = /^\s*[*+•-]\s+/;
const GROUPS = { all: "All of these", any: "Any of these", not: "Unless" };

// For each state: its words, whether that is good for the person asking, and its icon.
const OPEN = ["Open", "open", "query"];
const REQUIREMENT = { met: ["Met", "good", "tick"], failed: ["Not met", "bad", "cross"], open: OPEN };
const EXCEPTION = { met: ["Applies", "bad", "alarm"], failed: ["Does not apply", "good", "dash"], open: OPEN };
const UNLESS = { met: ["No exception", "good", "tick"], failed: ["Ruled out", "bad", "cross"], open: OPEN };

/** Null for an answer that has no conditions. */
export function checklist(answer) {
  const nodes = answer.logic ? [answer.logic] : withoutLogic(answer.conditions ?? []);
  if (!nodes.length) return null;
  return element("div.checklist", caption(answer.evidence[0]), list(nodes, false));
}

function withoutLogic(conditions) {
  const stated = conditions.filter(({ text }) => !HEADING.test(text));
  return stated.map(({ text, state }) => ({ kind: "condition", text, state }));
}

function caption(rule) {
  if (!rule) return null;
  const title = rule.text.match(HEADING)?.[1];
  return element("p.caption", title && element("strong", title), " ", element("cite", place(rule.document, rule.page)));
}

const list = (nodes, isException) => element("ul", nodes.map((node) => item(node, isException)));

/** `isException` says that the node, if it holds, counts against the person. */
function item(node, isException) {
  const isNegation = node.kind === "not";
  const wording = isException ? EXCEPTION : isNegation ? UNLESS : REQUIREMENT;
  const [state, tone, sign] = wording[node.state];
  const text = node.text.replace(BULLET, "");
  const group = GROUPS[node.kind];
  const label = group ? [element("strong", group), " ", text && element("span.lead-in", text)] : text;
  const row = element(
    node.asked ? "div.row.asked" : "div.row",
    { "data-tone": tone },
    element("span.badge", icon(sign)),
    element("span.words", label),
    " ",
    element("span.state", node.asked ? "Asking now" : state),
  );
  return element("li", row, node.parts?.length > 0 && list(node.parts, isException !== isNegation));
}
