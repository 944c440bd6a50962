// Errors as sentences for a person. The server's own messages are written for developers.

import { quotedName } from "./file-format.js";
import { duration } from "./format.js";

/** @import { Code, OutgoingFile, TidingsError } from "../../js/src/index.js" */

const UNKNOWN = "Something went wrong. Please try again.";
const BAD_NAME = "That cannot be somebody's name.";
const PAST = "That time has passed. This device's clock may be wrong.";
const UNSURE = "The server did not answer, so that may not have worked.";

/** @type {Partial<Record<Code, string>>} */
const BY_CODE = {
  bad_request: "The server could not accept that.",
  unauthorized: "You are no longer signed in.",
  forbidden: "This app does not allow that.",
  not_found: "That no longer exists, or you have no access to it.",
  too_large: "That is too long.",
  limit_reached: "You have reached a limit.",
  unavailable: "The server has a problem. Please try again in a moment.",
  timeout: UNSURE,
  disconnected: UNSURE,
  closed: "You are no longer connected.",
  browser:
    "This browser could not set up notifications. It may be offline, or this may be a private window.",
  callback: "This browser could not save your chats. Its storage may be full.",
};

/** @type {Record<string, string>} */
const BAD_FIELDS = {
  conversation: "This link does not lead to a conversation.",
  to: BAD_NAME,
  user: BAD_NAME,
  users: BAD_NAME,
  members: BAD_NAME,
  title: "That cannot be a title.",
  name: "That cannot be a name.",
  status: "That cannot be a status.",
  avatar: "That cannot be the address of a picture.",
  category: "That cannot be a category.",
  subscription: "The server does not send notifications to this browser.",
  until: PAST,
  expires_at: PAST,
};

/** @type {Partial<Record<Code, string>>} */
const BAD_FILES = {
  bad_request: "is damaged, or is not what its name says.",
  too_large: "is too large.",
  not_found: "is no longer available.",
  unreadable: "can no longer be read on this device.",
};

/** @param {unknown} thrown */
export function explain(thrown) {
  const { code, message, field = "", retry_after_ms } = /** @type {TidingsError} */ (thrown);
  if (code === "rate_limited")
    return `You have reached a limit. Try again in ${duration(retry_after_ms ?? 0)}.`;
  // Safari stores no files in a private window.
  if (field === "fileStorage")
    return "This browser cannot store files. Keep this tab open until they are sent.";
  if (code === "bad_request") return BAD_FIELDS[field] ?? BY_CODE[code] ?? UNKNOWN;
  // These name a rule in plain words, or are the app's own. One that quotes a request does not.
  const isRule = ["forbidden", "conflict", "limit_reached"].includes(code);
  if (isRule && message && !message.includes("`")) return sentence(message);
  return BY_CODE[code] ?? UNKNOWN;
}

/**
 * Why a send has failed for good.
 * @param {TidingsError} error
 * @param {readonly OutgoingFile[]} [files]
 */
export function explainUnsent(error, files = []) {
  const file = files.find((_, index) => error.field === `files[${index}]`);
  if (file) return explainFile(error, file);
  if (error.field === "files" && error.code === "too_large") return "It has too many files.";
  if (error.field === "attachments" && error.code === "not_found") return "Its files have expired.";
  if (error.code === "timeout") return "It has waited too long.";
  if (error.code !== "not_found") return explain(error);
  return "The conversation is gone, or the message that it answers.";
}

/**
 * @param {unknown} thrown
 * @param {{ name: string }} file
 */
export function explainFile(thrown, file) {
  const problem = BAD_FILES[/** @type {TidingsError} */ (thrown).code];
  return problem ? `${quotedName(file)} ${problem}` : explain(thrown);
}

/**
 * Why a send waits. The before-send hook gives its reason in the app's own words.
 * @param {TidingsError} reason
 * @param {number} waitMs
 */
export function explainHeld({ message, field }, waitMs) {
  const limit = field === "size" ? "You have sent too many files for now." : BY_CODE.limit_reached;
  const why = field === "body" ? sentence(message) : limit;
  return `Not sent yet. ${why} Trying again in ${duration(waitMs)}.`;
}

/** @param {string} text */
function sentence(text) {
  const quoted = text.replace(/"([^"]*)"/g, "\u2068$1\u2069");
  return quoted.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/[\w\u2069]$/, "$&.");
}
