// Which requests wait for which, so that those of one conversation take effect in the order made.

/**
 * A request or a send.
 * @typedef {object} Turn
 * @property {number} ticket Rises with each one that the app makes.
 * @property {string} type
 * @property {{ conversation?: unknown, to?: unknown }} fields
 */

/** Doing one of these twice, or late, changes nothing. Creations have a key. */
const REPEATABLE = /\.(list|get|create|watch|mark)$|^ack$/;
/** The last two bits of a direct conversation's id are 0. */
const DIRECT_ID = /[048c]$/i;

let lastTicket = 0;

export const nextTicket = () => ++lastTicket;

/** @param {string} type */
export const isRepeatable = (type) => REPEATABLE.test(type);

/**
 * Typing takes no turn, since it would be stale after a wait.
 * @param {Pick<Turn, "type" | "fields">} request
 */
export function takesTurn({ type, fields }) {
  return type !== "typing" && Boolean(fields.to || fields.conversation);
}

/**
 * Whether two are about one conversation. Of a `to` and a direct conversation's id only the server knows.
 * @param {Pick<Turn, "type" | "fields">} one
 * @param {Pick<Turn, "type" | "fields">} other
 * @returns {"same" | "perhaps" | undefined}
 */
export function overlap(one, other) {
  if (!takesTurn(one) || !takesTurn(other)) return undefined;
  if (!one.fields.to === !other.fields.to)
    return nameOf(one) === nameOf(other) ? "same" : undefined;
  return isDirect(one) && isDirect(other) ? "perhaps" : undefined;
}

/**
 * A change waits out a send's retries, but a read does not, or the screen would freeze. Nor does
 * a change that only perhaps shares a direct conversation with the send: neither can undo the other.
 * @param {Turn} request
 * @param {{ fields: Turn["fields"] }} send An earlier one that has no final answer.
 * @param {boolean} isPaused Sends are waiting to be tried again.
 */
export function waitsForSend(request, { fields }, isPaused) {
  const shared = overlap(request, { type: "message.send", fields });
  return isPaused ? shared === "same" && !isRepeatable(request.type) : shared !== undefined;
}

/**
 * The server keeps the order of what has been written, so it is enough that a change is written.
 * A read may be written again, so a change waits for its answer.
 * @param {Turn} later
 * @param {Turn & { isWritten: boolean }} earlier A request that has no final answer.
 * @param {boolean} isPaused
 */
export function waitsForRequest(later, earlier, isPaused) {
  if (!overlap(later, earlier)) return false;
  const isRead = isRepeatable(later.type);
  if (isRepeatable(earlier.type)) return !isRead && later.type !== "message.send";
  return !earlier.isWritten && !(isRead && isPaused);
}

/** @param {Pick<Turn, "fields">} request */
export function isDirect({ fields }) {
  return Boolean(fields.to) || DIRECT_ID.test(String(fields.conversation));
}

/** @param {Pick<Turn, "fields">} request */
export function nameOf({ fields }) {
  return fields.to ? `@${fields.to}` : String(fields.conversation).toLowerCase();
}
