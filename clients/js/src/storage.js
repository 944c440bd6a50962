/**
 * Where unsent messages are kept. Each has a key of its own, so clients that share a storage never
 * write over each other. Any method may return a promise.
 * @typedef {object} Storage
 * @property {(prefix: string) => string[] | Promise<string[]>} load The values of the keys that
 *   start with `prefix`, in any order.
 * @property {(key: string, value: string) => unknown} save
 * @property {(key: string) => unknown} remove
 */

/**
 * @typedef {object} WebStorage
 * @property {number} length
 * @property {(index: number) => string | null} key
 * @property {(key: string) => string | null} getItem
 * @property {(key: string, value: string) => void} setItem
 * @property {(key: string) => void} removeItem
 */

/**
 * @param {WebStorage} area `localStorage` or `sessionStorage`.
 * @returns {Storage}
 */
export function webStorage(area) {
  return {
    load: (prefix) =>
      Array.from({ length: area.length }, (_, index) => area.key(index) ?? "")
        .filter((key) => key.startsWith(prefix))
        .flatMap((key) => area.getItem(key) ?? []),
    save: (key, value) => area.setItem(key, value),
    remove: (key) => area.removeItem(key),
  };
}
