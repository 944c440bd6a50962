import { allRevised, messageOf } from "./revisions.js";

/** @import { TidingsError } from "../errors.js" */
/** @import { Event, Message } from "../protocol.js" */

/**
 * The posts of all followed channels.
 * @typedef {object} Posts
 * @property {readonly Message[]} messages Newest first.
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

  reload() {
    if (this.data.loaded || this.data.error) this.wants = "latest";
  }

  /** @param {Event} event An event of a channel. */
  apply(event) {
    const before = this.data.messages;
    if (!this.data.loaded) return;
    if (["membership", "conversation.deleted", "conversation.cleared"].includes(event.type))
      this.reload();
    let messages = allRevised(before, event);
    if (event.type === "message") {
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
}
