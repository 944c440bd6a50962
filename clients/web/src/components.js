// Small pieces that several views share.

import { h } from "./dom.js";
import { fileName } from "./file-format.js";
import { bytesIn } from "./format.js";
import { icon } from "./icons.js";

/** @import { Presence } from "../../js/src/index.js" */
/** @import { Child, Props } from "./dom.js" */
/** @import { ChatKind } from "./format.js" */
/** @import { IconName } from "./icons.js" */

const HUES = 6;
const letters = new Intl.Segmenter();

/**
 * Wraps a user's text, so that it cannot change the writing direction of the text around it.
 * @param {string} text
 */
export function isolatedText(text) {
  return h("bdi", {}, text);
}

/**
 * @param {string} name
 * @param {ChatKind} [kind]
 * @param {Presence} [presence]
 * @param {{ seed?: string, picture?: Child }} [look] The colour comes from `seed`.
 */
export function avatar(name, kind = "direct", presence, { seed = name, picture } = {}) {
  const hue =
    [...seed].reduce((sum, one) => (sum * 31 + (one.codePointAt(0) ?? 0)) % 1009, 0) % HUES;
  const initial = letters.segment(name.trim()).containing(0)?.segment.toUpperCase();
  return h(
    `span.avatar.${kind}.hue-${hue}`,
    { "aria-hidden": true },
    kind === "direct" ? h("span.initial", {}, initial) : icon(kind),
    picture,
    kind === "direct" &&
      presence &&
      presence.state !== "offline" &&
      h(`span.dot.${presence.state}`),
  );
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {Props} props
 */
export function iconButton(name, label, props) {
  return h(
    "button.round",
    { type: "button", title: label, "aria-label": label, ...props },
    icon(name),
  );
}

/**
 * @param {IconName} name
 * @param {Child} title
 * @param {Child} text
 * @param {...Child} actions
 */
export function emptyState(name, title, text, ...actions) {
  return h(
    "div.empty",
    {},
    h("span.emblem", {}, icon(name)),
    h("h2", {}, title),
    h("p", {}, text),
    h("div.choices", {}, actions),
  );
}

/**
 * A count, or nothing at 0.
 * @param {number} count
 * @param {string} what For screen readers.
 * @param {{ prefix?: string, isMuted?: boolean }} [look]
 */
export function badge(count, what, { prefix = "", isMuted } = {}) {
  const text = prefix + (count > 999 ? "999+" : count);
  return (
    count > 0 &&
    h("span.badge", { class: isMuted && "muted" }, text, h("span.unseen", {}, ` ${what}`))
  );
}

/** @param {number} count */
export function mentionBadge(count) {
  return badge(count, "unread mentions", { prefix: "@" });
}

/** @param {...Child} children */
export function paneHeader(...children) {
  return headerWithBack({ href: "#", "aria-label": "Back to the list" }, children);
}

/**
 * @param {Props} link The way back, which only a phone shows.
 * @param {...Child} children
 */
export function headerWithBack(link, ...children) {
  return h("header.bar", {}, h("a.round.back", link, icon("back")), children);
}

/**
 * A form that is handled here, and never sent.
 * @param {string} selector
 * @param {(fields: FormData, form: HTMLFormElement) => unknown} submitted
 * @param {...Child} children
 */
export function form(selector, submitted, ...children) {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submitted(new FormData(event.target), event.target);
  };
  return h(selector, { onsubmit }, children);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Props} [props]
 */
export function field(label, name, props) {
  const plain = { autocomplete: "off", autocapitalize: "none", spellcheck: "false", dir: "auto" };
  return h("label.field", {}, h("span", {}, label), h("input", { name, ...plain, ...props }));
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(query: string, event: InputEvent) => unknown} changed
 * @param {Props} [more]
 */
export function searchField(label, value, changed, more) {
  const props = { type: "search", placeholder: label, "aria-label": label, dir: "auto", value };
  return h(
    "div.field.search",
    {},
    h("input", { ...props, ...more, oninput: (event) => changed(event.target.value, event) }),
  );
}

/**
 * One of a few values, as a row of buttons.
 * @template {string} Value
 * @param {string} label
 * @param {Record<Value, string>} labels
 * @param {NoInfer<Value> | undefined} current
 * @param {(value: Value) => unknown} chosen
 */
export function choice(label, labels, current, chosen) {
  const buttons = /** @type {Value[]} */ (Object.keys(labels)).map((value) =>
    h(
      "button",
      { type: "button", "aria-pressed": value === current, onclick: () => chosen(value) },
      labels[value],
    ),
  );
  return h(
    "div.field",
    { role: "group", "aria-label": label },
    h("span", {}, label),
    h("div.segments", {}, buttons),
  );
}

/**
 * Returns the props of a field that must hold no more than the server takes.
 * @param {number} bytes
 */
export function optional(bytes) {
  /** @param {{ target: HTMLInputElement }} event */
  const oninput = ({ target }) =>
    target.setCustomValidity(bytesIn(target.value.trim()) > bytes ? "That is too long." : "");
  return { oninput };
}

/**
 * The same for a field that must also hold more than spaces.
 * @param {number} bytes
 */
function required(bytes) {
  return { required: true, pattern: ".*\\S.*", ...optional(bytes) };
}

export const NAME_RULES = required(128);
export const TITLE_RULES = required(256);

/**
 * @param {FormData} fields
 * @param {string} name
 */
export function fieldValue(fields, name) {
  return String(fields.get(name) ?? "").trim();
}

/** Pass this as `mounted` to the element that gets the focus first. @param {HTMLElement} element */
export function focus(element) {
  element.focus();
}

/**
 * Calls `left` when the focus leaves the element, but not when it moves within it.
 * @param {HTMLElement} element
 * @param {() => void} left
 */
export function whenFocusLeaves(element, left) {
  element.addEventListener("focusout", ({ relatedTarget }) => {
    if (!(relatedTarget instanceof Node && element.contains(relatedTarget))) left();
  });
}

/**
 * A file's name on one line. A long one is cut before its ending, which says what it is.
 * @param {string} selector
 * @param {{ name: string }} file
 * @param {Props} [props]
 */
export function fileNameLine(selector, file, props) {
  const title = fileName(file);
  const [, stem = title, ending] = /^(.+)(\.\w{1,8})$/.exec(title) ?? [];
  return h(
    `${selector}.file-name`,
    { title, ...props },
    isolatedText(stem),
    ending && h("span", {}, ending),
  );
}
