import { retryDelay } from "./backoff.js";
import { isTransient } from "./errors.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { Link } from "./link.js" */
/** @import { Listeners } from "./listeners.js" */
/** @import { ProfileGetFields, Profiles } from "./protocol.js" */

/** The server watches the last this many users that a connection has asked for. */
export const MAX_PROFILE_WATCHES = 2000;
const MAX_USERS = 200;
/** The names of one request fit a frame, even at three bytes for each character. */
const MAX_CHARACTERS = 20_000;
/** These use half of the default `read` quota, so that lists and histories need not wait. */
const [USERS_PER_READ, READ_COST_MS, READ_BURST_MS] = [20, 40, 4000];

/**
 * Fetches profiles in batches for the `profile` listeners. The server forgets watches with the
 * connection, so the watched ones are fetched again on each new link.
 */
export class ProfileWatches {
  /**
   * Where each user was seen, in the order in which the server drops their watches.
   * @type {Map<string, string | undefined>}
   */
  #watched = new Map();
  /**
   * The users who are still to be asked for, by the other fields of their request.
   * @type {Map<string, { conversation?: string, watch: boolean, users: Set<string> }>}
   */
  #due = new Map();
  /** What is left of requests that were not answered in full. @type {ProfileGetFields[]} */
  #unfinished = [];
  /** @type {ProfileGetFields | undefined} */
  #asked;
  #listeners;
  /** @type {Link | undefined} */
  #link;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #drainedAt = 0;
  #failures = 0;

  /** @param {Listeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /** @param {string} user */
  has(user) {
    return this.#watched.has(user);
  }

  /**
   * @param {Iterable<string>} users
   * @param {string} [conversation] Where they were seen.
   * @param {boolean} [watch]
   */
  add(users, conversation, watch = true) {
    const key = `${conversation} ${watch}`;
    const due = this.#due.get(key) ?? { conversation, watch, users: new Set() };
    for (const user of users) due.users.add(user);
    this.#due.set(key, due);
    // Those who are added in the same tick share a request.
    queueMicrotask(() => this.#run());
  }

  /** @param {ProfileGetFields} fields A request that the server gets. */
  note({ users, conversation, watch }) {
    for (const user of watch ? users : []) {
      this.#watched.delete(user);
      this.#watched.set(user, conversation);
    }
    for (const user of this.#watched.keys()) {
      if (this.#watched.size <= MAX_PROFILE_WATCHES) break;
      this.#watched.delete(user);
    }
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    clearTimeout(this.#timer);
    const interrupted = [...this.#unfinished.splice(0), ...(this.#asked ? [this.#asked] : [])];
    [this.#link, this.#timer, this.#asked] = [link, undefined, undefined];
    for (const { users, conversation, watch } of interrupted) this.add(users, conversation, watch);
    if (link) for (const [user, conversation] of this.#watched) this.add([user], conversation);
  }

  #run() {
    const link = this.#link;
    if (!link || this.#asked || this.#timer) return;
    const fields = this.#unfinished.pop() ?? this.#nextBatch();
    if (!fields) return;
    this.#asked = fields;
    this.note(fields);
    link.request("profile.get", fields, (error, answer) => {
      if (link !== this.#link || error?.code === "disconnected") return;
      this.#asked = undefined;
      const now = performance.now();
      const costMs = Math.ceil(fields.users.length / USERS_PER_READ) * READ_COST_MS;
      this.#drainedAt = Math.max(this.#drainedAt, now) + costMs;
      if (error && isTransient(error)) {
        this.#unfinished.push(fields);
        this.#runAfter(retryDelay(error, this.#failures++, Math.random()));
        return;
      }
      this.#failures = 0;
      if (error) this.#refused(fields, error);
      else this.#answered(fields, answer);
      this.#runAfter(this.#drainedAt - READ_BURST_MS - now);
    });
  }

  /** @param {number} delayMs */
  #runAfter(delayMs) {
    const again = () => {
      this.#timer = undefined;
      this.#run();
    };
    if (delayMs <= 0) this.#run();
    else if (this.#link) this.#timer = setTimeout(again, delayMs);
  }

  /** @returns {ProfileGetFields | undefined} */
  #nextBatch() {
    for (const [key, { users: due, ...fields }] of this.#due) {
      /** @type {string[]} */
      const users = [];
      let length = 0;
      for (const user of due) {
        length += JSON.stringify(user).length;
        if (users.length === MAX_USERS || (length > MAX_CHARACTERS && users.length > 0)) break;
        due.delete(user);
        // A name that no frame can hold belongs to nobody.
        if (length <= MAX_CHARACTERS) users.push(user);
        else length = 0;
      }
      if (due.size === 0) this.#due.delete(key);
      if (users.length > 0) return { ...fields, users };
    }
    return undefined;
  }

  /**
   * @param {ProfileGetFields} fields
   * @param {Profiles} answer
   */
  #answered(fields, { profiles, more }) {
    const { users, watch } = fields;
    const end = more ? users.indexOf(profiles.at(-1)?.user ?? "") + 1 : users.length;
    if (end < users.length) this.#unfinished.push({ ...fields, users: users.slice(end) });
    const found = new Map(profiles.map((profile) => [profile.user, profile]));
    // Somebody who has been found need not be looked for in other conversations.
    for (const due of this.#due.values())
      if (watch || !due.watch) for (const user of found.keys()) due.users.delete(user);
    for (const user of users.slice(0, end))
      this.#listeners.emit("profile", found.get(user) ?? { user });
  }

  /**
   * One bad name fails its whole request, so the halves are tried until it is alone.
   * @param {ProfileGetFields} fields
   * @param {TidingsError} error
   */
  #refused(fields, { code, field }) {
    const { users } = fields;
    const half = Math.floor(users.length / 2);
    if (half === 0 || (field !== "users" && code !== "limit_reached")) {
      this.#answered(fields, { profiles: [] });
      return;
    }
    for (const part of [users.slice(half), users.slice(0, half)])
      this.#unfinished.push({ ...fields, users: part });
  }
}
