// Keeps values for as long as the tab lives: through a reload or a link and back, and apart from other tabs.

// Two servers may share one origin behind a proxy.
const PREFIX = `zoo ${new URL("..", import.meta.url).pathname} `;

export function load(key, fallback) {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + key)) ?? fallback;
  } catch {
    return fallback;
  }
}

/** Gives false if the browser has no room, or allows no storage. */
export function save(key, value) {
  try {
    sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function forget(key) {
  try {
    sessionStorage.removeItem(PREFIX + key);
  } catch {
    // Where storage is not allowed, nothing was kept.
  }
}

/** Keeps what is typed in a field. Gives a function that sets it. */
export function keepTyping(field) {
  const keep = () => save(field.id, field.value) || forget(field.id);
  field.value = load(field.id, "");
  field.addEventListener("input", keep);
  return (text) => {
    field.value = text;
    keep();
  };
}
