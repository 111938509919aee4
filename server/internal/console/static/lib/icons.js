import { svg } from "./dom.js";

const ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const paths = {
  overview: "M4 4h6v8H4zM14 4h6v4h-6zM4 16h6v4H4zM14 12h6v8h-6z",
  topics: "M3 6h11M18 6h3M3 12h4M11 12h10M3 18h13M20 18h1",
  groups: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  transactions: "M4 8h16l-4-4M20 16H4l4 4",
  acls: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  quotas: "M5 19a9.5 9.5 0 1 1 14 0M12 13l4-5",
  doctor: "M2 12h5l3-8 4 16 3-8h5",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  back: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  refresh: "M20 12a8 8 0 1 1-3-6.2L20 9M20 4v5h-5",
  send: "M21 3L3 10l8 3 3 8zM21 3L11 13",
  play: "M7 4l13 8-13 8z",
  pause: "M8 5v14M16 5v14",
  good: `${ring}M8 12l3 3 5-6`,
  info: `${ring}M12 11v5M12 8v.1`,
  bad: `${ring}M12 8v5M12 16v.1`,
  warn: "M12 4L2 20h20zM12 10v4M12 17v.1",
  user: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4 21a8 6 0 0 1 16 0",
  logout: "M10 4H4v16h6M10 12h11l-4-4M21 12l-4 4",
  light: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
  dark: "M20 15A9 9 0 1 1 9 4a8 8 0 0 0 11 11z",
  system: "M3 4h18v12H3zM8 20h8M12 16v4",
};

/** @typedef {keyof typeof paths} IconName */

/** @type {(name: IconName) => SVGElement} */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
}
