// The ways to the search page from other pages.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { linkToSearch } from "./route.js";

/** @import { Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child, Props } from "./dom.js" */
/** @import { Search } from "./search.js" */

/**
 * @param {App} app
 * @param {string} selector
 * @param {Target | undefined} chat Left out to search everywhere.
 * @param {Props} props
 * @param {Child} [label]
 */
export function searchLink(app, selector, chat, props, label) {
  const link = {
    href: linkToSearch(chat),
    "aria-current": app.route.page === "search" && "page",
    onclick: () => app.searches.of(chat).begin(),
  };
  return app.may("message.search") && h(selector, { ...link, ...props }, icon("search"), label);
}

/** @param {Search} search */
export function backToResults({ chat }) {
  return h("a.to-results", { href: linkToSearch(chat) }, icon("back"), "Back to the results");
}
