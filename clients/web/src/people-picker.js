import { field, NAME_RULES } from "./components.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { idButton, nameAndId, personAvatar, personButton } from "./person.js";
import { UserSearch } from "./user-search.js";

/** @import { PublicProfile } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const MAX_SUGGESTED = 6;
const SEPARATORS = /[\s,;]+/;

/**
 * Picks people one at a time. Any text can be an id, so "bob carol", or "bo" when there is a bob,
 * is not taken until the user has said what it means.
 */
export class PeoplePicker {
  /** @type {PublicProfile[]} */
  #picked = [];
  #app;
  #search;
  #text = "";
  #isAsking = false;
  /** @type {HTMLInputElement | undefined} */
  #input;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#search = new UserSearch(app);
  }

  get users() {
    return this.#picked.map(({ user }) => user);
  }

  clear() {
    this.#picked = [];
  }

  get isEmpty() {
    return this.#picked.length === 0 && this.#text.trim() === "";
  }

  /**
   * Picks the id that is still in the field.
   * @returns {boolean} False if it may be several ids, the start of one, or somebody's name.
   */
  finish() {
    const [search, typed] = [this.#search, this.#text.trim()];
    const id = search.exactly(typed).user.toLowerCase();
    const isBegun = search
      .find(typed)
      .some(({ user, name }) => name || user.toLowerCase().startsWith(id));
    this.#isAsking = typed !== "" && !search.isKnown(typed) && (isBegun || SEPARATORS.test(typed));
    if (typed && !this.#isAsking) this.#pick(search.exactly(typed));
    this.#app.redraw();
    return !this.#isAsking;
  }

  /**
   * @param {string} label
   * @param {readonly string[]} [members] They are not suggested.
   */
  view(label, members = []) {
    const typed = this.#text.trim();
    const parts = typed.split(SEPARATORS).filter(Boolean);
    const taken = new Set([...this.users, ...members]);
    const suggested = this.#search
      .find(typed)
      .filter(({ user }) => !taken.has(user))
      .slice(0, MAX_SUGGESTED);
    const literal = this.#isAsking ? [...parts, typed].map((id) => this.#search.exactly(id)) : [];
    const offered = new Map([...suggested, ...literal].map((one) => [one.user, one]));
    const choices = [...offered.values()].map((profile) => {
      const rest = parts.filter((part) => this.#search.exactly(part).user !== profile.user);
      const isPart = this.#isAsking && rest.length < parts.length;
      const props = { onclick: () => this.#pick(profile, isPart ? rest.join(" ") : "") };
      const isPerson = profile.name || suggested.some(({ user }) => user === profile.user);
      return isPerson ? personButton(profile, props) : idButton(profile.user, props);
    });
    return h(
      "div.picker-of-people",
      {},
      field(label, "name", {
        value: this.#text,
        placeholder: "A name, or an exact id and Enter",
        mounted: (input) => {
          this.#input = input;
        },
        oninput: (event) => {
          NAME_RULES.oninput(event);
          [this.#text, this.#isAsking] = [event.target.value, false];
          this.#app.redraw();
        },
        onkeydown: (event) => {
          // With an empty field, Enter submits the form.
          if (event.key !== "Enter" || event.isComposing || typed === "") return;
          event.preventDefault();
          if (event.target.reportValidity()) this.finish();
        },
      }),
      this.#picked.length > 0 &&
        h(
          "ul.choices.picked",
          { "aria-label": "Picked" },
          this.#picked.map((profile) => this.#chip(profile)),
        ),
      this.#isAsking &&
        h("p.problem", { role: "alert" }, "Pick one person at a time. Whom do you mean?"),
      choices.length > 0 && h("div.choices", {}, choices),
    );
  }

  /**
   * @param {PublicProfile} profile
   * @param {string} [rest] What stays in the field.
   */
  #pick(profile, rest = "") {
    if (![...this.users, this.#app.user].includes(profile.user)) this.#picked.push(profile);
    [this.#text, this.#isAsking] = [rest, SEPARATORS.test(rest)];
    this.#input?.setCustomValidity("");
    this.#input?.focus();
    this.#app.redraw();
  }

  /** @param {PublicProfile} profile */
  #chip(profile) {
    const onclick = () => {
      this.#picked = this.#picked.filter((one) => one !== profile);
      this.#app.redraw();
    };
    const label = [h("span.unseen", {}, "Remove "), nameAndId(profile)];
    return h(
      "li",
      { key: profile.user },
      h("button.person", { type: "button", onclick }, personAvatar(profile), label, icon("close")),
    );
  }
}
