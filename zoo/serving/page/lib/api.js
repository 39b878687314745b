// Calls the server, and puts whatever goes wrong into plain words.
import { sentence } from "./words.js";

export class RequestError extends Error {
  /** `mayPass` says that the fault is not in the request, so the same one may work later. */
  constructor(message, mayPass) {
    super(message);
    this.mayPass = mayPass;
  }
}

export const get = (path, parameters = {}) => call(`api/${path}?${new URLSearchParams(parameters)}`);

export function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return call(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body), signal });
}

async function call(address, options) {
  let response, text;
  try {
    response = await fetch(address, options);
    text = await response.text();
  } catch {
    throw new RequestError("The server could not be reached. It may have stopped, or you may be offline.", true);
  }
  const result = parsed(text);
  if (response.ok && result) return result;
  if (response.status < 500 && typeof result?.detail === "string") {
    throw new RequestError(sentence(result.detail), false);
  }
  throw new RequestError(explain(response.status), response.status !== 413);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    // A proxy answers with a web page of its own.
    return null;
  }
}

function explain(status) {
  if (status === 413) return "That is more than the server accepts at once.";
  if (status === 401 || status === 403) return "The server refused the request. You may need to sign in again.";
  if (status === 500) return "Something went wrong on the server (error 500). Its log says what.";
  if (status < 500 && status !== 429) return "The server's reply could not be understood.";
  return `The server is not answering (error ${status}). It may be busy or restarting.`;
}
