import { indexOfSeq, onScreen } from "../../js/src/index.js";
import { depthOfMark } from "./found-words.js";
import { positionOf, shifted } from "./positions.js";
import { Scroller } from "./scroller.js";

/** @import { Place, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** @typedef {{ seq: number, isSought: boolean } | "end"} Move */

/** Only the messages in view, and this many on each side, are in the page. */
const MARGIN = 50;
/** With fewer than this left on one side, more are drawn or loaded. */
const MIN_MARGIN = 20;
const AT_END_PX = 40;
/** Leaves room for the line above the first new message. */
const TOP_PX = 64;
/** No message is lower than this. */
const MESSAGE_PX = 30;
/** A burst of up to this many, before the user's eyes, is scrolled through a screen at a time. */
const MAX_BURST = 60;
const SCREEN_MS = 300;

/**
 * A message's `seq`. A line that is no message has that of the message above it.
 * @param {Element | undefined} item
 */
const seqOf = (item) => Number(item?.getAttribute("data-seq") ?? item?.getAttribute("data-after"));

/**
 * Which of a timeline's messages are drawn, where the list is scrolled to, and what the user sees.
 * The list follows new messages while it is at its end, but never scrolls one past unseen.
 */
export class Viewport {
  /** The `seq` of the first and the last message to draw. */
  range = { first: 0, last: 0 };
  isAtEnd = false;
  /** There are unread messages above those in view. */
  hasUnreadAbove = false;
  /** @type {number | undefined} */
  lastInView;
  #app;
  #target;
  #scroller = new Scroller("[data-seq], [data-after]");
  /** Where to go once it is loaded. @type {Place | undefined} */
  #goal;
  /** Where to scroll after this draw. @type {Move | undefined} */
  #move;
  /** What the next draw does in any case. @type {Move | undefined} */
  #forcedMove;
  /** The last message that was drawn while the user was looking at the end. */
  #shownSeq = 0;
  /** The conversation's last message is among those drawn. */
  #hasEnd = false;
  #scrollTop = 0;
  /** Runs while a burst is being scrolled through. @type {ReturnType<typeof setTimeout> | undefined} */
  #burstTimer;
  /** This draw follows messages that have arrived before the user's eyes. */
  #isBurst = false;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {Place} place
   */
  constructor(app, target, place) {
    this.#app = app;
    this.#target = target;
    this.#goal = place;
  }

