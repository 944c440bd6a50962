import { h } from "./dom.js";
import { explain } from "./problems.js";

/** @import { App } from "./app.js" */

/**
 * A list for which no events come, so that it is fetched a page at a time whenever it is opened.
 * @template Item
 */
export class FetchedList {
  /** Undefined until the first page has come. @type {Item[] | undefined} */
  items;
  #app;
  #fetch;
  #keyOf;
  /** @type {string | undefined} */
  #pageToken;
  /** @type {"first" | "next" | undefined} */
  #wants = "first";
  #pageCount = 1;
  #isLoading = false;
  #problem = "";

  /**
   * @param {App} app
   * @param {(page_token?: string) => Promise<[Item[], string?]>} fetch
   *   Returns a page's items, and the token of the next.
   * @param {(item: Item) => unknown} keyOf An item that moves while the user pages comes twice.
   */
  constructor(app, fetch, keyOf) {
    this.#app = app;
    this.#fetch = fetch;
    this.#keyOf = keyOf;
  }

  get hasMore() {
    return this.#pageToken !== undefined;
  }

  /** Goes back to the first page. The present items stay until they are replaced. */
  reload() {
    this.#pageCount = 1;
    this.refresh();
  }

  /** Fetches as many pages as are shown, so that the user keeps their place. */
  refresh() {
    this.#wants = "first";
    this.#app.redraw();
  }

  /** @param {Item} item */
  remove(item) {
    this.items = this.items?.filter((one) => one !== item);
    this.#app.redraw();
  }

  /** Fetches what is due. Call it at each draw, so that it goes on when there is a connection. */
  async load() {
    const wants = this.#wants;
    if (!wants || this.#isLoading || !this.#app.isOnline) return;
    [this.#wants, this.#isLoading, this.#problem] = [undefined, true, ""];
    if (wants === "next") this.#pageCount++;
    try {
      const [items, pageToken] = await (wants === "first"
        ? this.#fetchPages(undefined, this.#pageCount)
        : this.#fetchPages(this.#pageToken, 1));
      const all = wants === "first" ? items : [...(this.items ?? []), ...items];
      this.items = [...new Map(all.map((item) => [this.#keyOf(item), item])).values()];
      this.#pageToken = pageToken;
    } catch (error) {
      this.#problem = explain(error);
      if (wants === "first") [this.items, this.#pageToken] = [undefined, undefined];
    }
    this.#isLoading = false;
    this.#app.redraw();
  }

  /** What stands below the items: why there are none yet, or the way to more. */
  footer() {
    const { isOnline } = this.#app;
    const onclick = () => {
      this.#wants ??= this.#pageToken ? "next" : "first";
      this.#app.redraw();
    };
    /** @param {string} label */
    const button = (label) =>
      h("button", { type: "button", onclick, disabled: !isOnline || this.#isLoading }, label);
    if (this.#problem) return h("div.hint", {}, h("p", {}, this.#problem), button("Try again"));
    if (!this.items)
      return h("p.hint", {}, isOnline ? "Loading…" : "This loads when you are back.");
    return this.hasMore && h("p.hint", {}, button("Show more"));
  }

  /**
   * @param {string | undefined} from
   * @param {number} count
   * @returns {Promise<[Item[], string?]>}
   */
  async #fetchPages(from, count) {
    const [items, next] = await this.#fetch(from);
    if (count === 1 || next === undefined) return [items, next];
    const [rest, last] = await this.#fetchPages(next, count - 1);
    return [[...items, ...rest], last];
  }
}
