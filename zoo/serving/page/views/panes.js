// A narrow screen shows one pane at a time, and a wide one shows all three.
import { byId } from "../lib/dom.js";
import { select } from "../state/selection.js";

export function showPane(name) {
  document.body.dataset.pane = name;
  for (const tab of byId("panes").children) tab.ariaCurrent = String(tab.dataset.pane === name);
}

export function openInViewer(selection) {
  select(selection);
  showPane("viewer");
  // What was pressed has just been hidden, and the keyboard must not lose its place.
  if (byId("panes").checkVisibility()) byId("viewer-heading").focus({ preventScroll: true });
}

export function startPanes() {
  for (const tab of byId("panes").children) tab.addEventListener("click", () => showPane(tab.dataset.pane));
}
