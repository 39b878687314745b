// The server's own documents.
import { get } from "../lib/api.js";
import { button, byId, element, reconcile } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { follow } from "../lib/signal.js";
import { number } from "../lib/words.js";
import { readServed, server, serverChanged } from "../state/server.js";
import { openInViewer } from "./panes.js";

const FEWEST_TO_SEARCH = 12;
const TYPING_PAUSE_MS = 200;

function draw() {
  const { listing, isRead } = server;
  byId("served").hidden = !listing?.count;
  if (!listing) return;
  byId("read-served").checked = isRead;
  byId("served").classList.toggle("unread", !isRead);
  byId("left-out").hidden = !listing.left_out.length;
  const reasons = listing.left_out.map((line) => element("li", line));
  byId("left-out").lastElementChild.replaceChildren(...reasons);
  if (byId("served-search").value) return;
  byId("served-search").hidden = listing.count < FEWEST_TO_SEARCH;
  drawNames(listing);
}

function drawNames({ names, matches }) {
  const entries = names.map((name) => [name, () => row(name)]);
  reconcile(byId("served-list"), entries);
  const rest = matches - names.length;
  const summary = rest ? `And ${number(rest)} more, which you can find by name.` : "";
  byId("served-rest").textContent = matches ? summary : "No document has such a name.";
}

function row(name) {
  const [, folder, file] = name.match(/^(.*[\\/])?(.*)$/s);
  const label = element("span.name.path", folder && element("span.folder", folder), element("span", file));
  const open = () => openInViewer({ name, isOwn: false });
  return element("li", button("open", open, { "aria-label": name, title: name }, icon("file"), label));
}

async function search() {
  const wanted = byId("served-search").value;
  const isCurrent = () => byId("served-search").value === wanted;
  try {
    const listing = await get("documents", { search: wanted });
    if (isCurrent()) drawNames(listing);
  } catch (error) {
    if (isCurrent()) byId("served-rest").textContent = error.message;
  }
}

export function startServedList() {
  let pause;
  byId("served-search").addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(search, TYPING_PAUSE_MS);
  });
  byId("read-served").addEventListener("change", (event) => readServed(event.target.checked));
  follow(draw, serverChanged);
}
