import { TidingsError } from "./errors.js";

/** The server closes the socket for a larger frame. Some room is left for what the client adds. */
const FRAME_BYTES = 65_536 - 1024;
const TEXT_FIELDS = [
  "body",
  "title",
  "reaction",
  "data",
  "private_data",
  "name",
  "status",
  "category",
  "prefix",
  "query",
  "text",
  "reason",
];
/** Matches a surrogate pair, or else a lone surrogate. */
const SURROGATES = /[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]/g;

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
  if (bytesIn(text) > FRAME_BYTES) {
    throw new TidingsError("too_large", `a request may take at most ${FRAME_BYTES} bytes`);
  }
  const copy = JSON.parse(text);
  // The server could not read such a frame far enough to say which request it refuses.
  if (Object.keys(copy).some((name) => name !== wellFormed(name))) {
    throw new TidingsError("bad_request", "a field's name is not valid Unicode");
  }
  return withValidUnicode(copy);
}

/**
 * Cutting a string can leave half an emoji, which the server refuses. This replaces it with U+FFFD
 * in text fields. Ids and keys are left for the server to refuse, because a repaired one would
 * identify something else.
 * @template {object} Fields
 * @param {Fields} fields
 * @returns {Fields}
 */
export function withValidUnicode(fields) {
  const texts = Object.entries(fields).filter(([name]) => TEXT_FIELDS.includes(name));
  return { ...fields, ...wellFormed(Object.fromEntries(texts)) };
}

/**
 * @param {any} value Any JSON.
 * @returns {any}
 */
export function wellFormed(value) {
  if (typeof value === "string") {
    return value.replace(SURROGATES, (found) => (found.length === 2 ? found : "\ufffd"));
  }
  if (typeof value !== "object" || value === null) return value;
  // An entry is an array too, so keys are repaired with their values.
  if (Array.isArray(value)) return value.map(wellFormed);
  return Object.fromEntries(Object.entries(value).map(wellFormed));
}

/**
 * Returns the length in UTF-8. Not every runtime has `TextEncoder`.
 * @param {string} text
 */
export function bytesIn(text) {
  let bytes = 0;
  for (const character of text) {
    const code = character.codePointAt(0) ?? 0;
    bytes += code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  }
  return bytes;
}

let latestMicros = 0;

/**
 * Returns an idempotency key: the time, followed by random digits. For increasing keys the server
 * can skip its duplicate check.
 */
export function newKey() {
  latestMicros = Math.max(latestMicros + 1, Date.now() * 1000);
  // React Native has no `crypto`. A key has to be unique, but need not be secret.
  const random =
    globalThis.crypto?.getRandomValues?.(new Uint32Array(2)) ??
    [0, 0].map(() => Math.floor(Math.random() * 2 ** 32));
  const digits = Array.from(random, (word) => word.toString(16).padStart(8, "0"));
  return latestMicros.toString(16).padStart(14, "0") + digits.join("");
}
