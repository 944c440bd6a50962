import { mayManage } from "./roles.js";

/** @import { App } from "./app.js" */

/** Each count takes a request, so only this many groups are counted before an event names them. */
const MAX_UNPROMPTED = 20;

/** How many people ask to join each group that the user runs. The list's entries do not say. */
export class RequestCounts {
  /** It is replaced whenever a count changes. @type {ReadonlyMap<string, number>} */
  counts = new Map();
  #app;
  /** The groups that were counted unprompted on this connection. @type {Set<string>} */
  #unprompted = new Set();
  /** @type {Set<string>} */
  #due = new Set();
  #isLoading = false;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    app.client.on("event", (event) => {
      if (event.type !== "join_request" || event.user === app.user) return;
      this.#due.add(event.conversation);
      app.redraw();
    });
    // A request expires without an event, and a reset loses events.
    app.client.on("status", () => {
      this.#unprompted.clear();
      for (const conversation of this.counts.keys()) this.#due.add(conversation);
    });
  }

  /** Fetches what is due, one count at a time. Call it at each draw. */
  async load() {
    const app = this.#app;
    const isPossible =
      app.isOnline && app.may("join_request.list") && app.may("join_request.answer");
    if (this.#isLoading || !isPossible) return;
    for (const entry of app.state.getSnapshot().conversations) {
      if (this.#unprompted.size === MAX_UNPROMPTED) break;
      const { conversation, join } = entry;
      if (join !== "request" || !mayManage(entry) || this.#unprompted.has(conversation)) continue;
      this.#unprompted.add(conversation);
      this.#due.add(conversation);
    }
    const [conversation] = this.#due;
    if (conversation === undefined) return;
    this.#due.delete(conversation);
    this.#isLoading = true;
    const page = await app.client.join_request
      .list({ conversation, limit: 1 })
      .catch(() => undefined);
    const counts = new Map(this.counts);
    if (page?.total) counts.set(conversation, page.total);
    else counts.delete(conversation);
    [this.counts, this.#isLoading] = [counts, false];
    app.redraw();
  }
}
