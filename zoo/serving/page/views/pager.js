// Moves between the pages of a document.
import { button, element } from "../lib/dom.js";
import { number } from "../lib/words.js";

/** `show(page, isStillWanted)` draws a page, which may arrive after the visitor has moved on. */
export function pager(last, show) {
  let current = 1;
  const field = element("input", { type: "number", min: 1, max: last, value: 1, "aria-label": "Page" });
  const previous = button("", () => turnTo(current - 1), { "aria-disabled": true }, "Previous");
  const next = button("", () => turnTo(current + 1), "Next");

  function turnTo(wanted) {
    const page = Math.min(Math.max(Math.round(wanted), 1), last) || current;
    current = field.value = page;
    previous.ariaDisabled = String(page === 1);
    next.ariaDisabled = String(page === last);
    show(page, () => page === current);
  }

  field.addEventListener("change", () => turnTo(field.valueAsNumber));
  return element("div.pager", previous, field, element("span", `of ${number(last)}`), next);
}
