import { linkTo } from "./route.js";
import { recall, remember } from "./tab.js";

/** @import { Bond, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * What has been typed in a chat, and in a direct one for whom. Both outlive a reload, and an erased
 * user's name may pass to someone else meanwhile.
 */
export class Draft {
  #app;
  #key;

  /**
   * @param {App} app
   * @param {Target} target
   */
  constructor(app, target) {
    this.#app = app;
    this.#key = linkTo(target);
  }

  get text() {
    return recall(this.#key);
  }

  set text(text) {
    remember(this.#key, text);
  }

  /** @returns {Bond | undefined} */
  get bond() {
    return JSON.parse(recall(`bond${this.#key}`) || "null") ?? undefined;
  }

  set bond(bond) {
    remember(`bond${this.#key}`, bond ? JSON.stringify(bond) : "");
  }

  /**
   * Notes who the peer is, and drops the text once they are gone.
   * @param {Timeline} timeline
   * @returns {string | undefined} The conversation, if it has just turned out to have no peer.
   */
  follow({ entry, members, loaded }) {
    const { bond } = this;
    const joinedAt = members.find(({ user }) => user === entry?.peer)?.joined_at ?? 0;
    const isGone = entry
      ? entry.peer === undefined
      : loaded && this.#app.state.getSnapshot().loaded;
    if (bond && (isGone || joinedAt > bond.at)) {
      this.text = "";
      this.bond = undefined;
    }
    if (entry?.peer !== undefined && entry.peer !== this.#app.user)
      this.bond ??= { conversation: entry.conversation, at: Math.max(entry.active_at, joinedAt) };
    return isGone ? bond?.conversation : undefined;
  }

  /** With no text to guard, whoever has the name at the next visit is the one who is meant. */
  close() {
    if (this.text === "" && this.#app.state.getSnapshot().loaded) this.bond = undefined;
  }
}
