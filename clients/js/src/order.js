// Which requests wait for which, so that those of one conversation take effect in the order made.

/**
 * A request or a send.
 * @typedef {object} OrderedRequest
 * @property {number} ticket Increases with each request that the app makes.
 * @property {string} type
 * @property {{ conversation?: unknown, to?: unknown }} fields
 */

/** These requests take an idempotency key. */
const KEYED = /^(group|channel)\.create$/;
/** These requests are safe to repeat or delay, as are those with a key. */
const IDEMPOTENT = /\.(list|get|search|suggest|watch|mark)$|^ack$/;
/** These could end the user's right to write, or are meant to cover what was sent before. */
const PARTING = /^(member\.(remove|role)|channel\.unfollow|conversation\.clear)$/;
/** The last two bits of a direct conversation's id are 0. */
const DIRECT_ID = /[048c]$/i;
/** Those of a channel's id are 2. */
export const CHANNEL_ID = /[26ae]$/i;

let lastTicket = 0;

export const nextTicket = () => ++lastTicket;

/** @param {string} type */
export const takesKey = (type) => KEYED.test(type);

/** @param {string} type */
export const isIdempotent = (type) => IDEMPOTENT.test(type) || takesKey(type);

/**
 * Whether a request waits for earlier ones of its conversation. Typing and signals do not, because
 * they would be stale afterwards.
 * @param {Pick<OrderedRequest, "type" | "fields">} request
 */
export function isOrdered({ type, fields }) {
  return type !== "typing" && type !== "signal" && Boolean(fields.to || fields.conversation);
}

/**
 * Whether two requests are about the same conversation. If one has a `to` and the other the id of a
 * direct conversation, only the server knows.
 * @param {Pick<OrderedRequest, "type" | "fields">} one
 * @param {Pick<OrderedRequest, "type" | "fields">} other
 * @returns {"same" | "perhaps" | undefined}
 */
export function overlap(one, other) {
  if (!isOrdered(one) || !isOrdered(other)) return undefined;
  if (!one.fields.to === !other.fields.to)
    return targetKey(one) === targetKey(other) ? "same" : undefined;
  return isDirect(one) && isDirect(other) ? "perhaps" : undefined;
}

/**
 * While a send is being retried, a change to the same conversation waits for it. A read does not
 * wait, because the screen would freeze. Nor does a change whose overlap is only "perhaps": in a
 * direct conversation neither can undo the other.
 * @param {OrderedRequest} request
 * @param {{ fields: OrderedRequest["fields"] }} send An earlier send that has no final answer.
 * @param {boolean} isPaused Sends are waiting to be tried again.
 */
export function waitsForSend(request, { fields }, isPaused) {
  const shared = overlap(request, { type: "message.send", fields });
  return isPaused ? shared === "same" && !isIdempotent(request.type) : shared !== undefined;
}

/**
 * An upload can take minutes, and meanwhile the user must be able to react, edit and delete.
 * @param {OrderedRequest} request
 * @param {{ fields: OrderedRequest["fields"] }} send One whose files are being uploaded.
 */
export function overtakesUpload(request, { fields }) {
  return (
    !PARTING.test(request.type) && overlap(request, { type: "message.send", fields }) === "same"
  );
}

/**
 * The server handles requests in the order sent, so an earlier change blocks others only until it
 * is written to the socket. An earlier read may be retried, so a change waits for its answer.
 * @param {OrderedRequest} later
 * @param {OrderedRequest & { isWritten: boolean }} earlier A request that has no final answer.
 * @param {boolean} isPaused
 */
export function waitsForRequest(later, earlier, isPaused) {
  if (!overlap(later, earlier)) return false;
  const isRead = isIdempotent(later.type);
  if (isIdempotent(earlier.type)) return !isRead && later.type !== "message.send";
  return !earlier.isWritten && !(isRead && isPaused);
}

/** @param {Pick<OrderedRequest, "fields">} request */
export function isDirect({ fields }) {
  return Boolean(fields.to) || DIRECT_ID.test(String(fields.conversation));
}

/** @param {Pick<OrderedRequest, "fields">} request */
export function targetKey({ fields }) {
  return fields.to ? `@${fields.to}` : String(fields.conversation).toLowerCase();
}
