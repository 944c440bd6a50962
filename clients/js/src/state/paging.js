// What the loaders share.

import { isTransient } from "../errors.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Requests } from "../protocol.js" */

/**
 * @typedef {<Type extends keyof Requests>(type: Type, fields: Requests[Type]["fields"])
 *   => Promise<Requests[Type]["answer"]>} Request
 */

export const MAX_PAGE = 200;

/**
 * Throws an error that a retry may fix, and returns any other.
 * @param {unknown} thrown
 */
export function throwIfTransient(thrown) {
  const error = /** @type {TidingsError} */ (thrown);
  if (isTransient(error) || error.code === "closed") throw error;
  return error;
}

/**
 * Returns the answer, or undefined if the request is refused for good.
 * @template Answer
 * @param {Promise<Answer>} request
 */
export function unlessRefused(request) {
  return request.catch((error) => void throwIfTransient(error));
}
