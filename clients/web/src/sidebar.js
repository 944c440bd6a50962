import { newChat } from "./creating.js";
import { h } from "./dom.js";
import { HomePage } from "./home.js";
import { icon } from "./icons.js";
import { signOut } from "./login.js";
import { avatar, iconButton, named } from "./parts.js";
import { linkTo } from "./route.js";
import { switchTheme } from "./theme.js";
import { shortTime, textOf, titleOf, typingText } from "./words.js";

/** @import { Conversation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { IconName } from "./icons.js" */

/** @typedef {Partial<Conversation> & Pick<Conversation, "kind" | "active_at">} Row */

/** @param {App} app */
export function sidebar(app) {
  /**
   * @param {"feed" | "channels"} page
   * @param {IconName} name
   * @param {string} label
   */
  const tab = (page, name, label) =>
    h(
      "a",
      { href: `#${page}`, "aria-current": app.route.page === page && "page" },
      icon(name),
      label,
    );
  return h(
    "nav.sidebar",
    { "aria-label": "Conversations", onkeydown: moveAmongRows },
    h(
      "header.bar",
      {},
      h(
        "a.brand",
        { href: "#" },
        h("img", { src: "web/icon.svg", alt: "", width: 26, height: 26 }),
        "Tidings",
      ),
      iconButton("plus", "New chat", {
        class: "tinted",
        onclick: () => app.show(() => newChat(app)),
      }),
    ),
    h("div.tabs", {}, tab("feed", "feed", "Feed"), tab("channels", "channel", "Channels")),
    list(app),
    account(app),
  );
}

/** @param {App} app */
function list(app) {
  const { conversations, pending, loaded, error } = app.state.getSnapshot();
  const known = new Set(conversations.map(({ peer }) => peer));
  /** A first message that is still waiting has no conversation yet. @type {Map<string, Row>} */
  const unborn = new Map();
  for (const {
    fields: { to: peer },
    at,
  } of pending) {
    if (peer && !known.has(peer)) unborn.set(peer, { kind: "direct", peer, active_at: at });
  }
  const rows = [...unborn.values(), ...conversations];
  if (rows.length > 0)
    return h(
      "ul.rows",
      {},
      rows.map((entry) => row(app, entry)),
    );
  const start = h("button", { onclick: () => app.show(() => newChat(app)) }, "Start one");
  const waiting =
    app.client.status.state === "offline" ? "Go online to load your chats." : "Loading…";
  return h(
    "div.rows.hint",
    {},
    h("p", {}, loaded ? "No chats yet." : (error?.message ?? waiting)),
    loaded && h("div.with-room", {}, start),
    loaded && h("div.on-phone", {}, new HomePage(app).view()),
  );
}

/**
 * @param {App} app
 * @param {Row} entry
 */
function row(app, entry) {
  const href = linkTo(entry);
  const isOpen = app.route.page === "chat" && linkTo(app.route.target) === href;
  const presence = app.state.getSnapshot().presence.get(entry.peer ?? "");
  const { unread = 0, muted } = entry;
  return h(
    "li",
    { key: href },
    h(
      "a.row",
      { href, class: unread > 0 && !muted && "unread", "aria-current": isOpen && "page" },
      avatar(titleOf(entry), entry.kind, presence),
      h("span.title", {}, named(titleOf(entry)), muted && icon("muted")),
      presence && h("span.unseen", {}, presence.state),
      h("time", {}, shortTime(entry.active_at)),
      preview(app, entry),
      unread > 0 &&
        h(
          "span.badge",
          { class: muted && "muted" },
          unread > 99 ? "99+" : `${unread}`,
          h("span.unseen", {}, " unread"),
        ),
    ),
  );
}

/**
 * @param {App} app
 * @param {Row} entry
 */
function preview(app, { conversation = "", peer, kind, last }) {
  const { typing, pending } = app.state.getSnapshot();
  const typists = typing.get(conversation);
  if (typists) return h("span.preview.typing", {}, peer ? "typing…" : typingText(typists));
  const send = pending.findLast(({ fields }) =>
    fields.to ? fields.to === peer : fields.conversation === conversation,
  );
  if (send)
    return h("span.preview", {}, icon(send.error ? "alert" : "clock"), named(textOf(send.fields)));
  if (!last) return h("span.preview", {}, kind === "channel" ? "No posts yet" : "No messages yet");
  const author = last.from === app.user ? "You" : kind === "group" && last.from;
  return h(
    "span.preview",
    {},
    author && !last.deleted && [named(author), ": "],
    named(textOf(last)),
  );
}

/** @param {App} app */
function account(app) {
  const { state } = app.client.status;
  const isOn = state === "online" || state === "connecting";
  const label = {
    online: "Online",
    connecting: "Connecting…",
    offline: "Offline",
    closed: "Signed out",
  }[state];
  return h(
    "footer.account",
    {},
    avatar(app.user),
    h(
      "div.who",
      {},
      h("strong", {}, named(app.user)),
      h(
        "button.switch",
        {
          role: "switch",
          "aria-checked": isOn,
          "aria-label": "Online",
          title: "Go offline to see messages queue",
          disabled: state === "closed",
          onclick: () => (isOn ? app.client.disconnect() : app.client.connect()),
        },
        h("span.track"),
        label,
      ),
    ),
    iconButton("theme", "Light or dark", { onclick: switchTheme }),
    iconButton("leave", "Sign out", { onclick: () => app.client.close().then(signOut) }),
  );
}

/** @param {KeyboardEvent & { target: HTMLElement }} event */
function moveAmongRows(event) {
  const item = event.target.closest(".rows li");
  const neighbour = { ArrowUp: item?.previousElementSibling, ArrowDown: item?.nextElementSibling }[
    event.key
  ];
  if (!neighbour) return;
  event.preventDefault();
  neighbour.querySelector("a")?.focus();
}
