import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { nameOf, pluralize } from "./format.js";

/** @import { HistoryChange } from "../../js/src/index.js" */
/** @import { Profiles } from "./format.js" */

const NAMES_SHOWN = 3;

/**
 * A line in the history that says who joined, left or renamed.
 * @param {HistoryChange} change
 * @param {string} me
 * @param {Profiles} profiles
 * @param {number} after The `seq` of the message above it.
 */
export function changeLine(change, me, profiles, after) {
  const id = `change-${change.id}`;
  return h("li.change", { key: id, id, "data-after": after }, words(change, me, profiles));
}

/**
 * A change has no `by` if the system made it, or a user who has been erased since.
 * @param {HistoryChange} change
 * @param {string} me
 * @param {Profiles} profiles
 */
function words({ change, users = [], role = "member", title, by, last_seq }, me, profiles) {
  const actor = by !== undefined && namesOf([by], me, profiles, "You");
  const [subject, object] = [
    namesOf(users, me, profiles, "You"),
    namesOf(users, me, profiles, "you"),
  ];
  const isOwn = users.length === 1 && users[0] === by;
  const were = users.length > 1 || users[0] === me ? "were" : "was";
  if (change === "added" && isOwn)
    return [subject, role === "owner" && last_seq === 0 ? " created the group" : " joined"];
  if (change === "removed" && isOwn) return [subject, " left"];
  if (change === "added" || change === "removed")
    return actor ? [actor, ` ${change} `, object] : [subject, ` ${were} ${change}`];
  if (change === "role") {
    const what = users.length > 1 ? `${role}s` : `${role === "member" ? "a" : "an"} ${role}`;
    return actor && !isOwn ? [actor, " made ", object, ` ${what}`] : [subject, ` became ${what}`];
  }
  if (title === undefined) return actor ? [actor, " removed the title"] : "The title was removed";
  const renamed = actor ? [actor, " changed the title"] : "The title was changed";
  return [renamed, " to ", isolatedText(title)];
}

/**
 * @param {string[]} users
 * @param {string} me
 * @param {Profiles} profiles
 * @param {string} you What the user is called. They come first.
 */
function namesOf(users, me, profiles, you) {
  const others = users.filter((user) => user !== me);
  const names = [
    ...(others.length < users.length ? [you] : []),
    ...others.slice(0, NAMES_SHOWN).map((user) => isolatedText(nameOf(user, profiles))),
  ];
  const rest = others.length - NAMES_SHOWN;
  return [
    names.map((name, index) => [index > 0 && ", ", name]),
    rest > 0 && ` and ${pluralize(rest, "other")}`,
  ];
}
