// A mention is written as `@` and the user's id. The server does not read the text, so it is also
// sent in `mentions`.

import { h } from "./dom.js";
import { captionOf, nameOf, textOf } from "./format.js";
import { linkified } from "./links.js";

/** @import { Mentions, Message } from "../../js/src/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Content, Profiles } from "./format.js" */

export const ALL = "all";
const MAX_NAMED = 100;
/** The server's suggestions ignore punctuation, so Enter after a whole sentence would pick one. */
const UNFINISHED = /^[^\s,;!?、。，；！？]{0,64}$/u;
/** These scripts put no space between words, or in Korean between a name and its particle. */
const UNSPACED = ["Han", "Hira", "Kana", "Hang", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"]
  .map((script) => String.raw`\p{scx=${script}}`)
  .join("");
/** An `@` inside a word or an address mentions nobody. */
const AT = new RegExp(String.raw`(?<![\p{L}\p{N}_@/.=-](?<![${UNSPACED}]))@`, "gu");
const GOES_ON = new RegExp(
  String.raw`^(?:(?![${UNSPACED}])[\p{L}\p{N}_]|\p{M}|[./@-][\p{L}\p{N}])`,
  "u",
);

/**
 * What stands after the `@`, if the text ends in what may become a mention.
 * @param {string} text
 */
export function unfinishedMention(text) {
  const at = [...text.matchAll(AT)].at(-1);
  return at && UNFINISHED.exec(text.slice(at.index + 1))?.[0];
}

/**
 * Finds where the text mentions these ids. Of two that start at one place, the longer wins.
 * @param {string} text
 * @param {readonly string[]} ids
 */
function findMentions(text, ids) {
  /** @type {{ id: string, start: number, end: number }[]} */
  const found = [];
  for (const { index: start } of text.matchAll(AT)) {
    if (start < (found.at(-1)?.end ?? 0)) continue;
    const rest = text.slice(start + 1);
    const [id] = ids
      .filter((id) => rest.startsWith(id) && !GOES_ON.test(rest.slice(id.length)))
      .sort((one, other) => other.length - one.length);
    if (id) found.push({ id, start, end: start + 1 + id.length });
  }
  return found;
}

/** @param {Mentions | undefined} mentions */
export function idsIn(mentions = []) {
  return mentions === ALL ? [ALL] : mentions;
}

/**
 * Whom a text mentions.
 * @param {string} text
 * @param {readonly string[]} candidates Those who can be mentioned, which may include `ALL`.
 * @param {Message} [edited] The message whose text it replaces.
 * @returns {Mentions}
 */
export function mentionsIn(text, candidates, edited) {
  const before = idsIn(edited?.mentions);
  /** @param {string} text */
  const written = (text) => findMentions(text, [...candidates, ...before]).map(({ id }) => id);
  // Another app may write its mentions in another way, and an edit here must not drop them.
  const visible = edited ? written(captionOf(edited)) : [];
  const ids = new Set([...before.filter((id) => !visible.includes(id)), ...written(text)]);
  return ids.has(ALL) ? ALL : [...ids].slice(0, MAX_NAMED);
}

/**
 * A message's text, with its links, and with its mentions highlighted and shown by name.
 * @param {Content & Pick<Message, "mentions">} message
 * @param {Profiles} profiles
 * @param {boolean} [isTabbable]
 * @returns {Child}
 */
export function richText(message, profiles, isTabbable) {
  const text = textOf(message);
  // A file's name is no link and no mention.
  if (text !== captionOf(message)) return text;
  let done = 0;
  const parts = findMentions(text, idsIn(message.mentions)).map(({ id, start, end }) => {
    const before = linkified(text.slice(done, start), isTabbable);
    const name = message.mentions === ALL ? ALL : nameOf(id, profiles);
    done = end;
    return [before, h("bdi.mention", { title: id }, `@${name}`)];
  });
  return [parts, linkified(text.slice(done), isTabbable)];
}
