// Messages out of their place, as in the lists of threads, mentions, pins and search results.

import { isolatedText, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { authorOf, shortTime, titleOf } from "./format.js";
import { richText } from "./mentions.js";
import { explain } from "./problems.js";

/** @import { Items, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} CardOptions
 * @property {string} href
 * @property {boolean} [showsPlace]
 * @property {number} [at]
 * @property {string} [time] What is shown in place of `at`.
 * @property {() => unknown} [onclick]
 */

/** @param {Pick<Message, "conversation" | "seq">} message */
export function cardId({ conversation, seq }) {
  return `card-${conversation}-${seq}`;
}

/**
 * @param {App} app
 * @param {Message} message
 * @param {CardOptions} how
 * @param {...Child} aside
 */
export function messageCard(app, message, how, ...aside) {
  const author = isolatedText(authorOf(message, app.profiles));
  const text = richText(message, app.profiles);
  return excerptCard(app, { ...message, author, text }, how, aside);
}

/**
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq" | "at" | "thread_seq"> & { author: Child, text: Child }} excerpt
 * @param {CardOptions} how
 * @param {...Child} aside
 */
export function excerptCard(app, excerpt, how, ...aside) {
  const { conversation, thread_seq, author, text } = excerpt;
  const { href, showsPlace, at = excerpt.at, time = shortTime(at), onclick } = how;
  const id = cardId(excerpt);
  const link = { href, onclick, "aria-describedby": `${id}-text` };
  const entry = showsPlace && app.state.entry({ conversation });
  const place = entry && entry.kind !== "direct" && titleOf(entry, app.user, app.profiles);
  return h(
    "li.card.excerpt",
    { key: id, id },
    h(
      "div.heading",
      {},
      h("a", link, author, place && [" in ", isolatedText(place)]),
      h("p", {}, time, thread_seq !== undefined && " · in a thread"),
    ),
    h("div.aside", {}, aside),
    h("p.text", { id: `${id}-text`, dir: "auto" }, text),
  );
}

/**
 * @template Item
 * @param {App} app
 * @param {Items<Item>} list
 * @param {{ card: (item: Item) => Child, empty: Child, loadMore?: () => void }} how
 */
export function cardList(app, { items, loaded, more, error }, { card, empty, loadMore }) {
  const waiting = app.isOnline ? "Loading…" : "This loads when you are back.";
  if (!loaded) return h("p.hint", {}, error ? explain(error) : waiting);
  if (items.length === 0) return empty;
  const button = h("button", { onclick: loadMore, disabled: !app.isOnline }, "Show more");
  return h("ul.cards", {}, items.map(card), more && h("li.hint", {}, button));
}

/**
 * @param {string} title
 * @param {string} about
 * @param {Child} cards
 */
export function cardPage(title, about, cards) {
  return [
    paneHeader(h("div.heading", {}, h("h1", {}, title), h("p", {}, about))),
    h("div.page", { tabindex: 0 }, cards),
  ];
}
