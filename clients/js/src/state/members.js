// How events change the members of a conversation and their marks. Nothing is changed in place.

import { replaced } from "./arrays.js";
import { byCodePoints } from "./revisions.js";

/** @import { Event, Member } from "../protocol.js" */

/** A group with more members is crowded: no event tells of others who join or leave it. */
export const CROWD = 1000;

/**
 * @param {readonly Member[]} members
 * @param {Event} event
 * @returns {readonly Member[]}
 */
export function membersAfter(members, event) {
  if (event.type === "message" && !event.behind && event.thread_seq === undefined)
    return withMarksRaised(members, event.from, event.seq, event.seq);
  if (event.type === "receipt") {
    return withMarksRaised(members, event.user, event.delivered_seq, event.read_seq);
  }
  if (event.type !== "membership") return members;
  const { change, role = "member", last_seq, at } = event;
  const byUser = new Map(members.map((member) => [member.user, member]));
  for (const user of event.users) {
    const known = byUser.get(user);
    if (change === "removed") byUser.delete(user);
    else if (known) byUser.set(user, { ...known, role });
    else if (change === "added") {
      byUser.set(user, { user, role, joined_at: at, delivered_seq: last_seq, read_seq: last_seq });
    }
  }
  return [...byUser.values()].sort((one, other) => byCodePoints(one.user, other.user));
}

/**
 * @param {readonly Member[]} members
 * @param {string | undefined} user
 * @param {number} delivered
 * @param {number | undefined} read Left out if the user hides it.
 */
function withMarksRaised(members, user, delivered, read) {
  const index = members.findIndex((member) => member.user === user);
  const member = members[index];
  if (!member) return members;
  const marks = { ...member, delivered_seq: Math.max(member.delivered_seq, delivered) };
  if (read !== undefined) marks.read_seq = Math.max(member.read_seq ?? 0, read);
  return replaced(members, index, marks);
}
