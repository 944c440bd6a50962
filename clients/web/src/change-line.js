import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";

/** @import { HistoryChange } from "../../js/src/index.js" */

const NAMES_SHOWN = 3;

/** A line in the history that says who joined, left or renamed. @param {HistoryChange} change */
export function changeLine(change) {
  return h("li.change", { key: `change ${change.id}` }, words(change));
}

/** @param {HistoryChange} change */
function words({ change, users = [], role, title, by }) {
  const names = namesOf(users);
  const other = by !== undefined && !(users.length === 1 && users[0] === by) && isolatedText(by);
  if (change === "added") return other ? [other, " added ", names] : [names, " joined"];
  if (change === "removed") return other ? [other, " removed ", names] : [names, " left"];
  if (change === "role") return [names, ` became ${role}`];
  if (title === undefined) return [other || "Someone", " removed the title"];
  return [other || "Someone", " changed the title to ", isolatedText(title)];
}

/** @param {string[]} users */
function namesOf(users) {
  const rest = users.length - NAMES_SHOWN;
  return [
    users.slice(0, NAMES_SHOWN).map((user, index) => [index > 0 && ", ", isolatedText(user)]),
    rest > 0 && ` and ${pluralize(rest, "other")}`,
  ];
}
