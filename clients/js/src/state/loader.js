import { isTransient } from "../errors.js";
import { Retries } from "../retries.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation, Member, Message, Requests } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { ChatCache } from "./chat-cache.js" */
/** @import { History } from "./timeline.js" */

const MAX_PAGE = 200;
/** If more entries than this are stale, loading the whole list is cheaper. */
const MAX_FETCHED = 50;
/** After this many tries, about five seconds, the screen says that something is unavailable. */
const TRIES_BEFORE_ERROR = 5;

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
   * The key is what failed to load: the cache (for its list), an entry's id, a history or the feed.
   * @type {Retries<unknown>}
   */
  #retries = new Retries(() => this.run());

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
  }

  /** Entries come first, because loading a history depends on its entry. */
  #start() {
    const cache = this.#cache;
    const { entries, histories, feed, wantsList } = cache;
    /** @param {unknown} what */
    const isDue = (what) => !this.#retries.isWaiting(what);
    if ((wantsList || entries.stale.size > MAX_FETCHED) && isDue(cache)) {
      return [this.#withRetry(cache, this.#loadList(), (error) => (cache.error = error))];
    }
    const ids = [...entries.stale].filter(isDue).slice(0, MAX_FETCHED);
    if (ids.length > 0) return ids.map((id) => this.#withRetry(id, this.#loadEntry(id)));
    const loads = [...histories.values()].filter(isDue).flatMap((history) => {
      const { wants, stale, openCount } = history;
      if (openCount === 0 && this.#retries.failing.has(history)) return [];
      if (wants === "latest") {
        return this.#withRetry(history, this.#loadHistory(history), (error) => history.fail(error));
      }
      if (stale.size > 0) return this.#withRetry(history, this.#loadTombstones(history));
      return wants ? this.#withRetry(history, this.#loadHistory(history)) : [];
    });
    if (feed.wants && isDue(feed)) {
      loads.push(
        this.#withRetry(feed, this.#loadFeed(), (error) => (feed.data = { ...feed.data, error })),
      );
    }
    return loads;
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

  /**
   * Fails at once on `unavailable`, because retrying here would hold back all events.
   * @template {keyof Requests} Type
   * @param {Type} type
   * @param {Requests[Type]["fields"]} fields
   * @returns {Promise<Requests[Type]["answer"]>}
   */
  #request(type, fields) {
    return this.#session.request(type, fields, true);
  }

  async #loadList() {
    const cache = this.#cache;
    /** @type {Conversation[]} */
    let all = [];
    try {
      const pages = await everyPage((paging) => this.#request("conversation.list", paging));
      all = pages.flatMap((page) => page.conversations);
      cache.error = undefined;
    } catch (error) {
      cache.error = throwIfTransient(error);
    }
    cache.entries.replace(all);
    cache.wantsList = false;
    cache.isLoaded = !cache.error;
    this.#changed(all);
  }

  /** @param {string} conversation */
  async #loadEntry(conversation) {
    const { entries } = this.#cache;
    try {
      const entry = await this.#request("conversation.get", { conversation });
      entries.put(entry);
      this.#changed([entry]);
    } catch (error) {
      // A blocked user can read the entry only through the list.
      if (throwIfTransient(error).code === "not_found") entries.forget(conversation);
      else this.#cache.wantsList = true;
    }
    entries.stale.delete(conversation);
  }

  /** @param {History} history */
  async #loadHistory(history) {
    const { target, data, wants } = history;
    try {
      if (wants === "older") {
        const page = await this.#request("message.list", {
          ...target,
          before_seq: data.messages[0]?.seq,
        });
        history.data = { ...data, messages: [...page.messages, ...data.messages], more: page.more };
      } else {
        const listed = this.#cache.entries.get(target);
        const isUnlisted = !listed && target.conversation !== undefined;
        const preview = isUnlisted ? await this.#request("conversation.get", target) : undefined;
        const [{ messages, more }, members] = await Promise.all([
          this.#request("message.list", target),
          this.#loadMembers(history, listed ?? preview),
        ]);
        // The entry of a conversation whose peer has been erased does not say who that was.
        if (target.to && messages[0]) this.#cache.entries.pair(target.to, messages[0].conversation);
        history.preview = preview;
        history.data = { messages, members, more, loaded: true, error: undefined };
        this.#cache.replacePending(messages, this.#session.user ?? "");
      }
    } catch (error) {
      history.fail(throwIfTransient(error));
    }
    history.wants = undefined;
  }

  /** @param {History} history */
  async #loadTombstones(history) {
    const { target, stale } = history;
    const seqs = [...stale].sort((one, other) => one - other);
    const after_seq = (seqs[0] ?? 1) - 1;
    const limit = Math.min((seqs.at(-1) ?? 1) - after_seq, MAX_PAGE);
    try {
      const page = await this.#request("message.list", { ...target, after_seq, limit });
      const fetched = new Map(page.messages.map((message) => [message.seq, message]));
      const messages = history.data.messages.map(
        (message) => (stale.has(message.seq) && fetched.get(message.seq)) || message,
      );
      history.data = { ...history.data, messages };
      const end = page.messages.at(-1)?.seq ?? Infinity;
      for (const seq of seqs) if (seq <= end) stale.delete(seq);
    } catch (error) {
      throwIfTransient(error);
      stale.clear();
    }
  }

  /**
   * @param {History} history
   * @param {Conversation | undefined} entry
   * @returns {Promise<Member[]>}
   */
  async #loadMembers({ target }, entry) {
    if (entry?.kind === "channel") return [];
    try {
      const pages = await everyPage((paging) =>
        this.#request("member.list", { ...target, ...paging }),
      );
      return pages.flatMap((page) => page.members);
    } catch (error) {
      throwIfTransient(error);
      // A direct conversation that does not exist yet.
      const pair = target.to === undefined ? [] : new Set([this.#session.user ?? "", target.to]);
      return [...pair].map((user) => ({
        user,
        role: "member",
        joined_at: 0,
        delivered_seq: 0,
        read_seq: 0,
      }));
    }
  }

  async #loadFeed() {
    const { feed } = this.#cache;
    const isOlder = feed.wants === "older";
    let page_token = isOlder ? feed.pageToken : undefined;
    /** @type {Message[]} */
    let posts = [];
    try {
      do {
        const page = await this.#request("feed.list", { page_token });
        posts = page.messages;
        page_token = page.next_page_token;
      } while (page_token && posts.length === 0);
      const messages = isOlder ? [...feed.data.messages, ...posts] : posts;
      feed.data = { messages, loaded: true, more: page_token !== undefined, error: undefined };
      feed.pageToken = page_token;
    } catch (error) {
      feed.data = { messages: [], loaded: false, more: false, error: throwIfTransient(error) };
    }
    feed.wants = undefined;
  }
}

/**
 * @template {{ next_page_token?: string }} Page
 * @param {(paging: { limit: number, page_token?: string }) => Promise<Page>} list
 */
async function everyPage(list) {
  /** @type {Page[]} */
  const pages = [];
  do {
    pages.push(await list({ limit: MAX_PAGE, page_token: pages.at(-1)?.next_page_token }));
  } while (pages.at(-1)?.next_page_token);
  return pages;
}

/**
 * Throws an error that a retry may fix, and returns any other.
 * @param {unknown} thrown
 */
function throwIfTransient(thrown) {
  const error = /** @type {TidingsError} */ (thrown);
  if (isTransient(error) || error.code === "closed") throw error;
  return error;
}
