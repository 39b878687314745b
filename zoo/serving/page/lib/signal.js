// How the state tells the views that it has changed.

export function signal() {
  const listeners = [];
  return {
    listen: (listener) => listeners.push(listener),
    send: (...values) => listeners.forEach((listener) => listener(...values)),
  };
}

/** Draws now, and again after each change. */
export function follow(draw, ...signals) {
  for (const changed of signals) changed.listen(() => draw());
  draw();
}