  /** For the element that scrolls. */
  props = {
    // A click beside the messages then leaves the keys to this list.
    tabindex: -1,
    /** @param {HTMLElement} element */
    mounted: (element) => {
      this.#scroller.element = element;
      // The list shrinks when a phone's keyboard opens, or the draft grows by a line.
      new ResizeObserver(this.#app.redraw).observe(element);
    },
    onscroll: () => {
      if (this.#scroller.isReflowed) return this.#app.redraw();
      const wasAtEnd = this.isAtEnd;
      this.#scroller.measure();
      this.#followUser();
      if (this.#look() || wasAtEnd !== this.isAtEnd) this.#app.redraw();
    },
  };

  get isFollowing() {
    return this.isAtEnd || this.#burstTimer !== undefined;
  }

  /** @param {Place} place */
  goTo(place) {
    const { state, isOnline } = this.#app;
    this.#endBurst();
    this.#goal = place;
    state.jumpTo(this.#target, place);
    if (isOnline || !state.timeline(this.#target).seeking) return;
    // Below the loaded messages are a note about the rest, and whatever waits to be sent.
    if (place === "latest") {
      this.#forcedMove = "end";
      return;
    }
    this.#app.showToast("Those messages load when you are back online.");
    this.#dropGoal();
  }

  /**
   * The keys that scroll, wherever in the chat the focus is.
   * @param {KeyboardEvent & { target: Element }} event
   */
  onKeyDown(event) {
    const { element } = this.#scroller;
    const pages = { PageUp: -1, PageDown: 1 }[event.key];
    /** @type {Place | undefined} */
    const end = { Home: 1, End: /** @type {const} */ ("latest") }[event.key];
    if (pages) element?.scrollBy(0, pages * (element.clientHeight - TOP_PX));
    else if (end && !event.target.matches("textarea")) this.goTo(end);
    else return;
    event.preventDefault();
  }

  close() {
    this.#endBurst();
  }

  /**
   * Call it before each draw.
   * @param {Timeline} timeline
   */
  plan(timeline) {
    const { messages, moreAfter } = timeline;
    const [first, last] = [messages[0]?.seq ?? 0, messages.at(-1)?.seq ?? 0];
    this.#followUser();
    this.#scroller.measure();
    const inView = this.#scroller.inView.map(seqOf).filter((seq) => seq >= first && seq <= last);
    const isFollowing = this.isAtEnd && this.#goal === undefined;
    this.#move = this.#forcedMove ?? this.#nextMove(timeline, inView.length === 0);
    const next = typeof this.#move === "object" ? this.#move.seq : undefined;
    // What has a line above it already was missed, and waits for the user.
    const isMissed = next === undefined || next === timeline.newMessages?.seq;
    this.#isBurst = isFollowing && !isMissed && this.#countBetween(next, last) < MAX_BURST;
    const screenful = Math.ceil(innerHeight / MESSAGE_PX);
    if (this.#move) {
      const seq = this.#move === "end" ? last : nearestIn(messages, this.#move.seq);
      if (this.#move !== "end") this.#move.seq = seq;
      this.range = this.#rangeAround([seq], screenful + MARGIN);
    } else if (!this.#scroller.isReflowed && this.#isNearEdge(inView, this.range)) {
      this.range = this.#rangeAround(inView, MARGIN);
    }
    this.#hasEnd = !moreAfter && this.range.last >= last;
  }

  /** Call it after each draw. */
  drawn() {
    const [scroller, move, wasAtEnd] = [this.#scroller, this.#move, this.isAtEnd];
    const { element } = scroller;
    if (!element?.isConnected) return;
    const item = typeof move === "object" && document.getElementById(`message-${move.seq}`);
    if (item) {
      scroller.place(item, move.isSought ? element.clientHeight / 3 - depthOfMark(item) : TOP_PX);
      if (move.isSought) highlight(item);
    } else if (move) {
      element.scrollTop = element.scrollHeight;
    } else {
      scroller.restore();
    }
    scroller.settle();
    this.#scrollTop = element.scrollTop;
    this.isAtEnd = this.#hasEnd && scroller.distanceToEnd < (move || wasAtEnd ? AT_END_PX : 1);
    if (this.#isBurst && !this.isAtEnd && this.#isWatched) this.#continueBurst();
    const lineSeq = () => this.#app.state.timeline(this.#target).newMessages?.seq;
    const before = lineSeq();
    if (this.#look() || wasAtEnd !== this.isAtEnd) this.#app.redraw();
    // The line that is about to be drawn would push out of view what has just counted as seen.
    this.#forcedMove = item && lineSeq() !== before ? move : undefined;
  }

  /**
   * @param {Timeline} timeline
   * @param {boolean} isLost None of the messages that were in view is loaded.
   * @returns {Move | undefined}
   */
  #nextMove({ messages, loaded, seeking, firstUnread }, isLost) {
    const [goal, last] = [this.#goal, messages.at(-1)?.seq ?? 0];
    if (goal !== undefined && loaded && !seeking) {
      this.#goal = undefined;
      if (typeof goal === "number") return { seq: goal, isSought: true };
      this.#shownSeq = goal === "latest" ? last : 0;
    } else if (!isLost && !this.isAtEnd) {
      return undefined;
    } else if (goal !== undefined) {
      // With no connection, what is cached shows until the place can be loaded.
      return "end";
    } else if (isLost) {
      // After a clear or a restore, these numbers may belong to other messages.
      this.#shownSeq = Math.min(this.#shownSeq, last);
    }
    const seq = Math.max(firstUnread ?? Infinity, this.#shownSeq + 1);
    return seq <= last ? { seq, isSought: false } : "end";
  }

  get #isWatched() {
    return !document.hidden && this.#app.dialogs.length === 0;
  }

  #continueBurst() {
    this.#burstTimer ??= setTimeout(() => {
      this.#burstTimer = undefined;
      this.#shownSeq = Math.max(this.#shownSeq + 1, this.lastInView ?? 0);
      this.isAtEnd = this.#isWatched;
      this.#app.redraw();
    }, SCREEN_MS);
  }

  #endBurst() {
    clearTimeout(this.#burstTimer);
    this.#burstTimer = undefined;
  }

  /** A place that loads only much later must not pull the user away from what they do then. */
  #dropGoal() {
    if (this.#goal === undefined || this.lastInView === undefined) return;
    this.#goal = undefined;
    this.#app.state.jumpTo(this.#target, this.lastInView);
  }

  /** Only scrolling up leaves the end. A list that has grown or shrunk does not. */
  #followUser() {
    const { scrollTop = 0 } = this.#scroller.element ?? {};
    if (scrollTop === this.#scrollTop || this.#scroller.isReflowed) return;
    if (scrollTop < this.#scrollTop) this.#endBurst();
    if (!this.#app.isOnline && scrollTop < this.#scrollTop) this.#dropGoal();
    // While a message grows, each draw would undo the first pixels of a scroll up.
    const isLeaving = scrollTop < this.#scrollTop && this.#messages.at(-1)?.streaming;
    const isClose = this.#hasEnd && this.#scroller.distanceToEnd < (isLeaving ? 1 : AT_END_PX);
    if (isClose && !this.isAtEnd) this.#shownSeq = seqOf(this.#scroller.inView.at(-1)) || 0;
    this.isAtEnd = isClose || (this.isAtEnd && scrollTop > this.#scrollTop);
    this.#scrollTop = scrollTop;
  }

  /**
   * Reports what is on screen, and asks for the pages that the user is getting close to.
   * @returns {boolean} Whether something else has to be drawn.
   */
  #look() {
    const [{ state }, { element }] = [this.#app, this.#scroller];
    const seen = element && this.#isWatched ? onScreen(element, "[data-seq]").map(seqOf) : [];
    state.markSeen(this.#target, seen);
    this.lastInView = seen.at(-1) ?? this.lastInView;
    if (this.isAtEnd) this.#shownSeq = Math.max(this.#shownSeq, ...seen);
    const { messages, firstUnread = Infinity } = state.timeline(this.#target);
    const inView = this.#scroller.inView.map(seqOf);
    const [top = 0, bottom = 0] = [inView[0], inView.at(-1)];
    const [first, last] = [messages[0]?.seq ?? 0, messages.at(-1)?.seq ?? 0];
    if (this.#countBetween(first, top) < MIN_MARGIN) state.loadOlder(this.#target);
    if (this.#countBetween(bottom, last) < MIN_MARGIN) state.loadNewer(this.#target);
    const hadUnreadAbove = this.hasUnreadAbove;
    this.hasUnreadAbove = firstUnread < (seen[0] ?? top);
    return (
      hadUnreadAbove !== this.hasUnreadAbove ||
      (!this.isAtEnd && this.#isNearEdge(inView, this.range))
    );
  }

  /**
   * @param {number[]} inView
   * @param {{ first: number, last: number }} range
   */
  #isNearEdge(inView, { first, last }) {
    return inView.some(
      (seq) => Math.min(this.#countBetween(first, seq), this.#countBetween(seq, last)) < MIN_MARGIN,
    );
  }

  get #messages() {
    return this.#app.state.timeline(this.#target).messages;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  #countBetween(from, to) {
    const messages = this.#messages;
    return positionOf(messages, to) - positionOf(messages, from);
  }

  /**
   * @param {number[]} seqs
   * @param {number} margin
   */
  #rangeAround(seqs, margin) {
    return {
      first: shifted(this.#messages, Math.min(...seqs), -margin),
      last: shifted(this.#messages, Math.max(...seqs), margin),
    };
  }
}

/**
 * Returns the first loaded `seq` from this one on, or else the last.
 * @param {Timeline["messages"]} messages
 * @param {number} seq
 */
function nearestIn(messages, seq) {
  return (messages[indexOfSeq(messages, seq)] ?? messages.at(-1))?.seq ?? 0;
}

/** @param {HTMLElement} message */
function highlight(message) {
  if (!document.activeElement?.matches("textarea")) message.focus({ preventScroll: true });
  message.animate({ backgroundColor: ["var(--caution)", "transparent"] }, 2000);
}
