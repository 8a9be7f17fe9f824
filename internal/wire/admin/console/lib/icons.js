import { svg } from "./dom.js";

const PATHS = {
  overview: "M3 12h4l3-7 4 14 3-7h4",
  data: "M4 6c0-4 16-4 16 0s-16 4-16 0v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0",
  query: "M5 7l5 5-5 5M13 18h6",
  slow: "M12 6a7.5 7.5 0 1 0 .01 0M12 10v4l2.5 1.5M9.5 2.5h5",
  advice: "M9.5 21h5M9 17.5c0-3-3-4-3-8a6 6 0 0 1 12 0c0 4-3 5-3 8z",
  cluster: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  users: "M12 4a4 4 0 1 0 .01 0M4.5 21c0-8 15-8 15 0",
  backups: "M3 4h18v5H3zM5 9v11h14V9M10 13h4",
  menu: "M4 7h16M4 12h16M4 17h16",
  theme: "M10.5 4a8.2 8.2 0 1 0 9.5 9.5A7 7 0 0 1 10.5 4z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  run: "M7 5l12 7-12 7z",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  back: "M14.5 6l-6 6 6 6",
  forward: "M9.5 6l6 6-6 6",
  add: "M12 5v14M5 12h14",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  lock: "M5 11h14v10H5zM8 11V7.5a4 4 0 0 1 8 0V11",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
