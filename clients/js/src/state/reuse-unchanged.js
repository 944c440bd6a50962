/**
 * Returns `next`, reusing each array of `last` that has the same items, or `last` itself if nothing
 * differs. A view that compares by identity then draws only what has changed.
 * @template {Record<string, unknown>} Shape
 * @param {Shape | undefined} last
 * @param {Shape} next
 * @returns {Shape}
 */
export function reuseUnchanged(last, next) {
  if (!last) return next;
  const fields = Object.entries(next).map(([name, value]) => {
    return /** @type {const} */ ([name, isSame(last[name], value) ? last[name] : value]);
  });
  if (fields.every(([name, value]) => value === last[name])) return last;
  return /** @type {Shape} */ (Object.fromEntries(fields));
}

/**
 * @param {unknown} one
 * @param {unknown} other
 */
function isSame(one, other) {
  if (one === other) return true;
  if (!Array.isArray(one) || !Array.isArray(other)) return false;
  return one.length === other.length && one.every((item, index) => item === other[index]);
}
