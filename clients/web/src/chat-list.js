// The rows of the sidebar.

import { LISTS, ROWS_AT_ONCE } from "./app.js";
import { badge, isolatedText, mentionBadge } from "./components.js";
import { h, memoizer } from "./dom.js";
import { textOfDraft } from "./drafts.js";
import {
  authorOf,
  kindOf,
  matches,
  pluralize,
  shortTime,
  textOf,
  titleOf,
  today,
} from "./format.js";
import { HomePage } from "./home.js";
import { icon } from "./icons.js";
import { kindsToStart, showNewChat } from "./new-chat.js";
import { chatAvatar, typingText } from "./person.js";
import { explain } from "./problems.js";
import { mayManage } from "./roles.js";
import { linkTo } from "./route.js";

/** @import { Conversation, Filter, Outgoing, Presence } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Profiles } from "./format.js" */

/** @typedef {Partial<Conversation> & Pick<Conversation, "kind" | "active_at">} Row */

/**
 * All but the entry that a row's look depends on.
 * @typedef {object} RowState
 * @property {boolean} isOpen
 * @property {Presence | undefined} presence
 * @property {Profiles} profiles
 * @property {readonly string[] | undefined} typing
 * @property {Outgoing | undefined} send The chat's latest pending send.
 * @property {string | undefined} draft
 * @property {number} requests How many people ask to join.
 * @property {number} day
 */

/** There may be thousands of rows, and the page is drawn at each keystroke. */
const memoized = memoizer();

/** @param {App} app */
export function chatList(app) {
  const snapshot = app.state.getSnapshot();
  const { name, query } = app.list;
  // A search of all chats finds the archived ones too.
  const filters = name === "all" && query ? [{}] : LISTS[name];
  const lists = filters.map((filter) => app.state.list(filter));
  const drafts = app.drafts.version;
  const inputs = [app.list, app.route, today(), drafts, app.requestCounts.counts, ...lists];
  return memoized(snapshot, inputs, () => rowsOf(app, filters) ?? noRows(app));
}

/**
 * @param {App} app
 * @param {Filter[]} filters
 */
function rowsOf(app, filters) {
  const { state, route } = app;
  const { pending, presence, profiles, typing } = state.getSnapshot();
  const { name, query, rows: limit } = app.list;
  const conversations = filters.flatMap((filter) => state.list(filter).conversations);
  const unfinished = filters.find((filter) => state.list(filter).more);
  const open =
    route.page === "chat" &&
    keyOf(state.entry(route.target) ?? { ...route.target, peer: route.target.to });
  const listed = new Set(conversations.map(keyOf));
  /**
   * Unsent text with no row: a first message, or one to a chat that the user is no longer in.
   * @type {Map<string, Row>}
   */
  const unlisted = new Map();
  /**
   * @param {Pick<Row, "conversation" | "peer">} chat
   * @param {number} at
   */
  const addRow = (chat, at) => {
    const title = chat.peer || "kind" in chat ? undefined : "Unsent";
    const kind = chat.peer ? "direct" : "group";
    if (name === "all" && !listed.has(keyOf(chat)))
      unlisted.set(keyOf(chat), { kind, title, active_at: at, ...chat });
    return keyOf(chat);
  };
  const drafts = new Map(
    app.drafts.written.flatMap((draft) => {
      const [{ target }, text] = [draft, textOfDraft(draft)];
      const chat = state.entry(target) ?? { conversation: target.conversation, peer: target.to };
      const isHidden = keyOf(chat) === open || ("archived" in chat && chat.archived);
      // The row would not lead to a thread's draft.
      return isHidden || target.thread_seq ? [] : [[addRow(chat, Date.now()), text]];
    }),
  );
  const latest = new Map(pending.map((send) => [addRow(chatOf(app, send), send.at), send]));
  const found = [...unlisted.values(), ...conversations].filter(
    (entry) =>
      !query ||
      matches(titleOf(entry, app.user, profiles), query) ||
      matches(entry.peer ?? "", query),
  );
  const day = today();
  const rows = found.slice(0, limit).map((entry) => {
    /** @type {RowState} */
    const how = {
      isOpen: keyOf(entry) === open,
      presence: presence.get(entry.peer ?? ""),
      profiles,
      typing: typing.get(entry.conversation ?? ""),
      send: latest.get(keyOf(entry)),
      draft: drafts.get(keyOf(entry)),
      requests: requestsFor(app, entry),
      day,
    };
    return memoized(entry, Object.values(how), () => row(app.user, entry, how));
  });
  if (rows.length === 0 && !query) return undefined;
  /** @param {{ target: HTMLElement }} event */
  const onscroll = ({ target: { scrollHeight, scrollTop, clientHeight } }) => {
    const isNearEnd = scrollHeight - scrollTop < 2 * clientHeight;
    if (isNearEnd && found.length > limit) app.showList({ rows: limit + ROWS_AT_ONCE });
  };
  const more = { disabled: !app.isOnline, onclick: () => state.loadMore(unfinished) };
  const hasMore = unfinished && found.length <= limit;
  return h(
    "ul.rows",
    { key: `${name} ${query}`, onscroll },
    rows,
    rows.length === 0 &&
      h("li.hint", {}, hasMore ? "None among the latest chats." : "No such chat."),
    hasMore && h("li.hint", {}, h("button", more, query ? "Look in older chats" : "Show more")),
  );
}

