import { onScreen } from "../../js/src/index.js";
import { Scroller } from "./scroller.js";

/** @import { Place, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** Only the messages in view, and this many on each side, are in the page. */
const MARGIN = 50;
/** With fewer than this left on one side, more are drawn or loaded. */
const MIN_MARGIN = 20;
const AT_END_PX = 40;
/** Leaves room for the line above the first new message. */
const TOP_PX = 64;
/** No message is lower than this. */
const MESSAGE_PX = 30;

/** @param {Element | undefined} bubble */
const seqOf = (bubble) => Number(/** @type {HTMLElement | undefined} */ (bubble)?.dataset.seq);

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
  #app;
  #target;
  #scroller = new Scroller(".bubble[data-seq]");
  /** Where to go once it is loaded. @type {Place | undefined} */
  #goal;
  /** Where to scroll after this draw. @type {{ seq: number, isSought: boolean } | "end" | undefined} */
  #move;
  /** The last message that was drawn while the user was looking at the end. */
  #shownSeq = 0;
  /** The conversation's last message is among those drawn. */
  #hasEnd = false;
  #scrollTop = 0;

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
    /** @param {HTMLElement} element */
    mounted: (element) => {
      this.#scroller.element = element;
      // The list shrinks when a phone's keyboard opens, or the draft grows by a line.
      new ResizeObserver(this.#app.redraw).observe(element);
    },
    onscroll: () => {
      const wasAtEnd = this.isAtEnd;
      this.#followUser();
      if (this.#look() || wasAtEnd !== this.isAtEnd) this.#app.redraw();
    },
  };

  /** @param {Place} place */
  goTo(place) {
    this.#goal = place;
    this.#app.state.jumpTo(this.#target, place);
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
    this.#move = this.#nextMove(timeline, inView.length === 0);
    const screenful = Math.ceil(innerHeight / MESSAGE_PX);
    if (this.#move) {
      const seq = this.#move === "end" ? last : Math.min(Math.max(this.#move.seq, first), last);
      if (this.#move !== "end") this.#move.seq = seq;
      this.range = { first: seq - screenful - MARGIN, last: seq + screenful + MARGIN };
    } else if (this.#isNearEdge(inView, this.range)) {
      this.range = { first: Math.min(...inView) - MARGIN, last: Math.max(...inView) + MARGIN };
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
      scroller.place(item, move.isSought ? element.clientHeight / 3 : TOP_PX);
      if (move.isSought) highlight(item);
    } else if (move) {
      element.scrollTop = element.scrollHeight;
    } else {
      scroller.restore();
    }
    this.#scrollTop = element.scrollTop;
    this.isAtEnd = this.#hasEnd && scroller.distanceToEnd < (move || wasAtEnd ? AT_END_PX : 1);
    if (this.#look() || wasAtEnd !== this.isAtEnd) this.#app.redraw();
  }

  /**
   * @param {Timeline} timeline
   * @param {boolean} isLost None of the messages that were in view is loaded.
   * @returns {{ seq: number, isSought: boolean } | "end" | undefined}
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

  /** Only scrolling up leaves the end. A list that has grown or shrunk does not. */
  #followUser() {
    const { scrollTop = 0 } = this.#scroller.element ?? {};
    if (scrollTop === this.#scrollTop) return;
    const isClose = this.#hasEnd && this.#scroller.distanceToEnd < AT_END_PX;
    if (isClose && !this.isAtEnd) this.#shownSeq = seqOf(this.#scroller.inView.at(-1)) || 0;
    this.isAtEnd = isClose || (this.isAtEnd && scrollTop > this.#scrollTop);
    this.#scrollTop = scrollTop;
  }

  /**
   * Reports what is on screen, and asks for the pages that the user is getting close to.
   * @returns {boolean} Whether something else has to be drawn.
   */
  #look() {
    const [{ state, dialogs }, { element }] = [this.#app, this.#scroller];
    const seen = element && dialogs.length === 0 ? onScreen(element, "[data-seq]").map(seqOf) : [];
    state.markSeen(this.#target, seen);
    if (this.isAtEnd) this.#shownSeq = Math.max(this.#shownSeq, ...seen);
    const { messages, firstUnread = Infinity } = state.timeline(this.#target);
    const inView = this.#scroller.inView.map(seqOf);
    const [top = 0, bottom = 0] = [inView[0], inView.at(-1)];
    const [first, last] = [messages[0]?.seq ?? 0, messages.at(-1)?.seq ?? 0];
    if (top - first < MIN_MARGIN) state.loadOlder(this.#target);
    if (last - bottom < MIN_MARGIN) state.loadNewer(this.#target);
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
    return inView.some((seq) => seq - first < MIN_MARGIN || last - seq < MIN_MARGIN);
  }
}

/** @param {HTMLElement} message */
function highlight(message) {
  message.focus({ preventScroll: true });
  message.animate({ backgroundColor: ["var(--caution)", "transparent"] }, 2000);
}
