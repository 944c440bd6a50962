import { chatList } from "./chat-list.js";
import { badge, iconButton, isolatedText, mentionBadge, searchField } from "./components.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { invitations } from "./invitations.js";
import { kindsToStart, showNewChat } from "./new-chat.js";
import { personAvatar } from "./person.js";
import { showProfile } from "./profile.js";
import { searchLink } from "./search-links.js";
import { settings } from "./settings.js";
import { askToSignOut } from "./sign-out.js";
import { switchTheme } from "./theme.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

const FEW_CHATS = 12;

/** @param {App} app */
export function sidebar(app) {
  /**
   * @param {"feed" | "channels" | "directory" | "people" | "threads" | "mentions"} page
   * @param {IconName} name
   * @param {...Child} label
   */
  const tab = (page, name, ...label) =>
    h(
      "a",
      { href: `#${page}`, "aria-current": app.route.page === page && "page" },
      icon(name),
      label,
    );
  /**
   * @param {App["list"]["name"]} name
   * @param {string} label
   */
  const filter = (name, label) =>
    h(
      "button",
      { "aria-pressed": app.list.name === name, onclick: () => app.showList({ name }) },
      label,
    );
  const { query } = app.list;
  const { conversations, unreadMentions } = app.state.getSnapshot();
  const threads = app.state.threads();
  const isLong = conversations.length > FEW_CHATS;
  const logo = h("img", { src: "web/icon.svg", alt: "", width: 26, height: 26 });
  return h(
    "nav.sidebar",
    { "aria-label": "Conversations", onkeydown: moveAmongRows },
    h(
      "header.bar",
      {},
      h(
        app.route.page === "home" ? "h1.brand" : "div.brand",
        {},
        h("a", { href: "#" }, logo, "Tidings"),
      ),
      iconButton("settings", "Settings", { onclick: () => app.showDialog(() => settings(app)) }),
      kindsToStart(app).length > 0 &&
        iconButton("plus", "New chat", { class: "tinted", onclick: () => showNewChat(app) }),
    ),
    searchLink(app, "a.search-all", undefined, {}, "Search messages"),
    h(
      "div.tabs",
      {},
      app.may("feed.list") && tab("feed", "feed", "Feed"),
      app.may("channel.list") &&
        app.may("channel.browse") &&
        tab("channels", "channel", "Channels"),
      app.may("directory.list") && tab("directory", "compass", "Directory"),
      tab("people", "person", "People"),
    ),
    h(
      "div.inboxes",
      {},
      app.may("thread.list") &&
        tab(
          "threads",
          "thread",
          "Threads",
          mentionBadge(threads.unreadMentions),
          badge(threads.unread, "unread"),
        ),
      app.may("mention.list") &&
        tab("mentions", "mention", "Mentions", badge(unreadMentions, "unread")),
    ),
    invitations(app),
    h(
      "div.filters",
      { role: "group", "aria-label": "Show" },
      filter("all", "All"),
      filter("unread", "Unread"),
      filter("archived", "Archived"),
    ),
    (isLong || query) && searchField("Find a chat", query, (query) => app.showList({ query })),
    chatList(app),
    account(app),
  );
}

/** @param {App} app */
function account(app) {
  const { state } = app.client.status;
  const isOn = state !== "offline";
  const label =
    state === "connecting" ? "Connecting…" : !isOn ? "Offline" : app.isAway ? "Away" : "Online";
  const picture = personAvatar(app.profileOf(app.user));
  const edit = {
    title: "Your profile",
    "aria-label": "Your profile",
    onclick: () => showProfile(app),
  };
  return h(
    "footer.account",
    {},
    app.may("profile.set") ? h("button.round.own", edit, picture) : picture,
    h(
      "div.who",
      {},
      h("strong", {}, isolatedText(app.nameOf(app.user))),
      h(
        "button.switch",
        {
          role: "switch",
          "aria-checked": isOn,
          "aria-label": "Online",
          title: "Go offline to see messages queue",
          onclick: () => (isOn ? app.client.disconnect() : app.client.connect()),
        },
        h("span.track"),
        label,
      ),
    ),
    iconButton("theme", "Light or dark", { onclick: switchTheme }),
    iconButton("leave", "Sign out", { onclick: () => askToSignOut(app) }),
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
