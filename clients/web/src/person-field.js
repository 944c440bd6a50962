import { field, form, NAME_RULES } from "./components.js";
import { h } from "./dom.js";
import { idButton, personButton } from "./person.js";
import { UserSearch } from "./user-search.js";

/** @import { App } from "./app.js" */
/** @import { Child, Props } from "./dom.js" */

const MAX_SUGGESTED = 8;

/** Chooses one person, by their name among the suggestions or by their exact id. */
export class PersonField {
  text = "";
  #app;
  #search;
  #chosen;
  #isAsking = false;

  /**
   * @param {App} app
   * @param {(user: string) => unknown} chosen
   */
  constructor(app, chosen) {
    this.#app = app;
    this.#search = new UserSearch(app);
    this.#chosen = chosen;
  }

  clear() {
    [this.text, this.#isAsking] = ["", false];
    this.#app.redraw();
  }

  /**
   * @param {string} label
   * @param {Child} submit
   * @param {Props} [props]
   */
  view(label, submit, props) {
    const input = field(label, "name", {
      ...NAME_RULES,
      ...props,
      placeholder: "Name or exact id",
      value: this.text,
      oninput: (event) => {
        NAME_RULES.oninput(event);
        [this.text, this.#isAsking] = [event.target.value, false];
        this.#app.redraw();
      },
    });
    return form("form.inline", () => this.#submit(), input, submit);
  }

  /** @param {readonly string[]} [taken] They are not suggested. */
  suggestions(taken = []) {
    const typed = this.text.trim();
    const found = this.#search.find(typed).filter(({ user }) => !taken.includes(user));
    const buttons = found
      .slice(0, MAX_SUGGESTED)
      .map((profile) => personButton(profile, { onclick: () => this.#chosen(profile.user) }));
    const { user } = this.#search.exactly(typed);
    const question =
      this.#search.find(typed).length > 0
        ? "Whom do you mean?"
        : "Nobody you know has that name. Used as an id, it reaches only whoever signs in with exactly that id.";
    if (this.#isAsking && !found.some((one) => one.user === user))
      buttons.push(idButton(user, { onclick: () => this.#chosen(user) }));
    return [
      this.#isAsking && h("p.problem", { role: "alert" }, question),
      buttons.length > 0 && h("div.choices", {}, buttons),
    ];
  }

  /** Somebody's name, taken as an id, would lead to a stranger. */
  #submit() {
    const [search, typed] = [this.#search, this.text.trim()];
    const { user } = search.exactly(typed);
    this.#isAsking = !search.isKnown(typed) && user !== this.#app.user;
    if (this.#isAsking) this.#app.redraw();
    else this.#chosen(user);
  }
}
