import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";

/** @import { HistoryChange } from "../../js/src/index.js" */

const NAMES_SHOWN = 3;

/** A line in the history that says who joined, left or renamed. @param {HistoryChange} change */
export function changeLine(change) {
  return h("li.change", { key: `change ${change.id}` }, words(change));
}

/**
 * A change has no `by` if the system made it, or a user who has been erased since.
 * @param {HistoryChange} change
 */
function words({ change, users = [], role = "member", title, by, last_seq }) {
  const [names, actor] = [namesOf(users), by !== undefined && isolatedText(by)];
  const isOwn = users.length === 1 && users[0] === by;
  const were = users.length > 1 ? " were" : " was";
  if (change === "added" && isOwn)
    return [names, role === "owner" && last_seq === 0 ? " created the group" : " joined"];
  if (change === "removed" && isOwn) return [names, " left"];
  if (change === "added" || change === "removed")
    return actor ? [actor, ` ${change} `, names] : [names, `${were} ${change}`];
  if (change === "role") {
    const what = users.length > 1 ? `${role}s` : `${role === "member" ? "a" : "an"} ${role}`;
    return actor && !isOwn ? [actor, " made ", names, ` ${what}`] : [names, ` became ${what}`];
  }
  if (title === undefined) return actor ? [actor, " removed the title"] : "The title was removed";
  return [
    actor ? [actor, " changed the title"] : "The title was changed",
    " to ",
    isolatedText(title),
  ];
}

/** @param {string[]} users */
function namesOf(users) {
  const rest = users.length - NAMES_SHOWN;
  return [
    users.slice(0, NAMES_SHOWN).map((user, index) => [index > 0 && ", ", isolatedText(user)]),
    rest > 0 && ` and ${pluralize(rest, "other")}`,
  ];
}
