import { linkToSearch } from "./route.js";
import { Search } from "./search.js";

/** @import { Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Route } from "./route.js" */

const MAX_KEPT = 10;

/**
 * The latest searches, one for each place in which the user began one. They are kept only in memory,
 * so none outlasts a sign-out.
 */
export class Searches {
  #app;
  /** By their page's address, least recently used first. @type {Map<string, Search>} */
  #byLink = new Map();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    app.client.on("event", (event) => {
      for (const search of this.#byLink.values()) search.apply(event);
    });
    app.client.on("reset", () => {
      for (const search of this.#byLink.values()) search.list.discard();
    });
    app.client.on("status", () => {
      if (!app.isOnline) for (const search of this.#byLink.values()) search.watchEnded();
    });
  }

  /** @param {Target | undefined} chat */
  of(chat) {
    const link = linkToSearch(chat);
    const search = this.#byLink.get(link) ?? new Search(this.#app, chat);
    this.#byLink.delete(link);
    this.#byLink = new Map([...this.#byLink].slice(1 - MAX_KEPT)).set(link, search);
    return search;
  }

  /**
   * The search whose hit this route opens, if any.
   * @param {Route & { page: "chat" }} route
   */
  thatLedTo({ target, seq }) {
    const search = [...this.#byLink.values()].at(-1);
    const hit = search?.opened;
    return hit && hit.conversation === target.conversation && hit.seq === seq ? search : undefined;
  }
}
