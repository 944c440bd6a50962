/**
 * An item, and how far below the top of the list it is.
 * @typedef {{ id: string, offset: number }} Anchor
 */

/** Keeps what the user is reading in place while items are added or removed above it. */
export class Scroller {
  /** @type {HTMLElement | undefined} */
  element;
  /** @type {Anchor | undefined} */
  anchor;
  #selector;
  #width = 0;

  /** @param {string} selector Matches the items, each of which has an `id`. */
  constructor(selector) {
    this.#selector = selector;
  }

  /** How far the list can still scroll down. */
  get distanceToEnd() {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = this.element ?? {};
    return scrollHeight - scrollTop - clientHeight;
  }

  /** The items of which any part is in view. */
  get inView() {
    const { top = 0, bottom = 0 } = this.element?.getBoundingClientRect() ?? {};
    return [...(this.element?.querySelectorAll(this.#selector) ?? [])].filter((item) => {
      const box = item.getBoundingClientRect();
      return box.bottom > top && box.top < bottom;
    });
  }

  /** The text has been wrapped anew, as when a phone is turned, and has not been put back yet. */
  get isReflowed() {
    return (
      this.element !== undefined && this.#width > 0 && this.element.clientWidth !== this.#width
    );
  }

  /** Call it before the list changes, and after it has scrolled. */
  measure() {
    if (this.isReflowed) return;
    const [item] = this.inView;
    this.anchor = item && { id: item.id, offset: this.#offsetOf(item) };
  }

  /** Call it after the list has changed. */
  restore() {
    const item = this.anchor && document.getElementById(this.anchor.id);
    if (item && this.anchor) this.place(item, this.anchor.offset);
  }

  /** Call it once the list is where it should be. */
  settle() {
    this.#width = this.element?.clientWidth ?? 0;
    this.measure();
  }

  /**
   * Scrolls an element as near to this offset as the list's ends allow.
   * @param {Element} item
   * @param {number} offset
   */
  place(item, offset) {
    const shift = this.#offsetOf(item) - offset;
    // Setting the position stops a scroll that is under way.
    if (this.element && Math.abs(shift) >= 1) this.element.scrollTop += shift;
  }

  /** @param {Element} item */
  #offsetOf(item) {
    return item.getBoundingClientRect().top - (this.element?.getBoundingClientRect().top ?? 0);
  }
}
