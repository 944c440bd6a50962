/** @typedef {{ top: number, right: number, bottom: number, left: number }} Box */

/**
 * Returns the elements that the user can see now: at least half of each, or of the view if it is
 * larger than that. In a hidden tab there are none.
 * @param {Element} container Any element around them.
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export function onScreen(container, selector) {
  if (document.hidden) return [];
  const page = { top: 0, right: innerWidth, bottom: innerHeight, left: 0 };
  /** @type {Map<Element, Box>} */
  const views = new Map();
  /**
   * The part of the window in which an element's children can show.
   * @param {Element | null} element
   * @returns {Box}
   */
  const viewIn = (element) => {
    if (!element || element === document.body) return page;
    const known = views.get(element);
    if (known) return known;
    const { position, overflow } = getComputedStyle(element);
    const outer = position === "fixed" ? page : viewIn(element.parentElement);
    const view = overflow === "visible" ? outer : overlap(outer, element.getBoundingClientRect());
    views.set(element, view);
    return view;
  };
  const elements = /** @type {NodeListOf<HTMLElement>} */ (container.querySelectorAll(selector));
  return [...elements].filter((element) => {
    const box = element.getBoundingClientRect();
    if (!isInside(box, page, 0) || !isInside(box, viewIn(element.parentElement), 0.5)) return false;
    return getComputedStyle(element).visibility === "visible";
  });
}

/**
 * @param {DOMRect} box
 * @param {Box} view
 * @param {number} share How much of the box, or of a smaller view, must be covered each way.
 */
function isInside(box, view, share) {
  const { top, right, bottom, left } = overlap(box, view);
  const height = Math.min(box.height, view.bottom - view.top);
  const width = Math.min(box.width, view.right - view.left);
  return bottom - top > Math.max(0, height * share) && right - left > Math.max(0, width * share);
}

/**
 * @param {Box} one
 * @param {Box} other
 * @returns {Box}
 */
function overlap(one, other) {
  return {
    top: Math.max(one.top, other.top),
    right: Math.min(one.right, other.right),
    bottom: Math.min(one.bottom, other.bottom),
    left: Math.max(one.left, other.left),
  };
}
