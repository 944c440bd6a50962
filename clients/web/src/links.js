import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Only web addresses become links. One ends at an invisible character, which could disguise it, and
 * at the punctuation of scripts that are written without spaces.
 */
const ADDRESS = /(?<![\w@./-])(?:https?:\/\/|www\.)[^\s<>"\\\p{C}\u3000-\u303f\uff00-\uff65]+/giu;
const PUNCTUATION = ".,;:!?'*…’”»";
/** @type {Record<string, string>} */
const OPENERS = { ")": "(", "]": "[", "}": "{" };

/**
 * Returns the text with its web addresses as links. A link shows the address that it leads to, and
 * opens in a tab that learns nothing of this one.
 * @param {string} text
 * @param {boolean} [isTabbable]
 * @returns {Child}
 */
export function linkified(text, isTabbable = true) {
  /** @type {Child[]} */
  const parts = [];
  let end = 0;
  for (const { 0: found, index } of text.matchAll(ADDRESS)) {
    const shown = withoutPunctuation(found);
    const href = hrefOf(shown);
    if (!href) continue;
    const props = { href, title: href, target: "_blank", rel: "noopener noreferrer nofollow" };
    const link = h("a", { ...props, dir: "ltr", tabindex: isTabbable ? 0 : -1 }, shown);
    parts.push(text.slice(end, index), link);
    end = index + shown.length;
  }
  return [parts, text.slice(end)];
}

/**
 * Leaves out what ends the sentence, and brackets that were opened before the address.
 * @param {string} found
 */
function withoutPunctuation(found) {
  /** @param {string} character */
  const count = (character) => found.split(character).length;
  const surplus = new Map(
    Object.entries(OPENERS).map(([end, start]) => [end, count(end) - count(start)]),
  );
  let length = found.length;
  for (; ; length--) {
    const last = found.charAt(length - 1);
    const extra = surplus.get(last) ?? 0;
    if (extra > 0) surplus.set(last, extra - 1);
    else if (!PUNCTUATION.includes(last)) return found.slice(0, length);
  }
}

/** @param {string} shown */
function hrefOf(shown) {
  const address = /^www\./i.test(shown) ? `https://${shown}` : shown;
  if (!URL.canParse(address)) return undefined;
  const { href, username, password } = new URL(address);
  // In `https://bank.example@evil.example`, the part that looks like the site is only a user name.
  return username || password ? undefined : href;
}
