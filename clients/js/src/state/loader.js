import { isPassing } from "../errors.js";
import { Retries } from "../retries.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation, Member, Message, Requests } from "../protocol.js" */
/** @import { Session } from "../session.js" */
/** @import { Picture } from "./picture.js" */
/** @import { History } from "./timeline.js" */

const LONGEST_PAGE = 200;
/** For more entries than this, the whole list is cheaper. */
const MOST_FETCHED = 50;
/** After this many tries, about five seconds, the screen says that something is unavailable. */
const QUIET_TRIES = 5;

/**
 * Loads what the picture lacks, whenever there is a connection. An answer may be ahead of the events
 * so far, or behind those that arrive before it, so events have to wait for `busy`.
 */
export class Loader {
  /** @type {Promise<void> | undefined} */
  busy;
  #session;
  #picture;
  #changed;
  #isStopped = false;
  /** By what is loaded: the picture for its list, an entry's id, a history or the feed. @type {Retries<unknown>} */
  #retries = new Retries(() => this.run());

  /**
   * @param {Session} session
   * @param {Picture} picture
   * @param {(entries: readonly Conversation[]) => void} changed Gets the entries that are new.
   */
  constructor(session, picture, changed) {
    this.#session = session;
    this.#picture = picture;
    this.#changed = changed;
  }

  run() {
    if (this.busy || this.#isStopped) return;
    const loads = this.#session.status.state === "online" ? this.#start() : [];
    if (loads.length === 0) return;
    this.busy = Promise.all(loads).then(() => {
      this.busy = undefined;
      this.#picture.dropErasedPeers(this.#session.user);
      if (!this.#isStopped) this.#changed([]);
    });
  }

  stop() {
    this.#isStopped = true;
    this.#retries.stop();
  }

  /** Entries come first, because timelines go by them. */
  #start() {
    const picture = this.#picture;
    const { entries, histories, feed, wantsList } = picture;
    /** @param {unknown} what */
    const isDue = (what) => !this.#retries.isWaiting(what);
    if ((wantsList || entries.stale.size > MOST_FETCHED) && isDue(picture)) {
      return [this.#try(picture, this.#list(), (error) => (picture.error = error))];
    }
    const ids = [...entries.stale].filter(isDue).slice(0, MOST_FETCHED);
    if (ids.length > 0) return ids.map((id) => this.#try(id, this.#entry(id)));
    const loads = [...histories.values()].filter(isDue).flatMap((history) => {
      const { wants, stale, opened } = history;
      if (opened === 0 && this.#retries.failing.has(history)) return [];
      if (wants === "latest") {
        return this.#try(history, this.#history(history), (error) => history.fail(error));
      }
      if (stale.size > 0) return this.#try(history, this.#tombstones(history));
      return wants ? this.#try(history, this.#history(history)) : [];
    });
    if (feed.wants && isDue(feed)) {
      loads.push(this.#try(feed, this.#feed(), (error) => (feed.held = { ...feed.held, error })));
    }
    return loads;
  }

  /**
   * A load that rejects is still wanted. It waits by itself, since a damaged record can make one
   * conversation unavailable for days while the others work.
   * @param {unknown} what
   * @param {Promise<void>} load
   * @param {(error: TidingsError) => unknown} [show]
   */
  #try(what, load, show) {
    return load.then(
      () => this.#retries.forget(what),
      (error) => {
        if (this.#retries.failed(what) >= QUIET_TRIES && error.code === "unavailable")
          show?.(error);
      },
    );
  }

  /**
   * Does not wait out `unavailable`, which would hold back all events.
   * @template {keyof Requests} Type
   * @param {Type} type
   * @param {Requests[Type]["fields"]} fields
   * @returns {Promise<Requests[Type]["answer"]>}
   */
  #ask(type, fields) {
    return this.#session.request(type, fields, true);
  }

  async #list() {
    const picture = this.#picture;
    /** @type {Conversation[]} */
    let all = [];
    try {
      const pages = await everyPage((paging) => this.#ask("conversation.list", paging));
      all = pages.flatMap((page) => page.conversations);
      picture.error = undefined;
    } catch (error) {
      picture.error = lasting(error);
    }
    picture.entries.replace(all);
    picture.wantsList = false;
    picture.isLoaded = !picture.error;
    this.#changed(all);
  }

  /** @param {string} conversation */
  async #entry(conversation) {
    const { entries } = this.#picture;
    try {
      const entry = await this.#ask("conversation.get", { conversation });
      entries.put(entry);
      this.#changed([entry]);
    } catch (error) {
      // Someone who is blocked finds the entry only in the list.
      if (lasting(error).code === "not_found") entries.forget(conversation);
      else this.#picture.wantsList = true;
    }
    entries.stale.delete(conversation);
  }

  /** @param {History} history */
  async #history(history) {
    const { target, held, wants } = history;
    try {
      if (wants === "older") {
        const page = await this.#ask("message.list", {
          ...target,
          before_seq: held.messages[0]?.seq,
        });
        history.held = { ...held, messages: [...page.messages, ...held.messages], more: page.more };
      } else {
        const listed = this.#picture.entries.get(target);
        const isUnlisted = !listed && target.conversation !== undefined;
        const preview = isUnlisted ? await this.#ask("conversation.get", target) : undefined;
        const [{ messages, more }, members] = await Promise.all([
          this.#ask("message.list", target),
          this.#members(history, listed ?? preview),
        ]);
        // The entry of a conversation whose peer has been erased does not say who that was.
        if (target.to && messages[0])
          this.#picture.entries.pair(target.to, messages[0].conversation);
        history.preview = preview;
        history.held = { messages, members, more, loaded: true, error: undefined };
        this.#picture.arrived(messages, this.#session.user ?? "");
      }
    } catch (error) {
      history.fail(lasting(error));
    }
    history.wants = undefined;
  }

