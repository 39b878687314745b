// What the server says of its model and of its own documents.
import { get } from "../lib/api.js";
import { signal } from "../lib/signal.js";
import { load, save } from "../lib/storage.js";

export const serverChanged = signal();
export const server = {
  /** From `api/model` and `api/documents`. Null until they have answered. */
  model: null,
  listing: null,
  /** Why one of them has not. */
  problem: "",
  /** Whether the visitor wants the server's documents read. */
  isRead: load("reads served", true),
};

let connecting = null;

/** Asks again. It never throws, and callers at the same time share one attempt. */
export function connect() {
  connecting ??= fetchBoth().finally(() => (connecting = null));
  return connecting;
}

async function fetchBoth() {
  try {
    server.model = await get("model");
    // A large folder takes a moment to list.
    serverChanged.send();
    server.listing = await get("documents");
    server.problem = "";
  } catch (error) {
    server.problem = error.message;
  }
  serverChanged.send();
}

/** How many of the server's documents the next question is answered from. */
export const servedCount = () => (server.isRead && server.listing ? server.listing.count : 0);

export function readServed(isRead) {
  server.isRead = isRead;
  save("reads served", isRead);
  serverChanged.send();
}
