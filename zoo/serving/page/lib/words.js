// Numbers and places as people write them.

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Rounded up, so that a file just over a limit does not seem to be at it. */
export const megabytes = (bytes) => `${number(Math.ceil(bytes / 100_000) / 10)} MB`;

export const place = (name, page) => (page ? `${name}, page ${page}` : name);

/** The server's messages are written to follow a colon. */
export function sentence(text) {
  const capitalised = /^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  return /[.?!]$/.test(text) ? capitalised : `${capitalised}.`;
}
