import { reuseUnchanged } from "./reuse-unchanged.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation } from "../protocol.js" */

/**
 * `true` gives only such conversations, and `false` none of them.
 * @typedef {{ archived?: boolean, unread?: boolean, pinned?: boolean }} Filter
 */

/**
 * @template [Body=any]
 * @typedef {object} List
 * @property {readonly Conversation<Body>[]} conversations Latest first, with no holes.
 * @property {boolean} loaded
 * @property {boolean} more There are older ones.
 * @property {TidingsError | undefined} error Why it cannot be loaded.
 */

/**
 * How far a stored list reaches. A complete one has no `oldestAt`.
 * @typedef {{ oldestAt?: number }} SavedPlace
 */

const FILTERS = /** @type {const} */ (["archived", "unread", "pinned"]);

/** @type {List} */
export const NO_LIST = { conversations: [], loaded: false, more: false, error: undefined };

/**
 * How far one list has been paged. It holds no entries: every event that could bring a conversation
 * into it makes that entry known, so the list is the known entries that are recent enough.
 */
export class ListWindow {
  openCount = 0;
  /** How many entries have been paged, and how many the app has asked for. */
  paged = 0;
  wanted;
  loaded = false;
  /** @type {string | undefined} */
  pageToken;
  /** The `active_at` of the last entry that was paged. */
  oldestAt = 0;
  /** @type {TidingsError | undefined} */
  error;
  /** @type {List | undefined} */
  #list;

  /**
   * @param {Filter} filter
   * @param {number} size
   */
  constructor({ archived, unread, pinned }, size) {
    this.filter = { archived, unread, pinned };
    this.wanted = size;
  }

  get isComplete() {
    return this.loaded && this.pageToken === undefined;
  }

  get wantsPage() {
    return !this.error && !this.isComplete && this.paged < this.wanted;
  }

  /**
   * @param {readonly Conversation[]} sorted All known entries.
   * @param {ListWindow} all The list with no filter. If that is complete, so is this.
   */
  listOf(sorted, all) {
    const { loaded, isComplete, oldestAt, error } = all.isComplete ? all : this;
    /** @param {Conversation} entry */
    const isIn = (entry) =>
      !entry.cleared &&
      (isComplete || entry.active_at >= oldestAt) &&
      FILTERS.every((name) => this.filter[name] !== !entry[name]);
    const conversations = loaded || this === all ? sorted.filter(isIn) : [];
    const more = loaded && !isComplete;
    this.#list = reuseUnchanged(this.#list, { conversations, loaded, more, error });
    return this.#list;
  }
}

/** The lists that the app shows. */
export class ListWindows {
  /** @type {Map<string, ListWindow>} */
  #byFilter = new Map();
  #size;
  /** Where the stored lists ended, until the lists are loaded. @type {Record<string, SavedPlace>} */
  #saved = {};

  /** @param {number} size How many entries a list loads at a time. */
  constructor(size) {
    this.#size = size;
    this.all = this.open({});
  }

  get opened() {
    return [...this.#byFilter.values()];
  }

  /** Those that need requests, the one with no filter first. */
  get active() {
    return this.all.isComplete ? [this.all] : this.opened;
  }

  /** @param {Filter} filter */
  get(filter) {
    return this.#byFilter.get(keyOf(filter));
  }

  /** @param {Filter} filter */
  open(filter) {
    const window = this.get(filter) ?? this.#restored(new ListWindow(filter, this.#size));
    this.#byFilter.set(keyOf(filter), window);
    window.openCount++;
    return window;
  }

  /** @param {ListWindow} window */
  close(window) {
    if (--window.openCount === 0) this.#byFilter.delete(keyOf(window.filter));
  }

  /** @param {Filter} filter */
  extend(filter) {
    const window = this.get(filter);
    if (window?.pageToken) window.wanted = window.paged + this.#size;
  }

  /**
   * Forgets how far the lists were paged, except for those that have just been loaded afresh.
   * @param {ListWindow[]} fresh
   */
  keepOnly(fresh) {
    this.#saved = {};
    for (const window of this.#byFilter.values()) {
      if (!fresh.includes(window))
        Object.assign(window, { loaded: false, paged: 0, error: undefined, pageToken: undefined });
    }
  }

  /**
   * @param {number | undefined} cutAt Entries of this time or older are left out, unless pinned.
   * @returns {Record<string, SavedPlace>}
   */
  toSaved(cutAt) {
    const places = this.opened.flatMap((window) => {
      const { loaded, isComplete, oldestAt } = this.all.isComplete ? this.all : window;
      const isCut = cutAt !== undefined && !window.filter.pinned;
      const paged = isComplete ? undefined : oldestAt;
      const place = { oldestAt: isCut ? Math.max(paged ?? 0, cutAt + 1) : paged };
      return loaded ? [[keyOf(window.filter), place]] : [];
    });
    return Object.fromEntries(places);
  }

  /** @param {Record<string, SavedPlace>} saved */
  restore(saved) {
    this.#saved = saved;
    for (const window of this.opened) this.#restored(window);
  }

  /** @param {ListWindow} window */
  #restored(window) {
    // A list that was not open has at least the entries of the one with no filter.
    const place = this.#saved[keyOf(window.filter)] ?? this.#saved[keyOf({})];
    if (!place) return window;
    const { oldestAt = 0 } = place;
    const pageToken = place.oldestAt === undefined ? undefined : "";
    return Object.assign(window, { loaded: true, oldestAt, pageToken });
  }
}

/** @param {Filter} filter */
function keyOf(filter) {
  return FILTERS.map((name) => filter[name]).join();
}
