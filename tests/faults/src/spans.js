// Works out which of a room's events each user is due, from the spans in which they belonged.
// Messages are left out, since their `seq` already shows a gap.

/** @import { Entry, EventSummary } from "./record.js" */

/** Above this many members, the server stores a group's events once instead of in each inbox. */
export const LARGE = 64;
/** Above this many members, only the user concerned hears of a join. */
export const CROWDED = 1000;

/** What the rooms of a run must come across. They count only once a room has crossed. */
export const SITUATIONS = {
  crowd: `more than ${CROWDED} members`,
  joined: "a join",
  left: "a departure of a member from before the crossing",
  unwitnessed: "a join that no other member heard of",
  hiddenEdit: "an edit of a message that is hidden from a member",
  hiddenReaction: "a reaction to a message that is hidden from a member",
};

/**
 * Returns the change, if the event is a `membership` that names the user.
 * @param {string} user @param {EventSummary} event
 */
export function changeOf(user, [, , , , , , membership]) {
  return membership?.users.includes(user) ? membership.change : undefined;
}

export class Spans {
  /** The most members that the server reported. */
  #largest = 0;
  /**
   * How many of each visitor's joins and departures were accepted.
   * @type {Map<string, number>}
   */
  #moves = new Map();
  /** @type {Map<string, {event: EventSummary, hasWitness: boolean}>} */
  #events = new Map();

  /** @param {Extract<Entry, {t: "size" | "moved"}>} entry */
  note(entry) {
    if (entry.t === "size") this.#largest = Math.max(this.#largest, entry.total);
    else this.#moves.set(entry.user, (this.#moves.get(entry.user) ?? 0) + 1);
  }

  /** @param {string} user who got the event @param {EventSummary} event */
  add(user, event) {
    const entry = this.#events.get(event[3]) ?? { event, hasWitness: false };
    entry.hasWitness ||= !changeOf(user, event);
    this.#events.set(event[3], entry);
  }

  /**
   * Returns what is wrong with the events that one of the user's devices got.
   * @param {string} user
   * @param {Set<string>} got their ids
   * @param {Set<string>} covered gains the situations that the user was in
   */
  check(user, got, covered) {
    const flaws = [];
    /** @type {{seq: number, wasLarge: boolean} | undefined} */
    let joined;
    let [size, isLarge, moves] = [0, false, 0];
    if (this.#largest > CROWDED) covered.add(SITUATIONS.crowd);
    const inOrder = [...this.#events].sort(([a], [b]) => Number(BigInt(a) - BigInt(b)));
    for (const [id, { event, hasWitness }] of inOrder) {
      const [type, , seq, , , , membership] = event;
      const change = changeOf(user, event);
      const cover = (/** @type {string} */ situation) => isLarge && covered.add(situation);
      if (change) moves++;
      if (change === "added") {
        joined = { seq, wasLarge: isLarge };
        cover(hasWitness ? SITUATIONS.joined : SITUATIONS.unwitnessed);
      }
      const isHidden = joined && !membership && seq <= joined.seq;
      if (isHidden) cover(type === "reaction" ? SITUATIONS.hiddenReaction : SITUATIONS.hiddenEdit);
      const isPrivate = membership && !change && !hasWitness && this.#largest > CROWDED;
      const isDue = Boolean(joined && !isHidden && !isPrivate);
      if (isDue !== got.has(id)) flaws.push(`${isDue ? "missed" : "got"} the ${type} ${id}`);
      if (change === "removed") {
        if (!joined?.wasLarge) cover(SITUATIONS.left);
        joined = undefined;
      }
      if (membership) size += membership.users.length * (membership.change === "added" ? 1 : -1);
      isLarge ||= size > LARGE;
    }
    // A request that was given up may take effect late, so there can be more events than answers.
    const answered = this.#moves.get(user) ?? 0;
    if (moves < answered) flaws.push(`heard of ${moves} of its ${answered} joins and departures`);
    return flaws;
  }
}
