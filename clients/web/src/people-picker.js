import { avatar, field, isolatedText, NAME_RULES, personButton } from "./components.js";
import { h } from "./dom.js";
import { matches } from "./format.js";
import { icon } from "./icons.js";

/** @import { App } from "./app.js" */

const MAX_SUGGESTED = 6;
const SEPARATORS = /[\s,;]+/;

/**
 * Picks people one at a time. Any text can be a name, so "bob carol", or "bo" when there is a bob,
 * is not taken until the user has said what it means.
 */
export class PeoplePicker {
  /** @type {string[]} */
  picked = [];
  #app;
  #text = "";
  #isAsking = false;
  /** @type {HTMLInputElement | undefined} */
  #input;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  get isEmpty() {
    return this.picked.length === 0 && this.#text.trim() === "";
  }

  /**
   * Picks the name that is still in the field.
   * @returns {boolean} False if it may be several names, or the start of one.
   */
  finish() {
    const name = this.#text.trim();
    const known = this.#app.suggestedUsers;
    const isBegun = known.some((one) => one.toLowerCase().startsWith(name.toLowerCase()));
    this.#isAsking = name !== "" && !known.includes(name) && (isBegun || SEPARATORS.test(name));
    if (name && !this.#isAsking) this.#pick(name);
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
    const taken = new Set([...this.picked, ...members]);
    const suggested = this.#app.suggestedUsers
      .filter((name) => !taken.has(name) && matches(name, typed))
      .slice(0, MAX_SUGGESTED);
    const choices = this.#isAsking
      ? [...new Set([...suggested, ...parts, typed])].map((name) => {
          const rest = parts.includes(name) ? parts.filter((part) => part !== name) : [];
          return personButton(name, { onclick: () => this.#pick(name, rest.join(" ")) });
        })
      : suggested.map((name) => personButton(name, { onclick: () => this.#pick(name) }));
    return h(
      "div.picker-of-people",
      {},
      field(label, "name", {
        value: this.#text,
        placeholder: "Type one name, then Enter",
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
      this.picked.length > 0 &&
        h(
          "ul.choices.picked",
          { "aria-label": "Picked" },
          this.picked.map((name) => this.#chip(name)),
        ),
      this.#isAsking &&
        h("p.problem", { role: "alert" }, "Pick one person at a time. Whom do you mean?"),
      choices.length > 0 && h("div.choices", {}, choices),
    );
  }

  /**
   * @param {string} name
   * @param {string} [rest] What stays in the field.
   */
  #pick(name, rest = "") {
    if (!this.picked.includes(name) && name !== this.#app.user) this.picked.push(name);
    [this.#text, this.#isAsking] = [rest, SEPARATORS.test(rest)];
    this.#input?.setCustomValidity("");
    this.#input?.focus();
    this.#app.redraw();
  }

  /** @param {string} name */
  #chip(name) {
    const onclick = () => {
      this.picked = this.picked.filter((one) => one !== name);
      this.#app.redraw();
    };
    const label = [h("span.unseen", {}, "Remove "), isolatedText(name)];
    return h(
      "li",
      { key: name },
      h("button.person", { type: "button", onclick }, avatar(name), label, icon("close")),
    );
  }
}
