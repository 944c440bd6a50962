// What is inside a message: the quote, the files, the text, the time and the mark.

import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { authorOf, captionOf, clockTime, fullTime, textOf } from "./format.js";
import { icon } from "./icons.js";
import { richText } from "./mentions.js";

/** @import { Message, Timeline } from "../../js/src/index.js" */
/** @import { Child } from "./dom.js" */
/** @import { Content, Profiles } from "./format.js" */

/** @typedef {"waiting" | "failed" | "sent" | "delivered" | "read"} Mark */
/** @typedef {(message: Message) => void} Jump */

/** @type {Record<Mark, [import("./icons.js").IconName, string]>} */
const MARKS = {
  waiting: ["clock", "Waiting"],
  failed: ["alert", "Not sent"],
  sent: ["sent", "Sent"],
  delivered: ["delivered", "Delivered"],
  read: ["read", "Read"],
};

/**
 * Returns a function that tells whether all other members have received or read a message. Members
 * who joined after it do not count, because joining sets their marks to the end.
 * @param {Timeline} timeline
 * @param {string} me
 * @returns {(message: Message) => Mark}
 */
export function marksIn({ entry, members, moreMembers }, me) {
  // A thread has no members of its own, so its replies are only ever "sent".
  if (moreMembers || entry?.kind === "channel") return () => "sent";
  const others = members.filter(({ user }) => user !== me);
  return ({ seq, at }) => {
    const present = others.filter(({ joined_at }) => joined_at <= at);
    if (present.length === 0 || present.some(({ delivered_seq }) => delivered_seq < seq))
      return "sent";
    return present.every(({ read_seq = 0 }) => read_seq >= seq) ? "read" : "delivered";
  };
}

/**
 * @param {Omit<Partial<Message>, "attachments"> & Content & { at: number }} message
 * @param {{ mark: Mark | false, profiles: Profiles, quoted?: Message, isTabbable?: boolean, jump?: Jump, files?: Child }} how
 */
export function bubble(message, { mark, profiles, quoted, isTabbable, jump, files }) {
  const { seq, deleted, reply_to_seq, edited_at, at, pinned, streaming, stopped } = message;
  return h(
    "div.bubble",
    { class: deleted && "deleted", id: seq && `bubble-${seq}`, "data-seq": seq },
    reply_to_seq !== undefined && !deleted && quote(quoted, profiles, isTabbable, jump),
    files,
    (!files || captionOf(message)) &&
      h("p.text", { dir: "auto" }, richText(message, profiles, isTabbable)),
    h(
      "span.meta",
      {},
      pinned &&
        h("span.pinned", { role: "img", title: "Pinned", "aria-label": "Pinned" }, icon("pin")),
      streaming && h("span", {}, "writing"),
      stopped && h("span", {}, "stopped"),
      edited_at !== undefined && "edited",
      h("time", { title: fullTime(at) }, clockTime(at)),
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
 * @param {Profiles} profiles
 * @param {boolean | undefined} isTabbable
 * @param {Jump | undefined} jump
 */
function quote(quoted, profiles, isTabbable, jump) {
  if (!quoted) return h("div.quote", {}, h("span", {}, "An earlier message"));
  const onclick = () => jump?.(quoted);
  return h(
    "button.quote",
    { onclick, tabindex: isTabbable ? 0 : -1 },
    h("strong", {}, isolatedText(authorOf(quoted, profiles))),
    h("span", { dir: "auto" }, textOf(quoted)),
  );
}
