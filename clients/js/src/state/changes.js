// Who joined, left or renamed, as a timeline shows it. Nothing is changed in place.

/** @import { Event, HistoryChange } from "../protocol.js" */

/**
 * @param {readonly HistoryChange[]} known
 * @param {readonly HistoryChange[]} added
 */
export function withChanges(known, added) {
  if (added.length === 0) return known;
  const byId = new Map([...known, ...added].map((change) => [change.id, change]));
  return [...byId.values()].sort((one, other) => (isBefore(one, other) ? -1 : 1));
}

/**
 * @param {Event & { type: "membership" }} event
 * @returns {HistoryChange}
 */
export function changeOf({ type, conversation, kind, ...change }) {
  return change;
}

/**
 * Takes erased users out of the changes, as the server does gradually and with no event.
 * @param {readonly HistoryChange[]} changes
 * @param {ReadonlySet<string | undefined>} erased
 * @returns {readonly HistoryChange[]}
 */
export function withoutUsers(changes, erased) {
  if (erased.size === 0) return changes;
  return changes.flatMap(({ by, users, ...rest }) => {
    const left = users?.filter((user) => !erased.has(user));
    if (left?.length === 0) return [];
    return { ...rest, ...(left && { users: left }), ...(by && !erased.has(by) && { by }) };
  });
}

/**
 * Compares two things of one conversation by their event ids.
 * @param {{ id: string }} one
 * @param {{ id: string }} other
 */
export function isBefore(one, other) {
  return BigInt(one.id) < BigInt(other.id);
}
