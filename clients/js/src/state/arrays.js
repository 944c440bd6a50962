// Replacements for ES2023's `with` and `findLastIndex`, which older runtimes lack.

/**
 * @template Item
 * @param {readonly Item[]} items
 * @param {number} index
 * @param {Item} item
 */
export function replaced(items, index, item) {
  const copy = [...items];
  copy[index] = item;
  return copy;
}

/**
 * @template Item
 * @param {readonly Item[]} items
 * @param {(item: Item) => boolean} isIt
 */
export function lastIndex(items, isIt) {
  let index = items.length - 1;
  while (index >= 0 && !isIt(/** @type {Item} */ (items[index]))) index--;
  return index;
}
