import { seenUpTo } from "./reading.js";
import { allRevised, leavesInDoubt, messageOf } from "./revisions.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Message } from "../protocol.js" */
/** @import { Reader } from "./reading.js" */
/** @import { Update } from "./revisions.js" */

/**
 * The posts of all followed channels.
 * @template [Body=any]
 * @typedef {object} Posts
 * @property {readonly Message<Body>[]} messages Newest first.
 * @property {boolean} loaded
 * @property {boolean} more
 * @property {TidingsError | undefined} error
 */

/** @type {Posts} */
export const NO_POSTS = { messages: [], loaded: false, more: false, error: undefined };

export class Feed {
  /** @type {"latest" | "older" | undefined} */
  wants;
  data = NO_POSTS;
  /** @type {string | undefined} */
  pageToken;
  /** The posts are from before a reset. */
  isOutdated = false;
  /** The ids of the posts that have been on screen. @type {Set<string>} */
  #seen = new Set();

  reload() {
    if (this.data.loaded || this.data.error) this.wants = "latest";
  }

  /** @param {(post: Message) => boolean} isKept */
  keepOnly(isKept) {
    const messages = this.data.messages.filter(isKept);
    if (messages.length < this.data.messages.length) this.data = { ...this.data, messages };
  }

  /**
   * @param {Update & { conversation: string }} event An event of a followed channel.
   * @param {string} me
   */
  apply(event, me) {
    if (!this.data.loaded) return;
    const isMine = event.type === "membership" && event.users.includes(me);
    const isGone = ["conversation.deleted", "conversation.cleared"].includes(event.type);
    if (isGone || (isMine && event.change === "removed"))
      this.keepOnly(({ conversation }) => conversation !== event.conversation);
    if (isGone || (isMine && event.change !== "role")) this.reload();
    if (event.type === "conversation.unread") this.#seen.clear();
    const before = this.data.messages;
    const open = before.filter(
      (post) => post.streaming && post.conversation === event.conversation,
    );
    if (open.some((post) => leavesInDoubt(event, post))) this.reload();
    let messages = allRevised(before, event);
    if (event.type === "message" && event.thread_seq === undefined) {
      const id = BigInt(event.id);
      const index = messages.findIndex((post) => BigInt(post.id) <= id);
      // A post that is older than all the loaded ones will come with a later page.
      const isCovered = index < 0 ? this.data.more : messages[index]?.id === event.id;
      if (!isCovered) {
        const place = index < 0 ? messages.length : index;
        messages = [...messages.slice(0, place), messageOf(event), ...messages.slice(place)];
      }
    }
    if (messages === before) return;
    this.data = { ...this.data, messages: messages.filter((post) => !post.deleted) };
  }

  /**
   * Notes the posts that are on screen.
   * @param {readonly Pick<Message, "id">[]} posts
   */
  see(posts) {
    for (const { id } of posts) this.#seen.add(id);
  }

  /**
   * Returns the highest `seq` up to which a channel's unread posts have all been seen, or 0.
   * @param {string} channel
   * @param {Reader} reader
   */
  seenUpTo(channel, reader) {
    const messages = this.data.messages.filter(({ conversation }) => conversation === channel);
    const window = { messages: messages.reverse(), more: this.data.more };
    return seenUpTo(window, reader, 0, ({ id }) => this.#seen.has(id));
  }
}