/**
 * @param {App} app
 * @param {Row} row
 */
function requestsFor({ state, requestCounts }, { conversation = "" }) {
  const count = requestCounts.counts.get(conversation) ?? 0;
  const entry = count > 0 && state.entry({ conversation });
  return entry && mayManage(entry) ? count : 0;
}

/** @param {Pick<Row, "conversation" | "peer">} chat */
function keyOf({ conversation, peer }) {
  return peer === undefined ? `${conversation}` : `@${peer}`;
}

/** @param {App} app */
function noRows(app) {
  const { status, conversations } = app.state.getSnapshot();
  const lists = LISTS[app.list.name].map((filter) => app.state.list(filter));
  const error = lists.find((list) => list.error)?.error;
  const isCutOff = status.state === "offline" || status.error;
  const waiting = isCutOff ? "Your chats load when you are back." : "Loading…";
  if (!lists.every(({ loaded }) => loaded))
    return h("div.rows.hint", {}, h("p", {}, error ? explain(error) : waiting));
  const all = conversations.length > 0 ? "All your chats are archived." : "No chats yet.";
  const text = { all, unread: "You have read everything.", archived: "Nothing is archived." };
  const start = h("button", { onclick: () => showNewChat(app) }, "Start one");
  return h(
    "div.rows.hint",
    {},
    h("p", {}, text[app.list.name]),
    app.list.name === "all" &&
      kindsToStart(app).length > 0 && [
        h("div.with-room", {}, start),
        h("div.on-phone", {}, new HomePage(app).view()),
      ],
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
 * @param {string} me
 * @param {Row} entry
 * @param {RowState} how
 */
function row(me, entry, how) {
  const { unread = 0, unread_mentions = 0, muted, pinned } = entry;
  const [href, title, kind] = [linkTo(entry), titleOf(entry, me, how.profiles), kindOf(entry, me)];
  const presence = kind === "direct" ? how.presence : undefined;
  return h(
    "li",
    { key: href },
    h(
      "a.row",
      { href, class: unread > 0 && !muted && "unread", "aria-current": how.isOpen && "page" },
      chatAvatar(entry, me, how.profiles, presence),
      h("span.title", {}, isolatedText(title), muted && icon("muted"), pinned && icon("pin")),
      h(
        "span.unseen",
        {},
        [presence?.state, muted && "muted", pinned && "pinned"].filter(Boolean).join(", "),
      ),
      h("time", {}, shortTime(entry.active_at)),
      preview(me, entry, how),
      unread + unread_mentions > 0 &&
        h(
          "span.badges",
          {},
          mentionBadge(unread_mentions),
          badge(unread, "unread", { isMuted: muted }),
        ),
    ),
  );
}

/**
 * @param {string} me
 * @param {Row} entry
 * @param {RowState} how
 */
function preview(me, { kind, peer, last }, { profiles, typing, send, draft, requests }) {
  if (typing) return h("span.preview.typing", {}, peer ? "typing…" : typingText(typing, profiles));
  if (send) {
    const mark = icon(send.error ? "alert" : send.sent ? "sent" : "clock");
    return h(
      "span.preview",
      {},
      mark,
      isolatedText(textOf({ ...send.fields, attachments: send.files })),
    );
  }
  if (draft) return h("span.preview", {}, h("span.danger", {}, "Draft: "), isolatedText(draft));
  const waiting = requests > 0 && [
    h("span.tag.tinted", {}, pluralize(requests, "join request")),
    " ",
  ];
  if (!last)
    return h("span.preview", {}, waiting, kind === "channel" ? "No posts yet" : "No messages yet");
  const isNamed = kind === "group" || (last.system && peer !== me);
  const author = last.from === me ? "You" : isNamed && authorOf(last, profiles);
  return h(
    "span.preview",
    {},
    waiting,
    last.thread_seq !== undefined && [icon("thread"), h("span.unseen", {}, "In a thread, ")],
    author && !last.deleted && [isolatedText(author), ": "],
    last.attachments && icon("attach"),
    isolatedText(textOf(last)),
  );
}
