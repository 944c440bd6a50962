import { TidingsError } from "./errors.js";

/** The server closes the socket for a larger frame. Some room is left for what the client adds. */
const FRAME_BYTES = 65_536 - 1024;

/**
 * A copy of a request's fields that is known to fit a frame, and that the app cannot change later.
 * @template {object} Fields
 * @param {Fields} fields
 * @returns {Fields}
 */
export function copyForWire(fields) {
  let text;
  try {
    text = JSON.stringify(fields);
  } catch (cause) {
    throw new TidingsError("bad_request", `the fields are not JSON: ${cause}`, { cause });
  }
  if (!text?.startsWith("{")) throw new TidingsError("bad_request", "the fields must be an object");
  if (new TextEncoder().encode(text).length > FRAME_BYTES) {
    throw new TidingsError("too_large", `a request may take at most ${FRAME_BYTES} bytes`);
  }
  const copy = JSON.parse(text);
  // The server could not read such a frame far enough to say which request it refuses.
  if (Object.keys(copy).some((name) => /\p{Surrogate}/u.test(name))) {
    throw new TidingsError("bad_request", "a field's name is not valid Unicode");
  }
  return copy;
}

let latestMicros = 0;

/** The time and then chance. Keys that rise save the server a lookup. */
export function newKey() {
  latestMicros = Math.max(latestMicros + 1, Date.now() * 1000);
  const [chance = 0n] = crypto.getRandomValues(new BigUint64Array(1));
  return latestMicros.toString(16).padStart(14, "0") + chance.toString(16).padStart(16, "0");
}
