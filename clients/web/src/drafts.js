import { linkTo } from "./route.js";

/** @import { Bond, ChatState, Target } from "../../js/src/index.js" */

/**
 * The message that a draft answers or edits. An edit has its own text, so that the draft returns
 * afterwards.
 * @typedef {{ seq?: number, editText?: string }} Context
 */

/** @typedef {{ target: Target, text: string, context: Context, bond?: Bond }} StoredDraft */

/** One user's unsent text in all chats. It outlasts the tab, until the user signs out. */
export class Drafts {
  #prefix;

  /** @param {string} user */
  constructor(user) {
    this.#prefix = `tidings-demo:draft:${JSON.stringify(user)}`;
  }

  /** Those that have text, from every tab. */
  get written() {
    return this.#all().filter(({ text, context }) => (text + (context.editText ?? "")).trim());
  }

  /**
   * @param {Target} target
   * @returns {StoredDraft}
   */
  read(target) {
    const stored = localStorage.getItem(this.#prefix + linkTo(target));
    return stored ? JSON.parse(stored) : { target, text: "", context: {} };
  }

  /** @param {StoredDraft} draft */
  write(draft) {
    const key = this.#prefix + linkTo(draft.target);
    if (!draft.text && !draft.context.seq && !draft.bond) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(draft));
  }

  /**
   * Drops what was written for users who have been erased, because it holds their names.
   * @param {ChatState} state
   */
  dropOrphans(state) {
    for (const { target, bond } of this.#all()) {
      const entry = bond && state.entry({ conversation: bond.conversation });
      if (entry && entry.peer === undefined) this.write({ target, text: "", context: {} });
    }
  }

  clear() {
    for (const { target } of this.#all()) this.write({ target, text: "", context: {} });
  }

  /** @returns {StoredDraft[]} */
  #all() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix))
      .flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));
  }
}
