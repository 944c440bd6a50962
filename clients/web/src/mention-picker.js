import { avatar } from "./components.js";
import { h } from "./dom.js";
import { matches, pluralize } from "./format.js";
import { ALL, mentionsIn, unfinishedMention } from "./mentions.js";
import { nameAndId, personAvatar } from "./person.js";
import { UserSearch } from "./user-search.js";

/** @import { PublicProfile, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Props } from "./dom.js" */

const MAX_SUGGESTED = 6;
/** In a group of more, only admins may mention everybody. */
const SMALL_GROUP = 64;

/** Suggests names while the user types after an `@`. The focus stays in the text. */
export class MentionPicker {
  #app;
  #chat;
  #id;
  #picked;
  /** @type {UserSearch | undefined} */
  #search;
  /** What stands between the `@` and the caret, while suggestions are wanted. @type {string | undefined} */
  #typed;
  #active = 0;
  /** @type {PublicProfile[]} */
  #options = [];

  /**
   * @param {App} app
   * @param {Target} target
   * @param {(user: string, replaced: number) => void} picked Gets how many characters it replaces.
   */
  constructor(app, { thread_seq, ...chat }, picked) {
    this.#app = app;
    this.#chat = chat;
    this.#id = `mention-${thread_seq ?? 0}`;
    this.#picked = picked;
  }

  /** Those who can be mentioned without being picked. */
  get known() {
    const app = this.#app;
    const { entry, members, memberCount } = app.state.timeline(this.#chat);
    const isSmall = entry?.kind === "group" && memberCount <= SMALL_GROUP;
    const mayNameAll = entry && entry.kind !== "direct" && (isSmall || entry.role !== "member");
    const named = app.may("member.list") ? members.map(({ user }) => user) : [];
    return [
      ...named.filter((user) => user !== app.user && user !== ALL),
      ...(mayNameAll ? [ALL] : []),
    ];
  }

  /** For the text field. Read it after `view`. @returns {Props} */
  get props() {
    const isOpen = this.#options.length > 0;
    return {
      "aria-autocomplete": "list",
      "aria-controls": isOpen ? this.#id : undefined,
      "aria-activedescendant": isOpen ? `${this.#id}-${this.#active}` : undefined,
    };
  }

  /** @param {string} text The draft. */
  hint(text) {
    const kind = this.#app.state.entry(this.#chat)?.kind ?? "direct";
    if (kind === "direct" || mentionsIn(text, [ALL]) !== ALL || this.known.includes(ALL))
      return undefined;
    const why = `Only admins can mention everybody here, so @${ALL} notifies nobody.`;
    return h("p.remark", { role: "status" }, why);
  }

  /** @param {HTMLTextAreaElement} input Its text has changed. */
  follow({ value, selectionStart }) {
    [this.#typed, this.#active] = [unfinishedMention(value.slice(0, selectionStart)), 0];
  }

  close() {
    if (this.#typed !== undefined) this.#app.redraw();
    [this.#typed, this.#options] = [undefined, []];
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether the key was for the suggestions.
   */
  onKeyDown({ key, shiftKey }) {
    if (["ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) this.close();
    const [count, option] = [this.#options.length, this.#options[this.#active]];
    const step = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (!option) return false;
    if (step) this.#active = (this.#active + step + count) % count;
    else if (key === "Escape") this.close();
    else if ((key === "Enter" || key === "Tab") && !shiftKey) this.#pick(option.user);
    else return false;
    this.#app.redraw();
    return true;
  }

  view() {
    this.#options = this.#typed === undefined ? [] : this.#find(this.#typed);
    const count = this.#options.length;
    this.#active = Math.max(0, Math.min(this.#active, count - 1));
    const options = this.#options.map((profile, index) =>
      h(
        "li",
        {
          key: profile.user,
          id: `${this.#id}-${index}`,
          role: "option",
          "aria-selected": index === this.#active,
          onclick: () => this.#pick(profile.user),
        },
        profile.user === ALL
          ? [avatar(ALL, "group"), nameAndId({ user: "everybody here", name: `@${ALL}` })]
          : [personAvatar(profile), nameAndId(profile)],
      ),
    );
    const props = { id: this.#id, role: "listbox", "aria-label": "People to mention" };
    return [
      count > 0 &&
        // The text field keeps the focus, and a phone its keyboard.
        h(
          "ul.mention-picker",
          { ...props, onmousedown: (event) => event.preventDefault() },
          options,
        ),
      h("span.unseen", { "aria-live": "polite" }, count > 0 && pluralize(count, "suggestion")),
    ];
  }

  /**
   * The loaded members come first, so that the server's answer moves nothing under the user's hands.
   * @param {string} typed
   */
  #find(typed) {
    const app = this.#app;
    const { entry } = app.state.timeline(this.#chat);
    if (entry && entry.kind !== "direct") this.#search ??= new UserSearch(app, entry.conversation);
    const loaded = this.known
      .map((user) => app.profileOf(user))
      .filter(({ user, name = user }) => startsWord(name, typed) || startsWord(user, typed));
    const others = (this.#search?.find(typed) ?? []).filter(
      ({ user }) => ![app.user, ALL].includes(user) && !loaded.some((one) => one.user === user),
    );
    return [...loaded, ...others].slice(0, MAX_SUGGESTED);
  }

  /** @param {string} user */
  #pick(user) {
    const replaced = 1 + (this.#typed?.length ?? 0);
    this.close();
    this.#picked(user, replaced);
  }
}

/**
 * @param {string} name
 * @param {string} typed
 */
function startsWord(name, typed) {
  const words = [name, ...name.split(/[\s/]/)];
  return words.some((word) => matches(word.slice(0, typed.length), typed));
}
