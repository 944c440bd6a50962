import { isDirect } from "../order.js";
import { Retries } from "../retries.js";
import {
  extendHistory,
  loadChanges,
  loadMembers,
  loadSingles,
  reloadHistory,
} from "./history-loads.js";
import { extendList, loadEntry, loadFeed, loadTotal, reloadLists } from "./list-loads.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { Request } from "./paging.js" */
/** @import { History } from "./history.js" */
/** @import { LiveList } from "./live-list.js" */

/** If more entries than this are stale, loading the lists afresh is cheaper. */
const MAX_FETCHED = 50;
/** After this many tries, about five seconds, the screen says that something is unavailable. */
const TRIES_BEFORE_ERROR = 5;
const TOTAL_EVERY_MS = 1000;
/** A busy thread would otherwise have the list of threads fetched at every reply. */
const LIVE_LIST_EVERY_MS = 500;
/** No event tells a user that they have been unblocked, so an open chat asks again. */
const FORBIDDEN_EVERY_MS = 3000;

/**
 * Loads what the cache lacks, whenever there is a connection. An answer may be ahead of the events
 * so far, or behind those that arrive before it, so events have to wait for `busy`.
 */
export class Loader {
  /** @type {Promise<void> | undefined} */
  busy;
  #session;
  #cache;
  #changed;
  #isStopped = false;
  /**
   * The key is what failed to load, such as the cache (for its lists), an entry's id or a history.
   * @type {Retries<unknown>}
   */
  #retries = new Retries(() => this.run());
  /**
   * Runs while the unread total may not be fetched again.
   * @type {ReturnType<typeof setTimeout> | undefined}
   */
  #totalTimer;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #forbiddenTimer;
  /** Each runs while its list may not be fetched again. @type {Map<object, ReturnType<typeof setTimeout>>} */
  #listTimers = new Map();
  /**
   * Fails at once on `unavailable`, because retrying here would hold back all events.
   * @type {Request}
   */
  #request = (type, fields) => this.#session.request(type, fields, true);

  /**
   * @param {Session} session
   * @param {ChatCache} cache
   * @param {(entries: readonly Conversation[]) => void} changed Gets the entries that are new.
   */
  constructor(session, cache, changed) {
    this.#session = session;
    this.#cache = cache;
    this.#changed = changed;
  }

