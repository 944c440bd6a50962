// Formats times, names and messages as text.

import { filesText } from "./file-format.js";

/** @import { Conversation, Message, Presence, PublicProfile } from "../../js/src/index.js" */
/** @import { FileFacts } from "./file-format.js" */

/** @typedef {Conversation["kind"] | "notices" | "erased"} ChatKind */
/** @typedef {ReadonlyMap<string, PublicProfile>} Profiles */

export const SYSTEM = "System";
const ERASED = "Deleted user";
const RESERVED_NAMES = new Set(["You", "Notices", SYSTEM, ERASED].map((one) => one.toLowerCase()));
const DAY_MS = 86_400_000;
/** @param {Intl.DateTimeFormatOptions} options */
const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
const weekday = formatter({ weekday: "short" });
const shortDate = formatter({ month: "short", day: "numeric" });
const dateWithYear = formatter({ dateStyle: "medium" });
const longDate = formatter({ dateStyle: "full" });
export const fullTime = formatter({ dateStyle: "full", timeStyle: "short" });
export const dateAndTime = formatter({ dateStyle: "medium", timeStyle: "short" });
export const clockTime = formatter({ timeStyle: "short" });

/**
 * Counts calendar days, so that 23:59 is yesterday a minute later.
 * @param {number} at
 * @param {number} now
 */
export function daysBetween(at, now) {
  /** @param {number} time */
  const midnight = (time) => new Date(time).setHours(0, 0, 0, 0);
  return Math.round((midnight(now) - midnight(at)) / DAY_MS);
}

/** Changes at midnight, when what says "Today" has to be drawn again. */
export function today() {
  return new Date().setHours(0, 0, 0, 0);
}

/** @param {number} at */
export function dayName(at) {
  return ["Today", "Yesterday"][daysBetween(at, Date.now())] ?? longDate(at);
}

/** @param {number} at */
export function shortTime(at) {
  const days = daysBetween(at, Date.now());
  return (days < 1 ? clockTime : days < 7 ? weekday : days < 365 ? shortDate : dateWithYear)(at);
}

/** @param {Presence | undefined} presence */
export function presenceText(presence) {
  if (!presence) return "";
  const { state, last_seen } = presence;
  if (state !== "offline" || last_seen === undefined) return state;
  const day = ["today", "yesterday"][daysBetween(last_seen, Date.now())] ?? shortDate(last_seen);
  return `last seen ${day} at ${clockTime(last_seen)}`;
}

/**
 * What a chat's title and kind come from. A direct chat has no entry before its first message.
 * @param {string | undefined} peer
 * @param {Conversation | undefined} entry
 * @returns {Pick<Conversation, "kind" | "title" | "peer"> | undefined}
 */
export function subjectOf(peer, entry) {
  return peer === undefined ? entry : { kind: "direct", peer };
}

/**
 * The backend's notices to a user arrive in the direct conversation of that user with themselves.
 * @param {Pick<Conversation, "kind" | "peer">} entry
 * @param {string} me
 * @returns {ChatKind}
 */
export function kindOf({ kind, peer }, me) {
  if (kind !== "direct") return kind;
  return peer === undefined ? "erased" : peer === me ? "notices" : kind;
}

/**
 * @param {Pick<Conversation, "kind" | "title" | "peer">} entry
 * @param {string} me
 * @param {Profiles} profiles
 */
export function titleOf({ kind, title = "Group", peer }, me, profiles) {
  if (kind !== "direct") return title;
  return peer === undefined ? ERASED : peer === me ? "Notices" : nameOf(peer, profiles);
}

/**
 * @param {string} user
 * @param {Profiles} profiles
 */
export function nameOf(user, profiles) {
  return shownName(profiles.get(user) ?? { user });
}

/**
 * A name that the page itself uses for somebody gets the id beside it.
 * @param {PublicProfile} profile
 */
export function shownName({ user, name }) {
  if (name === undefined) return user;
  return RESERVED_NAMES.has(name.toLowerCase()) ? `${name} (${user})` : name;
}

/**
 * @param {Pick<Message, "from" | "system">} message
 * @param {Profiles} profiles
 */
export function authorOf({ from, system }, profiles) {
  return from === undefined ? (system ? SYSTEM : ERASED) : nameOf(from, profiles);
}

/** @typedef {{ body?: unknown, deleted?: boolean, attachments?: readonly FileFacts[] }} Content */

/**
 * A message in words. One with no caption is told by its files.
 * @param {Content} message
 */
export function textOf(message) {
  if (message.deleted) return "Message deleted";
  return captionOf(message) || (message.attachments?.length ? filesText(message.attachments) : "");
}

/**
 * What the author wrote. A body may be any JSON, and what is not `{ text }` is shown as it is.
 * @param {Content} message
 */
export function captionOf({ body, attachments }) {
  if (attachments?.length && ["{}", "null"].includes(JSON.stringify(body))) return "";
  const text = typeof body === "object" && body !== null && "text" in body ? body.text : body;
  return typeof text === "string" ? text : (JSON.stringify(body) ?? "");
}

/**
 * @param {number} number
 * @param {string} noun
 * @param {string} [plural]
 */
export function pluralize(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 60_000) return pluralize(Math.max(1, Math.ceil(ms / 1000)), "second");
  if (ms < 3_600_000) return pluralize(Math.ceil(ms / 60_000), "minute");
  return pluralize(Math.ceil(ms / 3_600_000), "hour");
}

/** @param {string} text */
export function bytesIn(text) {
  return new TextEncoder().encode(text).length;
}

/**
 * Whether a name holds what the user has typed, whatever the case.
 * @param {string} name
 * @param {string} query
 */
export function matches(name, query) {
  return name.toLowerCase().includes(query.trim().toLowerCase());
}
