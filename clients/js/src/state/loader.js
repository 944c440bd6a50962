import { jittered, RETRY } from "../backoff.js";
import { isPassing } from "../errors.js";

/** @import { Client } from "../client.js" */
/** @import { TidingsError } from "../errors.js" */
/** @import { Conversation, Member, Message } from "../protocol.js" */
/** @import { Picture } from "./picture.js" */
/** @import { History } from "./timeline.js" */

const LONGEST_PAGE = 200;
/** For more entries than this, the whole list is cheaper. */
const MOST_FETCHED = 50;

/**
 * Loads what the picture lacks, whenever there is a connection. An answer may be ahead of the events
 * so far, or behind those that arrive before it, so events have to wait for `busy`.
 */
export class Loader {
  /** @type {Promise<void> | undefined} */
  busy;
  #client;
  #picture;
  #changed;
  #failures = 0;
  #isStopped = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;

  /**
   * @param {Client} client
   * @param {Picture} picture
   * @param {(entries: readonly Conversation[]) => void} changed Gets the entries that are new.
   */
  constructor(client, picture, changed) {
    this.#client = client;
    this.#picture = picture;
    this.#changed = changed;
  }

  run() {
    if (this.busy || this.#pause || this.#isStopped) return;
    const loads = this.#client.status.state === "online" ? this.#start() : [];
    if (loads.length === 0) return;
    this.busy = Promise.allSettled(loads).then((outcomes) => {
      this.busy = undefined;
      if (this.#isStopped) return;
      if (outcomes.every(({ status }) => status === "fulfilled")) this.#failures = 0;
      else this.#pause = setTimeout(() => this.#resume(), jittered(RETRY, this.#failures++, 1));
      this.#changed([]);
    });
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#pause);
  }

  #resume() {
    this.#pause = undefined;
    this.run();
  }

  /** Entries come first, because timelines go by them. A load that rejects is still wanted. */
  #start() {
    const { entries, histories, feed, wantsList } = this.#picture;
    if (wantsList || entries.stale.size > MOST_FETCHED) return [this.#list()];
    if (entries.stale.size > 0) return [...entries.stale].map((id) => this.#entry(id));
    const wanting = [...histories.values()].filter(({ wants, stale }) => wants || stale.size > 0);
    return [
      ...wanting.map((one) => (one.wants ? this.#history(one) : this.#tombstones(one))),
      ...(feed.wants ? [this.#feed()] : []),
    ];
  }

  async #list() {
    const picture = this.#picture;
    /** @type {Conversation[]} */
    let all = [];
    try {
      all = (await everyPage(this.#client.conversation.list)).flatMap((page) => page.conversations);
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
      const entry = await this.#client.conversation.get({ conversation });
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
        const page = await this.#client.message.list({
          ...target,
          before_seq: held.messages[0]?.seq,
        });
        history.held = { ...held, messages: [...page.messages, ...held.messages], more: page.more };
      } else {
        const listed = this.#picture.entries.get(target);
        const isUnlisted = !listed && target.conversation !== undefined;
        const preview = isUnlisted ? await this.#client.conversation.get(target) : undefined;
        const [{ messages, more }, members] = await Promise.all([
          this.#client.message.list(target),
          this.#members(history, listed ?? preview),
        ]);
        // The entry of a conversation whose peer has been erased does not say who that was.
        if (target.to && messages[0])
          this.#picture.entries.pair(target.to, messages[0].conversation);
        history.preview = preview;
        history.held = { messages, members, more, loaded: true, error: undefined };
        this.#picture.arrived(messages, this.#client.user ?? "");
      }
    } catch (error) {
      history.held = {
        messages: [],
        members: [],
        more: false,
        loaded: false,
        error: lasting(error),
      };
      history.preview = undefined;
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
      const page = await this.#client.message.list({ ...target, after_seq, limit });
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
      const pages = await everyPage((paging) => this.#client.member.list({ ...target, ...paging }));
      return pages.flatMap((page) => page.members);
    } catch (error) {
      lasting(error);
      // A direct conversation that does not exist yet.
      const pair = target.to === undefined ? [] : new Set([this.#client.user ?? "", target.to]);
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
        const page = await this.#client.feed.list({ page_token });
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
