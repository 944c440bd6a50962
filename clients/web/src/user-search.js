import { bytesIn, matches } from "./format.js";
import { idOf } from "./tenants.js";

/** @import { PublicProfile } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const MAX_PREFIX_BYTES = 256;
/** Some are left out afterwards, such as those who are members already. */
const LIMIT = 30;

/** Completes a name with `user.suggest`, and from what the page knows, which also works offline. */
export class UserSearch {
  #app;
  #conversation;
  /** @type {{ prefix?: string, users: PublicProfile[] }} */
  #answer = { users: [] };
  #isAsking = false;

  /**
   * @param {App} app
   * @param {string} [conversation] Only its members are found.
   */
  constructor(app, conversation) {
    this.#app = app;
    this.#conversation = conversation;
  }

  /**
   * Returns who is found so far, best first. The page is drawn again when the server has answered.
   * @param {string} typed
   * @returns {PublicProfile[]}
   */
  find(typed) {
    const app = this.#app;
    const isAnswered = this.#answer.prefix === typed;
    if (!isAnswered) this.#ask(typed);
    /** @param {PublicProfile} profile */
    const isMatch = ({ user, name = user }) => matches(name, typed) || matches(user, typed);
    const known = this.#conversation === undefined ? app.suggestedUsers : [];
    const all = [
      ...this.#answer.users.filter((profile) => isAnswered || isMatch(profile)),
      ...known.map((user) => app.profileOf(user)).filter(isMatch),
    ];
    const seen = new Set();
    return all.filter(({ user }) => !seen.has(user) && seen.add(user));
  }

  /**
   * Returns the user who has exactly this id, known or not.
   * @param {string} typed
   */
  exactly(typed) {
    const user = idOf(typed, this.#app.user);
    return this.#answer.users.find((one) => one.user === user) ?? this.#app.profileOf(user);
  }

  /**
   * Whether the text is the id of somebody who is known.
   * @param {string} typed
   */
  isKnown(typed) {
    const id = idOf(typed, this.#app.user);
    return this.find(typed).some(({ user }) => user === id);
  }

  /**
   * One request is under way at a time. The draw after it asks for what has been typed since.
   * @param {string} prefix
   */
  async #ask(prefix) {
    const app = this.#app;
    const isPossible = app.isOnline && app.may("user.suggest");
    if (this.#isAsking || !isPossible || bytesIn(prefix) > MAX_PREFIX_BYTES) return;
    this.#isAsking = true;
    const fields = { prefix, conversation: this.#conversation, limit: LIMIT };
    const answer = await app.client.users.suggest(fields).catch(() => undefined);
    [this.#answer, this.#isAsking] = [{ prefix, users: answer?.users ?? [] }, false];
    app.redraw();
  }
}
