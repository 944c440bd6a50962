import { indexOfSeq, messageAt } from "../../js/src/index.js";
import { marksIn } from "./bubble.js";
import { changeLine } from "./change-line.js";
import { isolatedText, whenFocusLeaves } from "./components.js";
import { h, memoizer } from "./dom.js";
import { authorOf, dayName, daysBetween, pluralize, textOf, today } from "./format.js";
import { hookWaitMs, messageItem, NO_ROOT, pendingItem, rootItem } from "./message.js";
import { isTimedOut, mayModerate, mayPin, onlyAdminsWrite } from "./roles.js";
import { linkTo } from "./route.js";

/** @import { Message, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Composer } from "./composer.js" */
/** @import { DisplayState } from "./message-actions.js" */
/** @import { Viewport } from "./viewport.js" */

/** One sender's messages that are closer in time than this form a run, under one avatar. */
const RUN_MS = 5 * 60_000;

/** The messages of a conversation. They are one tab stop, and the arrow keys move among them. */
export class MessageList {
  #viewport;
  #memoized = memoizer();
  /** @type {number | undefined} */
  #selected;
  /** @type {number | undefined} */
  #pickerFor;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {Composer} composer
   * @param {Viewport} viewport
   */
  constructor(app, target, composer, viewport) {
    this.app = app;
    this.target = target;
    this.composer = composer;
    this.#viewport = viewport;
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

  /** @param {Message} message It may be in a thread, or outside this one. */
  jump = ({ seq, thread_seq }) => {
    if (thread_seq === this.target.thread_seq) this.#viewport.goTo(seq);
    else location.hash = `${linkTo({ ...this.target, thread_seq })}&at=${seq}`;
  };

  /** @param {Timeline} timeline */
  view(timeline) {
    const { range, lastInView } = this.#viewport;
    const choices = [this.#selected, this.#pickerFor, lastInView];
    const waitMs = Math.max(0, ...timeline.pending.map(hookWaitMs));
    if (waitMs > 0) this.app.redrawIn(waitMs % 1000 || 1000);
    const inputs = [
      Math.ceil(waitMs / 1000),
      range.first,
      range.last,
      ...choices,
      this.app.client.status,
      this.app.profiles,
      today(),
      this.app.state.unreadThreads(this.target),
      isTimedOut(timeline.entry),
    ];
    return this.#memoized(timeline, inputs, () => this.#log(timeline));
  }

  /** @param {Timeline} timeline */
  #log(timeline) {
    const { messages, root, more, moreAfter } = timeline;
    const { user, isOnline } = this.app;
    const { range } = this.#viewport;
    const [start, end] = [indexOfSeq(messages, range.first), indexOfSeq(messages, range.last + 1)];
    const hasEnd = !moreAfter && end === messages.length;
    const last = messages.at(-1);
    const continues = isRun(last, { from: user, at: timeline.pending[0]?.at ?? 0 });
    const waiting = timeline.pending.map((send, index) => {
      const quoted = messageAt(timeline, send.fields.reply_to_seq);
      const startsRun = index === 0 && !continues;
      return pendingItem(this, send, { quoted, startsRun, after: last?.seq ?? 0 });
    });
    /** @param {string} which */
    const loading = (which) =>
      h("p.hint", {}, isOnline ? "Loading…" : `${which} messages load when you are back.`);
    /** @param {HTMLElement} list */
    const mounted = (list) => whenFocusLeaves(list, () => this.select(undefined));
    return h(
      "section.log",
      {
        "aria-label": this.target.thread_seq ? "Replies" : "Messages",
        mounted,
        onkeydown: (event) => this.#onKeyDown(event),
      },
      more && start === 0 && loading("Older"),
      this.target.thread_seq !== undefined &&
        timeline.loaded &&
        !more &&
        start === 0 &&
        (root ? rootItem(this, root) : h("p.hint", {}, NO_ROOT)),
      h("ol", {}, this.#items(timeline, start, end)),
      moreAfter && end === messages.length && loading("Newer"),
      // With no connection the end may be out of reach, and what was written must still show.
      (hasEnd || (!isOnline && end === messages.length)) &&
        waiting.length > 0 &&
        h("ol", {}, waiting),
      // Only the last message is announced. A live list would read out each page of history,
      // and a message that is being streamed at each word.
      h(
        "p.unseen",
        { "aria-live": "polite" },
        last &&
          !moreAfter &&
          last.from !== user &&
          `${authorOf(last, this.app.profiles)}: ${last.streaming ? "writing" : textOf(last)}`,
      ),
    );
  }

  /**
   * @param {Timeline} timeline
   * @param {number} start The index of the first message to draw.
   * @param {number} end
   */
  #items(timeline, start, end) {
    const { entry, messages, members, changes, newMessages } = timeline;
    const { user, isOnline, profiles } = this.app;
    const markOf = marksIn(timeline, user);
    const peer = members.find((one) => one.user === entry?.peer);
    const drawn = messages.slice(start, end);
    // Focusing a message scrolls to it, so the tab stop is one that is in view.
    const wanted = this.#selected ?? this.#viewport.lastInView;
    const tabStop = (drawn.find(({ seq }) => seq === wanted) ?? drawn.at(-1))?.seq;
    // A change may follow a reply, which is not here.
    const changesAfter = Map.groupBy(
      changes,
      ({ last_seq }) => messages[indexOfSeq(messages, last_seq + 1) - 1]?.seq ?? 0,
    );
    const unreadThreads = new Map(
      this.app.state.unreadThreads(this.target).items.map((one) => [one.thread_seq, one]),
    );
    const above = messages[start - 1];
    let lastAt = above && (changesAfter.get(above.seq)?.at(-1) ?? above).at;
    /** @param {number} at Returns the day's name, if the line above is of another day. */
    const newDay = (at) => {
      const isNew = lastAt === undefined || daysBetween(lastAt, at) !== 0;
      lastAt = at;
      return isNew && dayName(at);
    };
    /** @param {number} seq */
    const linesAfter = (seq) =>
      (changesAfter.get(seq) ?? []).flatMap((change) => {
        const day = newDay(change.at);
        return [
          day && h("li.divider", { key: `day ${change.id}` }, day),
          changeLine(change, user, profiles, seq || (messages[0]?.seq ?? 0)),
        ];
      });
    const opening = start === 0 && linesAfter(0);
    const items = drawn.flatMap((message, index) => {
      const { seq, at } = message;
      const before = messages[start + index - 1];
      const day = newDay(at);
      const isNewPeer = peer && before && before.at < peer.joined_at && peer.joined_at <= at;
      const isFirstNew = seq === newMessages?.seq;
      /** @type {DisplayState} */
      const display = {
        kind: entry?.kind,
        role: entry?.role,
        isFrozen: entry?.frozen === true,
        isTimedOut: isTimedOut(entry),
        mayPin: mayPin(entry),
        mayModerate: mayModerate(entry),
        isWritable: entry?.kind === "direct" ? entry.peer !== undefined : !onlyAdminsWrite(entry),
        profiles,
        isOnline,
        startsRun:
          day !== false ||
          isNewPeer ||
          isFirstNew ||
          changesAfter.has(before?.seq ?? 0) ||
          !isRun(before, message),
        mark: message.from === user && markOf(message),
        quoted: messageAt(timeline, message.reply_to_seq),
        isTabbable: seq === tabStop,
        isPicking: seq === this.#pickerFor,
        unreadReplies: unreadThreads.get(seq)?.unread ?? 0,
        unreadMentions: unreadThreads.get(seq)?.unread_mentions ?? 0,
      };
      return [
        isNewPeer && newPeerLine(peer.user),
        isFirstNew
          ? h(
              "li.divider.new",
              { key: "new" },
              day && `${day} · `,
              pluralize(newMessages.count, "new message"),
            )
          : day && h("li.divider", { key: `day ${seq}` }, day),
        this.#memoized(message, Object.values(display), () => messageItem(this, message, display)),
        ...linesAfter(seq),
      ];
    });
    return [opening, items];
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || this.#selected === undefined) return;
    event.preventDefault();
    const { messages } = this.app.state.timeline(this.target);
    const next = messages[indexOfSeq(messages, this.#selected) + step];
    document.getElementById(`message-${next?.seq}`)?.focus();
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
 * @param {Pick<Message, "from" | "at" | "system">} message
 */
function isRun(before, { from, at, system }) {
  return (
    before !== undefined &&
    before.from === from &&
    before.system === system &&
    at - before.at < RUN_MS
  );
}