  run() {
    if (this.busy || this.#isStopped) return;
    const loads = this.#session.status.state === "online" ? this.#start() : [];
    if (loads.length === 0) return;
    this.busy = Promise.all(loads).then(() => {
      this.busy = undefined;
      this.#cache.dropErasedPeers(this.#session.user);
      if (!this.#isStopped) this.#changed([]);
    });
  }

  stop() {
    this.#isStopped = true;
    this.#retries.stop();
    clearTimeout(this.#totalTimer);
    clearTimeout(this.#forbiddenTimer);
    for (const timer of this.#listTimers.values()) clearTimeout(timer);
  }

  #start() {
    const [cache, request] = [this.#cache, this.#request];
    const { entries, lists, histories, feed, account } = cache;
    /** @param {unknown} what */
    const isDue = (what) => !this.#retries.isWaiting(what);
    const isOutdated = entries.stale.size - entries.unlisted.size > MAX_FETCHED;
    if ((cache.wantsList || isOutdated || cache.isOvergrown) && isDue(cache)) {
      const load = reloadLists(request, cache).then(this.#changed);
      return [this.#withRetry(cache, load, (error) => (lists.all.error = error))];
    }
    const ids = [...entries.stale].filter(isDue).slice(0, MAX_FETCHED);
    const loads = ids.map((id) =>
      this.#withRetry(id, loadEntry(request, cache, id).then(this.#changed)),
    );
    if (cache.wantsTotal && !this.#totalTimer) loads.push(this.#loadTotal());
    for (const window of cache.wantsList ? [] : lists.active.filter(isDue)) {
      if (window.wantsPage)
        loads.push(this.#withRetry(window, extendList(request, cache, window).then(this.#changed)));
    }
    for (const history of histories.all.filter(isDue)) {
      if (history.openCount === 0 && this.#retries.failing.has(history)) continue;
      // What a history loads depends on its entry.
      if (ids.includes(entries.idOf(history.target) ?? "")) continue;
      const isAfresh = history.outdated > 0;
      const load = this.#nextLoadOf(history);
      if (load) loads.push(this.#withRetry(history, load, (why) => isAfresh && history.fail(why)));
    }
    for (const list of cache.liveLists.opened.filter(isDue))
      if (list.isStale && !this.#listTimers.has(list)) loads.push(this.#loadLiveList(list));
    if (feed.wants && isDue(feed)) {
      const load = loadFeed(request, cache);
      loads.push(this.#withRetry(feed, load, (error) => (feed.data = { ...feed.data, error })));
    }
    if ((account.wantsInvitations || account.wantsRest) && isDue(account))
      loads.push(this.#withRetry(account, account.load(request)));
    return loads;
  }

  /** @param {History} history */
  #nextLoadOf(history) {
    const [cache, request, me] = [this.#cache, this.#request, this.#session.user ?? ""];
    if (history.outdated || history.sought !== undefined)
      return reloadHistory(request, cache, history, me);
    if (!history.data.loaded) return this.#askAgainLater(history);
    if (history.stale.size > 0) return loadSingles(request, history);
    if (history.changesFrom !== undefined) return loadChanges(request, history);
    const entry = cache.entries.get(history.target);
    if (entry && history.openCount > 0 && !history.isThread && history.room.wantsRequests(entry))
      return history.room.loadRequests(request, entry.conversation);
    if (history.wantsMembers && history.openCount > 0)
      return loadMembers(request, history, entry ?? history.preview, me);
    return history.wants && extendHistory(request, history);
  }

  /**
   * @param {History} history One that could not be loaded.
   * @returns {undefined}
   */
  #askAgainLater(history) {
    if (!mayBeBlocked(history)) return;
    this.#forbiddenTimer ??= setTimeout(() => {
      this.#forbiddenTimer = undefined;
      for (const one of this.#cache.histories.all.filter(mayBeBlocked)) one.reload();
      this.run();
    }, FORBIDDEN_EVERY_MS);
  }

  /** @param {LiveList<unknown>} list */
  #loadLiveList(list) {
    const due = () => {
      this.#listTimers.delete(list);
      this.run();
    };
    this.#listTimers.set(list, setTimeout(due, LIVE_LIST_EVERY_MS));
    const { entries, histories } = this.#cache;
    const load = list.load(this.#request).then(() => {
      // A message is shown under its conversation's title, which a long list may not reach.
      for (const { conversation } of list.places)
        if (!histories.get({ conversation })?.preview) entries.want(conversation);
    });
    return this.#withRetry(list, load, (error) => list.fail(error));
  }

  /** After a failure the total stays stale, so the timer also brings the next try. */
  #loadTotal() {
    this.#totalTimer = setTimeout(() => {
      this.#totalTimer = undefined;
      this.run();
    }, TOTAL_EVERY_MS);
    return loadTotal(this.#request, this.#cache).catch(() => {});
  }

  /**
   * A failed load is retried with a backoff of its own, because a damaged record can make one
   * conversation unavailable for days while the others work.
   * @param {unknown} what
   * @param {Promise<void>} load
   * @param {(error: TidingsError) => unknown} [show]
   */
  #withRetry(what, load, show) {
    return load.then(
      () => this.#retries.forget(what),
      (error) => {
        if (this.#retries.failed(what) >= TRIES_BEFORE_ERROR && error.code === "unavailable")
          show?.(error);
      },
    );
  }
}

/** @param {History} history */
function mayBeBlocked({ openCount, data, target }) {
  return openCount > 0 && data.error?.code === "forbidden" && isDirect({ fields: target });
}
