// A message that was found, with the query's words marked.

import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { fileName, withoutControls } from "./file-format.js";
import { authorOf, captionOf, dateAndTime, titleOf } from "./format.js";
import { icon } from "./icons.js";
import { excerptCard } from "./message-cards.js";
import { linkToMessage } from "./route.js";

/** @import { HighlightPart, SearchHit } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Search } from "./search.js" */

/**
 * @param {App} app
 * @param {Search} search
 * @param {SearchHit} hit
 */
export function hitCard(app, search, hit) {
  const author = [isolatedText(authorOf(hit, app.profiles)), placeOf(app, search, hit)];
  const onclick = () => {
    search.opened = hit;
  };
  const how = { href: linkToMessage(hit), time: dateAndTime(hit.at), onclick };
  return excerptCard(app, { ...hit, author, text: [textsOf(hit), filesOf(hit)] }, how);
}

/**
 * @param {App} app
 * @param {Search} search
 * @param {SearchHit} hit
 */
function placeOf(app, search, { conversation, from }) {
  const entry = search.entryOf(conversation);
  if (!entry) return undefined;
  const title = isolatedText(titleOf(entry, app.user, app.profiles));
  if (entry.kind !== "direct" || entry.peer === app.user) return [" in ", title];
  return from === app.user ? [" to ", title] : " to you";
}

/** @param {SearchHit} hit */
function textsOf(hit) {
  const texts = hit.highlights.filter(({ field }) => !field.startsWith("attachments."));
  if (texts.length > 0)
    return texts.map(({ parts }) => h("span.found", { dir: "auto" }, marked(parts)));
  const caption = captionOf(hit);
  return caption && h("span.caption", { dir: "auto" }, caption);
}

/**
 * The files whose names match, or else all of them.
 * @param {SearchHit} hit
 */
function filesOf({ attachments = [], highlights }) {
  const matching = highlights
    .filter(({ field }) => field.startsWith("attachments."))
    .map(({ parts }) => marked(parts.map((one) => ({ ...one, text: withoutControls(one.text) }))));
  const names = matching.length > 0 ? matching : attachments.map(fileName);
  return names.map((name) => h("span.found-file", {}, icon("file"), h("bdi", {}, name)));
}

/** @param {HighlightPart[]} parts */
function marked(parts) {
  return parts.map(({ text, matched }) => (matched ? h("mark", {}, text) : text));
}
