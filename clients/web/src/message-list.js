import { marksIn, messageAt } from "./bubble.js";
import { changeLine } from "./change-line.js";
import { isolatedText, whenFocusLeaves } from "./components.js";
import { h, memoizer } from "./dom.js";
import { dayName, daysBetween, pluralize, textOf } from "./format.js";
import { messageItem, pendingItem } from "./message.js";

/** @import { Message, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Composer } from "./composer.js" */
/** @import { DisplayState } from "./message.js" */
/** @import { Scroller } from "./scroller.js" */

/** One sender's messages that are closer in time than this form a run, under one avatar. */
const RUN_MS = 5 * 60_000;

/** The messages of a conversation. They are one tab stop, and the arrow keys move among them. */
export class MessageList {
  /**
   * What was unread on opening. The line above it stays while the user reads.
   * @type {{ after: number, count: number } | undefined}
   */
  unread;
  #scroller;
  #memoized = memoizer();
  /** @type {number | undefined} */
  #selected;
  /** @type {number | undefined} */
  #pickerFor;
  /** The message that gets the focus once it is loaded. @type {number | undefined} */
  #sought;
  #target;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {Composer} composer
   * @param {Scroller} scroller
   */
  constructor(app, target, composer, scroller) {
    this.#target = target;
    this.app = app;
    this.composer = composer;
    this.#scroller = scroller;
  }

  /** @param {number | undefined} seq */
  select(seq) {
    this.#selected = seq;
    this.app.redraw();
  }

  /** @param {number | undefined} seq The message whose reaction picker is open. */
  openPicker(seq) {
    this.#pickerFor = seq;
    this.app.redraw();
  }

  /** @param {number} seq */
  jump = (seq) => {
    this.#sought = seq;
    this.app.state.jumpTo(this.#target, seq);
    this.app.redraw();
  };

  toEnd() {
    this.#sought = undefined;
    this.app.state.jumpTo(this.#target);
    this.#scroller.toEnd();
  }

  /** Call it after drawing, before the scroll position is restored. */
  drawn() {
    const element = this.#sought && document.getElementById(`message-${this.#sought}`);
    if (!element) return;
    this.#sought = undefined;
    element.focus({ preventScroll: true });
    this.#scroller.reveal(element, "center");
  }

  /** @param {Timeline} timeline */
  view(timeline) {
    const { messages, more, moreAfter } = timeline;
    const pending = moreAfter ? [] : timeline.pending;
    const { user, isOnline } = this.app;
    const last = messages.at(-1);
    const continues = isRun(last, { from: user, at: pending[0]?.at ?? 0 });
    const waiting = pending.map((send, index) => {
      const quoted = messageAt(timeline, send.fields.reply_to_seq);
      return pendingItem(this, send, { quoted, startsRun: index === 0 && !continues });
    });
    /** @param {HTMLElement} list */
    const mounted = (list) => whenFocusLeaves(list, () => this.select(undefined));
    return h(
      "section.log",
      { "aria-label": "Messages", mounted, onkeydown: (event) => this.#onKeyDown(event) },
      more &&
        h(
          "p.hint",
          {},
          isOnline ? "Loading older messages…" : "Older messages load when you are back.",
        ),
      h("ol", {}, this.#items(timeline), waiting),
      moreAfter &&
        h(
          "p.hint",
          {},
          isOnline ? "Loading newer messages…" : "Newer messages load when you are back.",
        ),
      // Only the last message is announced. A live list would read out each page of history.
      h(
        "p.unseen",
        { "aria-live": "polite" },
        last && !moreAfter && last.from !== user && `${last.from ?? "The app"}: ${textOf(last)}`,
      ),
    );
  }

  /** @param {Timeline} timeline */
  #items(timeline) {
    const { entry, messages, members, changes } = timeline;
    const { user, isOnline } = this.app;
    const markOf = marksIn(timeline, user);
    const { after = 0, count = 0 } = this.unread ?? {};
    const firstUnread = count > 0 && messages.find(({ seq, from }) => seq > after && from !== user);
    const peer = members.find((one) => one.user === entry?.peer);
    const tabStop = this.#selected ?? messages.at(-1)?.seq;
    const firstSeq = messages[0]?.seq ?? Infinity;
    const changesAfter = Map.groupBy(changes, ({ last_seq }) =>
      last_seq < firstSeq ? 0 : last_seq,
    );
    const items = messages.flatMap((message, index) => {
      const { seq, at } = message;
      const before = messages[index - 1];
      const day = (!before || daysBetween(before.at, at) !== 0) && dayName(at);
      const isNewPeer = peer && before && before.at < peer.joined_at && peer.joined_at <= at;
      /** @type {DisplayState} */
      const display = {
        kind: entry?.kind,
        role: entry?.frozen ? undefined : entry?.role,
        isOnline,
        startsRun:
          day !== false ||
          isNewPeer ||
          message === firstUnread ||
          changesAfter.has(seq - 1) ||
          !isRun(before, message),
        mark: message.from === user && markOf(message),
        quoted: messageAt(timeline, message.reply_to_seq),
        isTabbable: seq === tabStop,
        isPicking: seq === this.#pickerFor,
      };
      return [
        isNewPeer && newPeerLine(peer.user),
        message === firstUnread
          ? h(
              "li.divider.new",
              { key: "new", mounted: (line) => this.#scroller.reveal(line) },
              day && `${day} · `,
              pluralize(count, "new message"),
            )
          : day && h("li.divider", { key: `day ${seq}` }, day),
        this.#memoized(message, Object.values(display), () => messageItem(this, message, display)),
        ...(changesAfter.get(seq) ?? []).map(changeLine),
      ];
    });
    return [changesAfter.get(0)?.map(changeLine), items];
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || this.#selected === undefined) return;
    event.preventDefault();
    document.getElementById(`message-${this.#selected + step}`)?.focus();
  }
}

/** @param {string} name */
function newPeerLine(name) {
  return h(
    "li.divider.new-peer",
    { key: "new peer" },
    h(
      "p",
      {},
      "The name ",
      isolatedText(name),
      " now belongs to a new account, which cannot read the messages above.",
    ),
  );
}

/**
 * @param {Message | undefined} before
 * @param {Pick<Message, "from" | "at">} message
 */
function isRun(before, { from, at }) {
  return before !== undefined && before.from === from && at - before.at < RUN_MS;
}
