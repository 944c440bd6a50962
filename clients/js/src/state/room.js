import { MAX_PAGE, unlessRefused } from "./paging.js";

/** @import { Conversation, Event, JoinRequest, Occupancy } from "../protocol.js" */
/** @import { Request } from "./paging.js" */

/** @type {readonly JoinRequest[]} */
const NO_REQUESTS = [];

/** Who is online in an open group or channel, and who asks to join it. Neither is saved. */
export class Room {
  /** @type {Omit<Occupancy, "conversation"> | undefined} */
  occupancy;
  joinRequests = NO_REQUESTS;
  /**
   * The user's role when the watch was sent. It decides whether the answer names anybody.
   * @type {Conversation["role"]}
   */
  watchedAs;
  /** Events keep `joinRequests` right. */
  #hasRequests = false;

  /**
   * Requests go on waiting when a group stops taking new ones, so its rule does not matter.
   * @param {Conversation} entry
   */
  wantsRequests({ kind, role, managed }) {
    return !this.#hasRequests && kind === "group" && role !== "member" && !managed;
  }

  /**
   * @param {Request} request
   * @param {string} conversation
   */
  async loadRequests(request, conversation) {
    /** @type {JoinRequest[]} */
    const requests = [];
    /** @type {string | undefined} */
    let page_token;
    do {
      const fields = { conversation, limit: MAX_PAGE, page_token };
      const page = await unlessRefused(request("join_request.list", fields));
      requests.push(...(page?.requests ?? []));
      page_token = page?.next_page_token;
    } while (page_token);
    [this.joinRequests, this.#hasRequests] = [requests, true];
  }

  /**
   * @param {Event} event An event of this conversation.
   * @param {string} me
   */
  apply(event, me) {
    if (!this.#hasRequests) return;
    if (event.type === "membership" && event.users.includes(me)) {
      this.forgetRequests();
    } else if (event.type === "join_request") {
      const { user, at, state } = event;
      const others = this.joinRequests.filter((one) => one.user !== user);
      const all = state === "pending" ? [...others, { user, at }] : others;
      this.joinRequests = all.sort((one, other) => one.at - other.at);
    }
  }

  forgetRequests() {
    [this.joinRequests, this.#hasRequests] = [NO_REQUESTS, false];
  }
}
