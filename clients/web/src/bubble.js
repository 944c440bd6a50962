// What is inside a message: the quote, the text, the time and the mark.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { named } from "./parts.js";
import { clockTime, textOf } from "./words.js";

/** @import { Message, Timeline } from "../../js/src/index.js" */

/** @typedef {"waiting" | "failed" | "sent" | "delivered" | "read"} Mark */

/** @type {Record<Mark, [import("./icons.js").IconName, string]>} */
const MARKS = {
  waiting: ["clock", "Waiting"],
  failed: ["alert", "Not sent"],
  sent: ["sent", "Sent"],
  delivered: ["delivered", "Delivered"],
  read: ["read", "Read"],
};

/**
 * How far all the others have got.
 * @param {Timeline} timeline
 * @param {string} me
 * @returns {(seq: number) => Mark}
 */
export function marksIn({ members }, me) {
  const others = members.filter(({ user }) => user !== me);
  if (others.length === 0) return () => "sent";
  const read = Math.min(...others.map(({ read_seq = 0 }) => read_seq));
  const delivered = Math.min(...others.map(({ delivered_seq }) => delivered_seq));
  return (seq) => (seq <= read ? "read" : seq <= delivered ? "delivered" : "sent");
}

/**
 * @param {Timeline} timeline
 * @param {number | undefined} seq
 */
export function messageAt({ messages }, seq = 0) {
  // The messages have no holes.
  return messages[seq - (messages[0]?.seq ?? 0)];
}

/**
 * @param {Pick<Message, "body" | "deleted" | "reply_to_seq" | "edited_at" | "at">} message
 * @param {{ mark: Mark | false, quoted?: Message, isTabbable?: boolean }} how
 */
export function bubble(message, { mark, quoted, isTabbable }) {
  const { deleted, reply_to_seq, edited_at, at } = message;
  return h(
    "div.bubble",
    { class: deleted && "deleted" },
    reply_to_seq !== undefined && !deleted && quote(quoted, isTabbable),
    h("p.text", { dir: "auto" }, textOf(message)),
    h(
      "span.meta",
      {},
      edited_at !== undefined && "edited",
      h("time", {}, clockTime(at)),
      mark &&
        !deleted &&
        h(
          `span.mark.${mark}`,
          { role: "img", title: MARKS[mark][1], "aria-label": MARKS[mark][1] },
          icon(MARKS[mark][0]),
        ),
    ),
  );
}

/**
 * @param {Message | undefined} quoted
 * @param {boolean | undefined} isTabbable
 */
function quote(quoted, isTabbable) {
  if (!quoted) return h("div.quote", {}, h("span", {}, "An earlier message"));
  const onclick = () => document.getElementById(`message-${quoted.seq}`)?.focus();
  return h(
    "button.quote",
    { onclick, tabindex: isTabbable ? 0 : -1 },
    h("strong", {}, named(quoted.from ?? "The app")),
    h("span", { dir: "auto" }, textOf(quoted)),
  );
}
