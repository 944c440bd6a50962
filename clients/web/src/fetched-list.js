import { h } from "./dom.js";
import { explain } from "./problems.js";

/** @import { TidingsError } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * A list for which no events come, so that it is fetched a page at a time whenever it is opened.
 * @template Item
 */
export class FetchedList {
  /** Undefined until the first page has come. @type {Item[] | undefined} */
  items;
  /** The items are still those from before `reload`. */
  isOutdated = false;
  /** Why the last fetch failed. @type {TidingsError | undefined} */
  error;
  #app;
  #fetch;
  #keyOf;
  /** @type {string | undefined} */
  #pageToken;
  /** @type {"first" | "next" | undefined} */
  #wants = "first";
  #pageCount = 1;
  #isLoading = false;
  /** The answer that is on its way is no longer wanted. */
  #isSuperseded = false;
  /** What that answer may have missed. @type {((item: Item) => Item | undefined)[]} */
  #revisions = [];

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
    [this.#pageCount, this.#isSuperseded, this.isOutdated] = [1, true, true];
    this.refresh();
  }

  /** Drops the items at once, and fetches as many pages again. */
  discard() {
    [this.items, this.error, this.#isSuperseded] = [undefined, undefined, true];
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

  /**
   * Changes the items at once, also those that are on their way. If any changes, all are refreshed.
   * @param {(item: Item) => Item | undefined} revised Returns nothing for one that is gone.
   */
  revise(revised) {
    if (this.#isLoading) this.#revisions.push(revised);
    if (!this.items?.some((item) => revised(item) !== item)) return;
    this.items = this.items.flatMap((item) => revised(item) ?? []);
    this.refresh();
  }

  /** Fetches what is due. Call it at each draw, so that it goes on when there is a connection. */
  async load() {
    const wants = this.#wants;
    if (!wants || this.#isLoading || !this.#app.isOnline) return;
    [this.#wants, this.error] = [undefined, undefined];
    [this.#isLoading, this.#isSuperseded] = [true, false];
    if (wants === "next") this.#pageCount++;
    try {
      const [items, pageToken] = await (wants === "first"
        ? this.#fetchPages(undefined, this.#pageCount)
        : this.#fetchPages(this.#pageToken, 1));
      if (this.#isSuperseded) return;
      const all = wants === "first" ? items : [...(this.items ?? []), ...items];
      this.items = [...new Map(all.map((item) => [this.#keyOf(item), item])).values()];
      this.#pageToken = pageToken;
    } catch (error) {
      if (this.#isSuperseded) return;
      this.error = /** @type {TidingsError} */ (error);
      if (wants === "first") [this.items, this.#pageToken] = [undefined, undefined];
    } finally {
      this.#isLoading = false;
      this.isOutdated &&= this.#isSuperseded;
      for (const revised of this.#revisions.splice(0)) this.revise(revised);
      this.#app.redraw();
    }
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
    if (this.error) return h("div.hint", {}, h("p", {}, explain(this.error)), button("Try again"));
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
