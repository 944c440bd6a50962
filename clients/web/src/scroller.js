const AT_END_PX = 40;
const NEAR_START_PX = 400;

/** Keeps a list at its end while the user is there, and otherwise keeps what they read in place. */
export class Scroller {
  isAtEnd = true;
  #moved;
  /** @type {HTMLElement | undefined} */
  #element;
  /** @type {{ message: Element, top: number } | undefined} */
  #anchor;
  /** @type {Element | undefined} */
  #revealing;
  #top = 0;

  /** @param {() => void} moved Called when the user reaches or leaves either end. */
  constructor(moved) {
    this.#moved = moved;
  }

  props = {
    /** @param {HTMLElement} element */
    mounted: (element) => {
      this.#element = element;
      // As when a phone's keyboard comes up, or the draft grows by a line.
      new ResizeObserver(() => this.isAtEnd && this.restore()).observe(element);
    },
    onscroll: () => {
      const wasAtEnd = this.isAtEnd;
      this.#follow();
      if (wasAtEnd !== this.isAtEnd || this.isNearStart) this.#moved();
    },
  };

  get isNearStart() {
    return this.#element !== undefined && this.#element.scrollTop < NEAR_START_PX;
  }

  /** Before the list changes. */
  measure() {
    this.#follow();
    const edge = this.#element?.getBoundingClientRect().top ?? 0;
    const messages = this.isAtEnd ? [] : [...(this.#element?.querySelectorAll(".bubble") ?? [])];
    const message = messages.find((one) => one.getBoundingClientRect().bottom > edge);
    this.#anchor = message && { message, top: message.getBoundingClientRect().top };
  }

  /** After it has changed. */
  restore() {
    const [element, anchor] = [this.#element, this.#anchor];
    if (!element) return;
    const shift =
      anchor?.message.isConnected && anchor.message.getBoundingClientRect().top - anchor.top;
    if (this.isAtEnd) element.scrollTop = element.scrollHeight;
    else if (shift) element.scrollTop += shift;
    this.#top = element.scrollTop;
    if (this.#revealing) {
      this.#revealing.scrollIntoView({ block: "nearest" });
      this.#revealing = undefined;
      this.#follow();
      this.#moved();
    }
  }

  /**
   * Starts the reading there, unless it shows from the end anyway.
   * @param {Element} line
   */
  reveal(line) {
    this.#revealing = line;
  }

  toEnd() {
    this.isAtEnd = true;
    this.restore();
    this.#moved();
  }

  /** Only scrolling up leaves the end. A list that has grown or shrunk does not. */
  #follow() {
    if (!this.#element) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#element;
    const isClose = scrollHeight - scrollTop - clientHeight < AT_END_PX;
    this.isAtEnd = isClose || (this.isAtEnd && scrollTop >= this.#top);
    this.#top = scrollTop;
  }
}
