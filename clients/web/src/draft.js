import { textOfDraft } from "./drafts.js";

/** @import { Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Context, StoredDraft } from "./drafts.js" */

/** For this long after a change here, another tab cannot change the text under the user's hands. */
const OWN_MS = 2000;

/**
 * The unsent text of the open chat. A direct chat's draft also keeps a bond to its recipient,
 * because someone else may get an erased user's name meanwhile.
 */
export class Draft {
  #app;
  #stored;
  #changedAt = -Infinity;

  /**
   * @param {App} app
   * @param {Target} target
   */
  constructor(app, target) {
    const to = app.state.entry(target)?.peer;
    this.#app = app;
    this.#stored = app.drafts.read(
      to === undefined ? target : { to, thread_seq: target.thread_seq },
    );
  }

  get text() {
    return this.#stored.text;
  }

  set text(text) {
    this.#update({ text });
  }

  /** @returns {Context} */
  get context() {
    return this.#stored.context;
  }

  set context(context) {
    this.#update({ context });
  }

  get picked() {
    return this.#stored.picked ?? [];
  }

  set picked(picked) {
    this.#update({ picked: picked.length > 0 ? picked : undefined });
  }

  get allText() {
    return textOfDraft(this.#stored);
  }

  get bond() {
    return this.#stored.bond;
  }

  /** Takes over what another tab has written or sent. */
  followOtherTabs() {
    if (performance.now() - this.#changedAt < OWN_MS) return;
    const { text, context, picked } = this.#app.drafts.read(this.#stored.target);
    this.#stored = { ...this.#stored, text, context, picked };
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
    if (bond && (isGone || joinedAt > bond.at)) this.discard();
    if (!this.bond && entry?.peer !== undefined && entry.peer !== this.#app.user) {
      const at = Math.max(entry.active_at, joinedAt);
      this.#stored = { ...this.#stored, bond: { conversation: entry.conversation, at } };
      this.#app.drafts.write(this.#stored);
    }
    return isGone ? bond?.conversation : undefined;
  }

  discard() {
    this.#update({ text: "", context: {}, bond: undefined });
  }

  /** An empty draft drops its bond, so the next visit addresses whoever has the name then. */
  close() {
    const latest = this.#app.drafts.read(this.#stored.target);
    if (latest.text === "" && this.#app.state.getSnapshot().loaded)
      this.#app.drafts.write({ ...latest, bond: undefined });
  }

  /** @param {Partial<StoredDraft>} fields */
  #update(fields) {
    const next = { ...this.#stored, ...fields };
    if (JSON.stringify(next) === JSON.stringify(this.#stored)) return;
    [this.#stored, this.#changedAt] = [next, performance.now()];
    this.#app.drafts.write(this.#stored);
  }
}
