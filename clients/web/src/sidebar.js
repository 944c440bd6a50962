import { LISTS } from "./app.js";
import { avatar, iconButton, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { shortTime, textOf, titleOf, typingText } from "./format.js";
import { HomePage } from "./home.js";
import { icon } from "./icons.js";
import { invitations } from "./invitations.js";
import { signOut } from "./login.js";
import { newChat } from "./new-chat.js";
import { settings } from "./preferences.js";
import { linkTo } from "./route.js";
import { switchTheme } from "./theme.js";

/** @import { Conversation, Outgoing } from "../../js/src/index.js" */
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
      iconButton("settings", "Settings", { onclick: () => app.showDialog(() => settings(app)) }),
      iconButton("plus", "New chat", {
        class: "tinted",
        onclick: () => app.showDialog(() => newChat(app)),
      }),
    ),
    h("div.tabs", {}, tab("feed", "feed", "Feed"), tab("channels", "channel", "Channels")),
    invitations(app),
    archiveSwitch(app),
    list(app),
    account(app),
  );
}

/** @param {App} app */
function archiveSwitch(app) {
  const { showsArchive } = app;
  if (!showsArchive && app.state.list(LISTS.archived).conversations.length === 0) return undefined;
  const onclick = () => {
    app.showsArchive = !showsArchive;
    app.redraw();
  };
  return h(
    "button.archive",
    { onclick, "aria-pressed": showsArchive },
    icon(showsArchive ? "back" : "archive"),
    "Archived",
  );
}

/** @param {App} app */
function list(app) {
  const { state, showsArchive } = app;
  const { pending, loaded, error } = state.getSnapshot();
  const filters = showsArchive ? [LISTS.archived] : [LISTS.pinned, LISTS.others];
  const conversations = filters.flatMap((filter) => state.list(filter).conversations);
  const unfinished = filters.find((filter) => state.list(filter).more);
  const listed = new Set(conversations.map(linkTo));
  /**
   * Sends with no entry: a first message, or one to a chat that the user is no longer in.
   * @type {Map<string, Row>}
   */
  const unlisted = new Map();
  /** @type {Map<string, Outgoing>} */
  const latest = new Map();
  for (const send of pending) {
    const chat = chatOf(app, send);
    latest.set(linkTo(chat), send);
    const title = chat.peer ?? "Unsent";
    const kind = chat.peer ? "direct" : "group";
    if (!showsArchive && !listed.has(linkTo(chat)))
      unlisted.set(linkTo(chat), { kind, title, ...chat, active_at: send.at });
  }
  const rows = [...unlisted.values(), ...conversations];
  if (rows.length > 0)
    return h(
      "ul.rows",
      {},
      rows.map((entry) => row(app, entry, latest.get(linkTo(entry)))),
      unfinished &&
        h("li.hint", {}, h("button", { onclick: () => state.loadMore(unfinished) }, "Show more")),
    );
  if (showsArchive) return h("div.rows.hint", {}, h("p", {}, "Nothing is archived."));
  const start = h("button", { onclick: () => app.showDialog(() => newChat(app)) }, "Start one");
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
 * Returns the chat that a send is shown in. Once the list is loaded the bond decides, because the
 * user in `to` may have been erased.
 * @param {App} app
 * @param {Outgoing} send
 * @returns {Pick<Row, "conversation" | "peer">}
 */
function chatOf(app, { fields, bond }) {
  const { loaded } = app.state.getSnapshot();
  const conversation = loaded && bond ? bond.conversation : fields.conversation;
  if (!conversation) return { peer: fields.to };
  return app.state.entry({ conversation }) ?? { conversation };
}

/**
 * @param {App} app
 * @param {Row} entry
 * @param {Outgoing | undefined} send The chat's latest pending send.
 */
function row(app, entry, send) {
  const href = linkTo(entry);
  const isOpen = app.route.page === "chat" && linkTo(app.route.target) === href;
  const presence = app.state.getSnapshot().presence.get(entry.peer ?? "");
  const { unread = 0, muted, pinned } = entry;
  return h(
    "li",
    { key: href },
    h(
      "a.row",
      { href, class: unread > 0 && !muted && "unread", "aria-current": isOpen && "page" },
      avatar(titleOf(entry), entry.kind, presence),
      h(
        "span.title",
        {},
        isolatedText(titleOf(entry)),
        muted && icon("muted"),
        pinned && icon("pin"),
      ),
      presence && h("span.unseen", {}, presence.state),
      h("time", {}, shortTime(entry.active_at)),
      preview(app, entry, send),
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
 * @param {Outgoing | undefined} send
 */
function preview(app, { conversation = "", peer, kind, last }, send) {
  const { typing } = app.state.getSnapshot();
  const typingUsers = typing.get(conversation);
  if (typingUsers) return h("span.preview.typing", {}, peer ? "typing…" : typingText(typingUsers));
  if (send)
    return h(
      "span.preview",
      {},
      icon(send.error ? "alert" : "clock"),
      isolatedText(textOf(send.fields)),
    );
  if (!last) return h("span.preview", {}, kind === "channel" ? "No posts yet" : "No messages yet");
  const author = last.from === app.user ? "You" : kind === "group" && last.from;
  return h(
    "span.preview",
    {},
    author && !last.deleted && [isolatedText(author), ": "],
    isolatedText(textOf(last)),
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
      h("strong", {}, isolatedText(app.user)),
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
