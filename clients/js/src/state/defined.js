/**
 * Drops undefined fields, so that an object equals the one that the server would return.
 * @template {object} Shape
 * @param {Shape} object
 */
export function defined(object) {
  const fields = Object.entries(object).filter(([, value]) => value !== undefined);
  return /** @type {Shape} */ (Object.fromEntries(fields));
}
