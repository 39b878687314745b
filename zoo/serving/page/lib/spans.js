// Finds where evidence lies in a text. A span is `[start, end]`, in JavaScript's own units.

/** Null if the text no longer holds the evidence. */
export function spanOf(text, evidence) {
  const start = unitsBefore(text, evidence.start);
  // A file may have been edited since the answer.
  const found = text.startsWith(evidence.text, start) ? start : text.indexOf(evidence.text);
  return found < 0 ? null : [found, found + evidence.text.length];
}

/** The server counts code points, and some of those take two units. */
function unitsBefore(text, codePoints) {
  let units = 0;
  for (let seen = 0; seen < codePoints && units < text.length; seen++) {
    units += text.codePointAt(units) > 0xffff ? 2 : 1;
  }
  return units;
}

/** In order, with those that overlap or are within `gap` of each other joined. */
export function merged(spans, gap = 0) {
  const result = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = result.at(-1);
    if (last && start <= last[1] + gap) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}

/** A place at or just after `position` where a text can be cut: a line's end if one is near, or else a space. */
export function cutNear(text, position) {
  if (position <= 0) return 0;
  const ahead = text.slice(position, position + 200);
  if (ahead.length < 200) return text.length;
  for (const separator of ["\n", " "]) {
    if (ahead.includes(separator)) return position + ahead.indexOf(separator) + 1;
  }
  return text.codePointAt(position - 1) > 0xffff ? position + 1 : position;
}

const WORD = /[\p{L}\p{N}]/u;

/** `[before, answer, after]`, where the last two are empty unless the answer is quoted here as whole words. */
export function around(text, answer) {
  const isQuote = answer && !["yes", "no"].includes(answer.toLowerCase());
  for (let start = isQuote ? text.indexOf(answer) : -1; start >= 0; start = text.indexOf(answer, start + 1)) {
    const end = start + answer.length;
    const isWhole = !WORD.test(text.charAt(start - 1)) && !WORD.test(text.charAt(end));
    if (isWhole) return [text.slice(0, start), answer, text.slice(end)];
  }
  return [text, "", ""];
}
