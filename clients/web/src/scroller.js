const AT_END_PX = 40;
const NEAR_EDGE_PX = 400;

/** Keeps a list at its end while the user is there, and otherwise keeps what they read in place. */
export class Scroller {
  isAtEnd = true;
  #onMoved;
  /** @type {HTMLElement | undefined} */
  #element;
  /** @type {{ message: Element, top: number } | undefined} */
  #anchor;
  /** @type {{ line: Element, block: ScrollLogicalPosition } | undefined} */
  #revealing;
  #top = 0;
  #hasEnd = true;
  /** The user has asked for an end that is still loading. */
  #wantsEnd = false;

  /** @param {() => void} onMoved Called when the user reaches or leaves either end. */
  constructor(onMoved) {
    this.#onMoved = onMoved;
  }

  props = {
    /** @param {HTMLElement} element */
    mounted: (element) => {
      this.#element = element;
      // The list shrinks when a phone's keyboard opens, or the draft grows by a line.
      new ResizeObserver(() => this.isAtEnd && this.restore()).observe(element);
    },
    onscroll: () => {
      const wasAtEnd = this.isAtEnd;
      this.#updateIsAtEnd();
      if (wasAtEnd !== this.isAtEnd || this.isNearStart || (!this.#hasEnd && this.isNearEnd))
        this.#onMoved();
    },
  };

  get isNearStart() {
    return this.#element !== undefined && this.#element.scrollTop < NEAR_EDGE_PX;
  }

  get isNearEnd() {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = this.#element ?? {};
    return scrollHeight - scrollTop - clientHeight < NEAR_EDGE_PX;
  }

  /**
   * Notes the scroll position. Call it before the list changes.
   * @param {boolean} hasEnd False if newer messages are missing, so that there is no end to keep to.
   */
  measure(hasEnd) {
    this.#updateIsAtEnd();
    this.#hasEnd = hasEnd;
    this.isAtEnd &&= hasEnd || this.#wantsEnd;
    this.#wantsEnd &&= !hasEnd;
    const edge = this.#element?.getBoundingClientRect().top ?? 0;
    const messages = this.isAtEnd ? [] : [...(this.#element?.querySelectorAll(".bubble") ?? [])];
    const message = messages.find((one) => one.getBoundingClientRect().bottom > edge);
    this.#anchor = message && { message, top: message.getBoundingClientRect().top };
  }

  /** Restores the scroll position. Call it after the list has changed. */
  restore() {
    const [element, anchor] = [this.#element, this.#anchor];
    if (!element) return;
    const shift =
      anchor?.message.isConnected && anchor.message.getBoundingClientRect().top - anchor.top;
    if (this.isAtEnd) element.scrollTop = element.scrollHeight;
    else if (shift) element.scrollTop += shift;
    this.#top = element.scrollTop;
    if (this.#revealing) {
      this.#revealing.line.scrollIntoView({ block: this.#revealing.block });
      this.#revealing = undefined;
      this.#updateIsAtEnd();
      this.#onMoved();
    }
  }

  /**
   * Scrolls the line into view at the next `restore`, unless it is visible already.
   * @param {Element} line
   * @param {ScrollLogicalPosition} [block]
   */
  reveal(line, block = "nearest") {
    this.#revealing = { line, block };
  }

  toEnd() {
    this.isAtEnd = true;
    this.#wantsEnd = !this.#hasEnd;
    this.restore();
    this.#onMoved();
  }

  /** Only scrolling up leaves the end. A list that has grown or shrunk does not. */
  #updateIsAtEnd() {
    if (!this.#element) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#element;
    const isClose = scrollHeight - scrollTop - clientHeight < AT_END_PX;
    this.isAtEnd = (isClose && this.#hasEnd) || (this.isAtEnd && scrollTop >= this.#top);
    this.#top = scrollTop;
  }
}
