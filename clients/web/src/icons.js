import { h } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PERSON = "M12 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM5 19.5c.6-3.3 3.5-5 7-5s6.4 1.7 7 5";
const PATHS = {
  back: "M14.5 5.5 8 12l6.5 6.5",
  down: "M6 9.5l6 6 6-6",
  up: "M6 14.5l6-6 6 6",
  next: "M9.5 6l6 6-6 6",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5.5M6 11l6-6 6 6",
  chat: "M12 4a8 8 0 1 1 0 16H4v-8a8 8 0 0 1 8-8z",
  group:
    "M9 5a3.25 3.25 0 1 0 0 6.5A3.25 3.25 0 0 0 9 5zM3 19c.5-3 3-4.5 6-4.5s5.5 1.5 6 4.5M15.5 5.3a3.2 3.2 0 0 1 0 5.9M17.5 14.8c2 .6 3.2 2 3.5 4.2",
  person: PERSON,
  erased: PERSON,
  notices: "M6.5 16.5V11a5.5 5.5 0 0 1 11 0v5.5l1.5 1.5H5zM10.5 20.5h3",
  block: `${RING}M5.7 5.7l12.6 12.6`,
  unread: "M13 6H4v12h16v-7M4 7l8 6 3-2.2M19 3.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  channel: "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15",
  compass: `${RING}M15.5 8.5l-2 5-5 2 2-5z`,
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.3 15.3 20 20",
  link: "M10 14l4-4M11 7l1.5-1.5a4.2 4.2 0 0 1 6 6L17 13M13 17l-1.5 1.5a4.2 4.2 0 0 1-6-6L7 11",
  copy: "M9 9h10.5v10.5H9zM15 9V4.5H4.5V15H9",
  feed: "M4.5 5h15v6.5h-15zM4.5 15.5h15M4.5 19h9",
  info: `${RING}M12 11v5.5M12 7.7v.1`,
  clock: `${RING}M12 7.5V12l3 2`,
  alert: `${RING}M12 7.5v5.2M12 16.2v.1`,
  smile: `${RING}M8.5 14c1.7 2.4 5.3 2.4 7 0M9.2 9.7v.3M14.8 9.7v.3`,
  theme: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  sent: "M5.5 12.5 10 17l9-10",
  delivered: "M2.5 12.5 7 17l9-10M12 16.5l.5.5 9-10",
  read: `${RING}M8 12.3l2.8 2.8 5.2-5.8`,
  reply: "M9.5 6 4 11.5 9.5 17M4.5 11.5H14a6 6 0 0 1 6 6v.5",
  edit: "M4.5 19.5l1-4.5L16 4.5 19.5 8 9 18.5zM13.5 7 17 10.5",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 12.5h9l1-12.5",
  muted: "M4 9.5h3.5L12 6v12l-4.5-3.5H4zM16 9.5l5 5M21 9.5l-5 5",
  pin: "M9 4h6l-1 6 3.5 4h-11L10 10zM12 14v6",
  thread: "M4 4.5h12v8H8l-4 3.5zM19 9h1v11l-4-3.5H9.5V16",
  mention:
    "M12 8.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM15.5 8.5V13a2.5 2.5 0 0 0 5 0v-1a8.5 8.5 0 1 0-3.4 6.8",
  flag: "M6 20.5V4.5h12l-2.5 4 2.5 4H6",
  stop: "M7 7h10v10H7z",
  archive: "M4 5h16v4H4zM5.5 9v10h13V9M10 13h4",
  settings: "M4 8h9M17 8h3M4 16h3M11 16h9M15 5.5v5M9 13.5v5",
  leave: "M10 4.5H5v15h5M15 8l4 4-4 4M19 12H9.5",
  attach:
    "M19.5 11.5 12 19a4.6 4.6 0 0 1-6.5-6.5l8-8a3.1 3.1 0 0 1 4.4 4.4l-7.9 7.9a1.55 1.55 0 0 1-2.2-2.2L15 7.5",
  file: "M6 3.5h8l4 4v13H6zM13.5 3.5V8H18",
  download: "M12 4.5V15M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
  forward: "M14.5 6l5.5 5.5-5.5 5.5M19.5 11.5H10a6 6 0 0 0-6 6v.5",
  offline:
    "M4 4l16 16M7 9.5A4.3 4.3 0 0 0 7.5 18H17M10.5 6.2A5.5 5.5 0 0 1 17.5 11a3.5 3.5 0 0 1 3 5",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("path", { d: PATHS[name] }),
  );
}
