/** @import { Typing } from "../protocol.js" */

const SHOWN_MS = 5000;

/** Who is typing where. */
export class TypingUsers {
  /** @type {Map<string, Map<string, ReturnType<typeof setTimeout>>>} */
  #timers = new Map();
  /** The direct conversations in which the peer is typing, by peer. @type {Map<string, string>} */
  directs = new Map();
  /** By conversation. @type {ReadonlyMap<string, readonly string[]>} */
  all = new Map();
  #onChanged;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#onChanged = changed;
  }

  /** @param {Typing} typing */
  add({ conversation, user, to }) {
    if (to !== undefined) this.directs.set(user, conversation);
    const users = this.#timers.get(conversation) ?? new Map();
    clearTimeout(users.get(user));
    users.set(
      user,
      setTimeout(() => this.remove(conversation, user), SHOWN_MS),
    );
    this.#timers.set(conversation, users);
    this.#changed();
  }

  /**
   * @param {string} conversation
   * @param {string} user
   */
  remove(conversation, user) {
    const users = this.#timers.get(conversation);
    clearTimeout(users?.get(user));
    if (!users?.delete(user)) return;
    if (this.directs.get(user) === conversation) this.directs.delete(user);
    if (users.size === 0) this.#timers.delete(conversation);
    this.#changed();
  }

  clear() {
    for (const [id, users] of this.all) for (const user of users) this.remove(id, user);
  }

  #changed() {
    this.all = new Map([...this.#timers].map(([id, users]) => [id, [...users.keys()]]));
    this.#onChanged();
  }
}
