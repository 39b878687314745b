// A text with some spans marked. Long stretches far from any mark are folded, which also keeps a huge text quick.
import { button, element } from "../lib/dom.js";
import { around, cutNear, merged } from "../lib/spans.js";
import { count } from "../lib/words.js";

const CONTEXT = 500;
const SHOWN_AT_ONCE = 20_000;
const HEADING_LINE = /^(#{1,6} .*)$/m;

export function markedText(text, spans = [], answer = "") {
  if (!text.trim()) return element("p.text.hint", "This page has no text.");
  const marks = merged(spans);
  const contexts = marks.map(([start, end]) => [
    Math.min(start, cutNear(text, start - CONTEXT)),
    cutNear(text, end + CONTEXT),
  ]);
  const view = element("div.text");
  let done = 0;
  for (const [start, end] of marks.length ? merged(contexts, CONTEXT) : [[0, cutNear(text, SHOWN_AT_ONCE)]]) {
    if (start > done) view.append(fold(text, done, start));
    view.append(stretch(text, start, end, marks, answer));
    done = end;
  }
  if (done < text.length) view.append(fold(text, done, text.length));
  return view;
}

function stretch(text, from, to, marks, answer) {
  const pieces = [];
  let done = from;
  for (const [start, end] of marks.filter(([start]) => from <= start && start < to)) {
    const [before, found, after] = around(text.slice(start, end), answer);
    const mark = element("mark", styled(before), found && element("strong", found), styled(after));
    pieces.push(...styled(text.slice(done, start)), mark);
    done = end;
  }
  return element("span", pieces, styled(text.slice(done, to)));
}

/** Every character stays as it was written. Headings are only set in another type. */
function styled(text) {
  return text.split(HEADING_LINE).map((piece, place) => (place % 2 ? element("span.heading", piece) : piece));
}

/** A fold at the very start opens from its end, next to what is being read. */
function fold(text, start, end) {
  const isLeading = start === 0;
  const label = `Show more (${count(end - start, "character")} ${isLeading ? "before" : "after"} this)`;
  const node = button("fold", unfold, label);

  function unfold() {
    const from = isLeading ? Math.min(cutNear(text, end - SHOWN_AT_ONCE), end) : start;
    const to = isLeading ? end : Math.min(cutNear(text, start + SHOWN_AT_ONCE), end);
    const shown = element("span", { tabindex: -1 }, styled(text.slice(from, to)));
    const [before, after] = [from > start && fold(text, start, from), to < end && fold(text, to, end)];
    node.replaceWith(...[before, shown, after].filter(Boolean));
    shown.focus({ preventScroll: true });
    if (isLeading) shown.nextSibling.scrollIntoView({ block: "center" });
  }

  return node;
}
