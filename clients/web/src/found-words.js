// Marks a hit's words in the chat itself. The marks are ranges, so the message's elements stay as they are.

/** @import { SearchHit } from "../../js/src/index.js" */

const NAME = "found";
/** Where a word of a script with letter case can begin or end. */
const EDGE = String.raw`(?:(?<!\p{LC})|(?!\p{LC}))`;

/** @type {Range[]} */
let marks = [];

/**
 * Call it after each draw, and with no hit to take the marks away.
 * @param {SearchHit} [hit]
 */
export function markWords(hit) {
  const parts = hit?.highlights.flatMap(({ parts }) => parts) ?? [];
  const words = new Set(parts.filter(({ matched }) => matched).map(({ text }) => text));
  if (words.size === 0 && marks.length === 0) return;
  const texts = document.querySelectorAll(`#bubble-${hit?.seq} :is(.text, .file-name)`);
  marks = words.size > 0 ? [...texts].flatMap((text) => rangesIn(text, [...words])) : [];
  CSS.highlights?.set(NAME, new Highlight(...marks));
}

/**
 * How far below the message's top its first mark is.
 * @param {Element} message
 */
export function depthOfMark(message) {
  const mark = marks.find(({ startContainer }) => message.contains(startContainer));
  return mark ? mark.getBoundingClientRect().top - message.getBoundingClientRect().top : 0;
}

/**
 * @param {Element} element
 * @param {string[]} words
 */
function rangesIn(element, words) {
  const literals = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(`${EDGE}(?:${literals.join("|")})${EDGE}`, "gu");
  const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let node = nodes.nextNode(); node; node = nodes.nextNode()) {
    for (const { index, 0: word } of node.textContent?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      ranges.push(range);
    }
  }
  return ranges;
}
