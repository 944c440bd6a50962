import { linkTo } from "./route.js";

/** @import { Bond, Event, Target } from "../../js/src/index.js" */

/**
 * The message that a draft answers or edits. An edit has its own text, so that the draft returns
 * afterwards.
 * @typedef {{ seq?: number, editText?: string }} Context
 */

/**
 * @typedef {object} StoredDraft
 * @property {Target} target
 * @property {string} text
 * @property {Context} context
 * @property {Bond} [bond]
 * @property {string[]} [picked] Who was picked as a mention. They may not be among the loaded members.
 */

/**
 * All that the user would lose with it.
 * @param {StoredDraft} draft
 */
export function textOfDraft({ text, context }) {
  return [context.editText, text].filter(Boolean).join("\n").trim();
}

/**
 * @param {Target} target
 * @returns {StoredDraft}
 */
function emptyDraft(target) {
  return { target, text: "", context: {} };
}

/** One user's unsent text in all chats. It outlasts the tab, until the user signs out. */
export class Drafts {
  /** Rises when a draft is dropped, or another tab may have changed one. */
  version = 0;
  #prefix;

  /** @param {string} user */
  constructor(user) {
    this.#prefix = `tidings-demo:draft:${JSON.stringify(user)}`;
  }

  /** Those that have text, from every tab. */
  get written() {
    return this.#all().filter(textOfDraft);
  }

  /**
   * @param {Target} target
   * @returns {StoredDraft}
   */
  read(target) {
    const stored = localStorage.getItem(this.#prefix + linkTo(target));
    return stored ? JSON.parse(stored) : emptyDraft(target);
  }

  /** @param {StoredDraft} draft */
  write(draft) {
    const key = this.#prefix + linkTo(draft.target);
    if (!draft.text && !draft.context.seq && !draft.bond) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(draft));
  }

  /**
   * Drops what was written for users who have been erased, because it holds their names.
   * @param {Event} event
   */
  dropOrphans(event) {
    const isRemoved =
      event.type === "membership" && event.kind === "direct" && event.change === "removed";
    // A chat in which only the erased user has written is deleted.
    if (!isRemoved && event.type !== "conversation.deleted") return;
    this.version++;
    for (const { target, bond } of this.#all()) {
      if (bond?.conversation === event.conversation && bond.at <= event.at)
        this.write(emptyDraft(target));
    }
  }

  clear() {
    for (const { target } of this.#all()) this.write(emptyDraft(target));
  }

  /** @returns {StoredDraft[]} */
  #all() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix))
      .flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));
  }
}
