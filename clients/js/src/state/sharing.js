/**
 * `next`, but with the arrays of `last` wherever they hold the same, or `last` itself if all is the
 * same. A view that compares by identity then draws only what has changed.
 * @template {Record<string, unknown>} Shape
 * @param {Shape | undefined} last
 * @param {Shape} next
 * @returns {Shape}
 */
export function kept(last, next) {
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
