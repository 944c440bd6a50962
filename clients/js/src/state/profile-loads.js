import { MAX_PROFILE_WATCHES } from "../profile-watches.js";
import { sightingsIn, sourcesIn } from "./sightings.js";

/** @import { Session } from "../session.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Sighting } from "./sightings.js" */

/** Asks for the profiles of those whom the state shows. Unlike other loads, no event waits for it. */
export class ProfileLoads {
  #session;
  #cache;
  /** What the app has asked for. @type {Set<Sighting>} */
  #held = new Set();
  /** Where each user has been looked for on this connection. @type {Map<string, Set<string>>} */
  #tried = new Map();
  /** What the last run went by. @type {unknown[]} */
  #sources = [];

  /**
   * @param {Session} session
   * @param {ChatCache} cache
   */
  constructor(session, cache) {
    this.#session = session;
    this.#cache = cache;
  }

  /**
   * @param {readonly string[]} users
   * @param {string | undefined} conversation
   */
  hold(users, conversation) {
    const sighting = { users: [...users], conversation, place: `${conversation}` };
    this.#held.add(sighting);
    return () => this.#held.delete(sighting);
  }

  /** An answer may have pushed out the watch of somebody who is still shown. */
  answered() {
    this.#sources = [];
  }

  disconnected() {
    this.#tried.clear();
    this.#sources = [];
  }

  /** @param {ReadonlyMap<string, readonly string[]>} typing */
  run(typing) {
    const { status, welcome, user: me, profileWatches } = this.#session;
    if (status.state !== "online" || welcome?.denied?.includes("profile.get")) return;
    const sources = [typing, ...sourcesIn(this.#cache), ...this.#held];
    const isSame = sources.length === this.#sources.length;
    if (isSame && sources.every((source, index) => source === this.#sources[index])) return;
    this.#sources = sources;
    const own = { users: [me], place: "own" };
    const shown = this.#ask([own, ...this.#held, ...sightingsIn(this.#cache, typing)]);
    /** @param {string} user */
    const isKept = (user) => shown.has(user) || profileWatches.has(user);
    this.#cache.profiles.keepOnly(isKept);
    for (const user of this.#tried.keys()) if (!isKept(user)) this.#tried.delete(user);
  }

  /**
   * Those beyond the server's limit on watches are fetched once for each connection.
   * @param {Sighting[]} sightings
   * @returns {Map<string, boolean>} Whether each of the users is to be watched.
   */
  #ask(sightings) {
    const { profileWatches } = this.#session;
    const known = this.#cache.profiles.all;
    /** @type {Map<string, boolean>} */
    const shown = new Map();
    for (const { users, conversation, place } of sightings) {
      for (const user of users) {
        if (user === undefined) continue;
        const isFirst = !shown.has(user);
        const watch = shown.get(user) ?? shown.size < MAX_PROFILE_WATCHES;
        const tried = this.#tried.get(user) ?? new Set();
        const isCurrent = profileWatches.has(user) || (!watch && tried.size > 0);
        shown.set(user, watch);
        if ((isCurrent || !isFirst) && (known.has(user) || tried.has(place))) continue;
        // The watch may have ended while the profile was visible only somewhere else.
        if (!isCurrent && isFirst) tried.clear();
        this.#tried.set(user, tried.add(place));
        profileWatches.add([user], conversation, watch);
      }
    }
    return shown;
  }
}
