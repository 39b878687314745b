// Builds elements. All text enters the page as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.hint", {title: "..."}, "text")`. The attributes may be left out, and so are empty children. */
export function element(tagAndClasses, ...rest) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of rest.flat()) {
    if (child) node.append(child);
  }
  return node;
}

export function button(classes, onClick, ...rest) {
  const node = element(classes ? `button.${classes}` : "button", ...rest);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

const keys = new WeakMap();

/**
 * Fills `parent` from `[key, build]` pairs. A child whose key is unchanged stays where it is, and so keeps its focus
 * and is not announced again.
 */
export function reconcile(parent, entries) {
  const wanted = new Set(entries.map(([key]) => key));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(keys.get(child))) kept.set(keys.get(child), child);
    else child.remove();
  }
  entries.forEach(([key, build], place) => {
    const child = kept.get(key) ?? build();
    keys.set(child, key);
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
}

/** Says something to a screen reader. */
export function announce(text) {
  byId("announcer").replaceChildren(element("span", text));
}
