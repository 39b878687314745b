// Line drawings on a grid of 16. Each stands beside words, so screen readers skip them.
const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  alarm: "M8 4v5M8 12v.1",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  dash: "M4.5 8h7",
  file: "M4 1.75h5l3.5 3.5v9H4zM9 1.75v3.5h3.5",
  info: "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5M8 7.5v3.5M8 5v.1",
  query: "M5.9 6.1a2.15 2.15 0 1 1 3.3 1.8c-.8.5-1.2.9-1.2 1.6M8 12v.1",
  tick: "M3.75 8.5l2.75 2.75l5.75-6.25",
};

export function icon(name) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("class", "icon");
  drawing.setAttribute("viewBox", "0 0 16 16");
  drawing.setAttribute("aria-hidden", "true");
  drawing.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return drawing;
}
