/**
 * Returns the elements that the user can see now: at least half of each, or of the view if it is
 * taller than that. In a hidden tab there are none.
 * @param {Element} container The element that scrolls, or any around the messages if the page does.
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
export function onScreen(container, selector) {
  if (document.hidden) return [];
  const view = container.getBoundingClientRect();
  const [top, bottom] = [Math.max(view.top, 0), Math.min(view.bottom, innerHeight)];
  const elements = /** @type {NodeListOf<HTMLElement>} */ (container.querySelectorAll(selector));
  return [...elements].filter((element) => {
    const box = element.getBoundingClientRect();
    const shown = Math.min(box.bottom, bottom) - Math.max(box.top, top);
    return shown > 0 && shown >= Math.min(box.height, bottom - top) / 2;
  });
}
