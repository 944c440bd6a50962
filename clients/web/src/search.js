import { serverNow } from "./clock.js";
import { FetchedList } from "./fetched-list.js";
import { cardId } from "./message-cards.js";

/** @import { Conversation, Event, Has, MessageSearchFields, SearchHit, SearchOrder, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Anchor } from "./scroller.js" */

/**
 * What the user has entered.
 * @typedef {object} Criteria
 * @property {string} query
 * @property {boolean} isEverywhere
 * @property {SearchOrder} sort
 * @property {string} from
 * @property {Has | ""} has
 * @property {string} firstDay As a date field gives it.
 * @property {string} lastDay
 */

export const NO_FILTERS = /** @type {const} */ ({ from: "", has: "", firstDay: "", lastDay: "" });
const PAGE = 20;
const PAUSE_MS = 250;

/** One search and its results. It outlasts its page, so that Back from a hit leads to the same list. */
export class Search {
  /** @type {Criteria} */
  criteria;
  /** @type {FetchedList<SearchHit>} */
  list;
  isIncomplete = false;
  showsFilters = false;
  /** Where the list was scrolled to when its page was left. @type {Anchor | undefined} */
  anchor;
  /** The hit that the page was left by. @type {SearchHit | undefined} */
  opened;
  /** The field gets the focus at the next draw. */
  wantsFocus = true;
  #app;
  /** Undefined while there is nothing to look for. @type {MessageSearchFields | undefined} */
  #fields;
  /** The conversations of hits that a long list does not reach. @type {Map<string, Conversation>} */
  #entries = new Map();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {App} app
   * @param {Target | undefined} chat The conversation in which the user began it.
   */
  constructor(app, chat) {
    this.#app = app;
    this.chat = chat;
    this.criteria = { query: "", isEverywhere: !chat, sort: "newest", ...NO_FILTERS };
    this.list = new FetchedList(app, (page_token) => this.#fetch(page_token), cardId);
  }

  get isEmpty() {
    return this.#fields === undefined;
  }

  get filterCount() {
    const { from, has, firstDay, lastDay } = this.criteria;
    return [from, has, firstDay, lastDay].filter(Boolean).length;
  }

  /** No event tells that a message has expired. */
  get hits() {
    const retentionMs = this.#app.client.welcome?.history_retention_ms ?? Infinity;
    return this.list.items?.filter(({ at }) => at + retentionMs > serverNow());
  }

  /** @param {string} conversation */
  entryOf(conversation) {
    return this.#app.state.entry({ conversation }) ?? this.#entries.get(conversation);
  }

  /**
   * @param {Partial<Criteria>} changes
   * @param {"now" | "after a pause" } [when] When to search for them.
   */
  change(changes, when = "now") {
    Object.assign(this.criteria, changes);
    clearTimeout(this.#timer);
    if (when === "now") this.#ask();
    else this.#timer = setTimeout(() => this.#ask(), PAUSE_MS);
    this.#app.redraw();
  }

  /** The user comes to search anew, and not back from a hit. The last query is there to go on with. */
  begin() {
    [this.anchor, this.opened, this.wantsFocus] = [undefined, undefined, true];
    // A filter that was left on must not narrow it unseen.
    this.showsFilters = this.filterCount > 0;
    this.change({ isEverywhere: !this.chat });
    this.list.reload();
  }

  /** @param {Event} event */
  apply(event) {
    if (!("conversation" in event)) return;
    const { state, user } = this.#app;
    const { conversation } = event;
    /** @param {(hit: SearchHit) => SearchHit | undefined} revised */
    const revise = (revised) =>
      this.list.revise((hit) => (hit.conversation === conversation ? revised(hit) : hit));
    if (event.type === "message.deleted" || event.type === "message.edited") {
      revise((hit) => {
        if (hit.seq !== event.seq || (hit.rev ?? 0) >= event.rev) return hit;
        if (event.type === "message.deleted" || event.deleted) return undefined;
        return { ...hit, rev: event.rev, body: event.body, highlights: [] };
      });
    } else if (event.type === "conversation.cleared") {
      revise((hit) => (hit.seq > event.last_seq ? hit : undefined));
    } else if (endsReading(event, user, state.entry({ conversation }) !== undefined)) {
      revise(() => undefined);
    }
  }

  /** The events of a conversation that the user is not in come only while it is watched. */
  watchEnded() {
    if (this.chat && !this.criteria.isEverywhere && !this.#app.state.entry(this.chat))
      this.list.discard();
  }

  #ask() {
    const { query, isEverywhere, sort, from, has, firstDay, lastDay } = this.criteria;
    const fields = {
      ...(isEverywhere ? undefined : this.chat),
      query: query.trim(),
      sort,
      from: from || undefined,
      has: has || undefined,
      after: firstDay ? Math.max(0, midnight(firstDay, 0) - 1) : undefined,
      before: lastDay ? Math.max(0, midnight(lastDay, 1)) : undefined,
    };
    const wanted = fields.query || this.filterCount > 0 ? fields : undefined;
    if (JSON.stringify(wanted) === JSON.stringify(this.#fields)) return;
    this.#fields = wanted;
    if (!wanted) this.list.discard();
    this.list.reload();
  }

  /**
   * @param {string | undefined} page_token
   * @returns {Promise<[SearchHit[], string?]>}
   */
  async #fetch(page_token) {
    const { client } = this.#app;
    if (!this.#fields) return [[]];
    const page = await client.message.search({ ...this.#fields, limit: PAGE, page_token });
    this.isIncomplete = Boolean(page.incomplete || (page_token && this.isIncomplete));
    for (const id of new Set(page.messages.map(({ conversation }) => conversation)))
      if (!this.entryOf(id)) this.#fetchEntry(id);
    return [page.messages, page.next_page_token];
  }

  /**
   * If this fails, the hit only lacks its conversation's title.
   * @param {string} conversation
   */
  async #fetchEntry(conversation) {
    const entry = await this.#app.client.conversation.get({ conversation }).catch(() => undefined);
    if (entry) this.#entries.set(conversation, entry);
    this.#app.redraw();
  }
}

/**
 * Whether the user may no longer read the event's conversation.
 * @param {Event} event
 * @param {string} me
 * @param {boolean} isMember
 */
function endsReading(event, me, isMember) {
  if (event.type === "membership") return event.change === "removed" && event.users.includes(me);
  if (event.type === "member.restricted") return event.restriction === "ban";
  // A room may have closed to outsiders.
  if (event.type === "conversation.updated") return !isMember;
  return event.type === "conversation.deleted";
}

/**
 * When a day begins, by this device's time zone.
 * @param {string} day
 * @param {number} daysLater
 */
function midnight(day, daysLater) {
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + daysLater);
}