  /** @param {History} history */
  async #tombstones(history) {
    const { target, stale } = history;
    const seqs = [...stale].sort((one, other) => one - other);
    const after_seq = (seqs[0] ?? 1) - 1;
    const limit = Math.min((seqs.at(-1) ?? 1) - after_seq, LONGEST_PAGE);
    try {
      const page = await this.#ask("message.list", { ...target, after_seq, limit });
      const fetched = new Map(page.messages.map((message) => [message.seq, message]));
      const messages = history.held.messages.map(
        (message) => (stale.has(message.seq) && fetched.get(message.seq)) || message,
      );
      history.held = { ...history.held, messages };
      const end = page.messages.at(-1)?.seq ?? Infinity;
      for (const seq of seqs) if (seq <= end) stale.delete(seq);
    } catch (error) {
      lasting(error);
      stale.clear();
    }
  }

  /**
   * @param {History} history
   * @param {Conversation | undefined} entry
   * @returns {Promise<Member[]>}
   */
  async #members({ target }, entry) {
    if (entry?.kind === "channel") return [];
    try {
      const pages = await everyPage((paging) => this.#ask("member.list", { ...target, ...paging }));
      return pages.flatMap((page) => page.members);
    } catch (error) {
      lasting(error);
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

  async #feed() {
    const { feed } = this.#picture;
    const isOlder = feed.wants === "older";
    let page_token = isOlder ? feed.pageToken : undefined;
    /** @type {Message[]} */
    let posts = [];
    try {
      do {
        const page = await this.#ask("feed.list", { page_token });
        posts = page.messages;
        page_token = page.next_page_token;
      } while (page_token && posts.length === 0);
      const messages = isOlder ? [...feed.held.messages, ...posts] : posts;
      feed.held = { messages, loaded: true, more: page_token !== undefined, error: undefined };
      feed.pageToken = page_token;
    } catch (error) {
      feed.held = { messages: [], loaded: false, more: false, error: lasting(error) };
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
    pages.push(await list({ limit: LONGEST_PAGE, page_token: pages.at(-1)?.next_page_token }));
  } while (pages.at(-1)?.next_page_token);
  return pages;
}

/**
 * Throws on an error that trying again may cure, and gives any other.
 * @param {unknown} thrown
 */
function lasting(thrown) {
  const error = /** @type {TidingsError} */ (thrown);
  if (isPassing(error) || error.code === "closed") throw error;
  return error;
}
