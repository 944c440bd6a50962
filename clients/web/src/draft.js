import { linkTo } from "./route.js";
import { readTabValue, tabValueNames, writeTabValue } from "./tab-storage.js";

/** @import { Bond, Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * The message that a draft answers or edits. An edit has its own text, so that the draft returns
 * afterwards.
 * @typedef {{ seq?: number, editText?: string }} Context
 */

/**
 * The unsent text of a chat, which survives a reload. A direct chat's draft also keeps a bond to
 * its recipient, because someone else may get an erased user's name meanwhile.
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

  /** How many chats have a draft in this tab. */
  static get count() {
    return tabValueNames().filter((name) => name.startsWith("#")).length;
  }

  /** @returns {Context} */
  get context() {
    return JSON.parse(readTabValue(`context${this.#key}`) || "{}");
  }

  set context(context) {
    writeTabValue(`context${this.#key}`, context.seq === undefined ? "" : JSON.stringify(context));
  }

  get text() {
    return readTabValue(this.#key);
  }

  set text(text) {
    writeTabValue(this.#key, text);
  }

  /** @returns {Bond | undefined} */
  get bond() {
    return JSON.parse(readTabValue(`bond${this.#key}`) || "null") ?? undefined;
  }

  set bond(bond) {
    writeTabValue(`bond${this.#key}`, bond ? JSON.stringify(bond) : "");
  }

  /**
   * Notes who the peer is, and drops the text once they are gone.
   * @param {Timeline} timeline
   * @returns {string | undefined} The conversation, if it has just turned out to have no peer.
   */
  trackPeer({ entry, members, loaded }) {
    const { bond } = this;
    const joinedAt = members.find(({ user }) => user === entry?.peer)?.joined_at ?? 0;
    const isGone = entry
      ? entry.peer === undefined
      : loaded && this.#app.state.getSnapshot().loaded;
    if (bond && (isGone || joinedAt > bond.at)) {
      this.text = "";
      this.context = {};
      this.bond = undefined;
    }
    if (entry?.peer !== undefined && entry.peer !== this.#app.user)
      this.bond ??= { conversation: entry.conversation, at: Math.max(entry.active_at, joinedAt) };
    return isGone ? bond?.conversation : undefined;
  }

  /** An empty draft drops its bond, so the next visit addresses whoever has the name then. */
  close() {
    if (this.text === "" && this.#app.state.getSnapshot().loaded) this.bond = undefined;
  }
}
