import { isolatedText, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { matches, presenceText } from "./format.js";
import { nameAndId, personAvatar } from "./person.js";
import { PersonField } from "./person-field.js";
import { askToBlock } from "./relations.js";
import { linkTo } from "./route.js";
import { Suggestions } from "./suggestions.js";

/** @import { Suggestion } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const SECTIONS = {
  contact: {
    title: "Contacts",
    note: "In Settings, you can let only them reach you or see you online.",
    label: "Add a contact",
    add: "Add",
    remove: "Remove",
  },
  block: {
    title: "Blocked",
    note: "They cannot write to you, add you to a group or see when you are online.",
    label: "Block somebody",
    add: "Block",
    remove: "Unblock",
  },
};

const ROWS_AT_ONCE = 20;

/** The user's contacts, people whom they may know, and whom they have blocked. */
export class PeoplePage {
  #app;
  #suggestions;
  /** What is typed into a list's field also narrows the list. */
  #inputs;
  #rows = { contact: ROWS_AT_ONCE, block: ROWS_AT_ONCE };

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#suggestions = new Suggestions(app, "users");
    this.#inputs = {
      contact: new PersonField(app, (user) => this.#add("contact", user)),
      block: new PersonField(app, (user) => this.#add("block", user)),
    };
  }

  view() {
    const { contacts, blocked } = this.#app.state.getSnapshot();
    return [
      paneHeader(
        h("div.heading", {}, h("h1", {}, "People"), h("p", {}, "Only you see these lists")),
      ),
      h(
        "div.page",
        { tabindex: 0 },
        h(
          "div.cards",
          {},
          this.#section("contact", contacts),
          this.#suggestions.view("People you may know", (one, reason) =>
            this.#suggested(one, reason),
          ),
          this.#section("block", blocked),
        ),
      ),
    ];
  }

  /**
   * @param {"contact" | "block"} list
   * @param {string} user
   */
  async #add(list, user) {
    const app = this.#app;
    if (user === app.user) return app.showToast("That is your own name.");
    if (list === "block") askToBlock(app, user);
    else if (!(await app.reportFailure(app.client.contact.add({ user })))) return;
    this.#inputs[list].clear();
  }

  /**
   * @param {Suggestion} suggestion
   * @param {string} reason
   */
  #suggested({ user = "", profile = { user } }, reason) {
    const app = this.#app;
    const { contacts, blocked } = app.state.getSnapshot();
    if (contacts.includes(user) || blocked.includes(user)) return undefined;
    const onclick = () => app.reportFailure(app.client.contact.add({ user }));
    const link = h("a", { href: linkTo({ to: user }) }, nameAndId(profile));
    return [
      personAvatar(profile),
      h("div.heading", {}, link, h("p", {}, reason)),
      app.may("contact.add") &&
        h("button", { "aria-label": `Add ${user}`, disabled: !app.isOnline, onclick }, "Add"),
    ];
  }

  /**
   * @param {"contact" | "block"} list
   * @param {readonly string[]} users
   */
  #section(list, users) {
    const app = this.#app;
    const { title, note, label, add } = SECTIONS[list];
    const [input, rows] = [this.#inputs[list], this.#rows[list]];
    const query = input.text.trim();
    const showMore = () => {
      this.#rows[list] += 5 * ROWS_AT_ONCE;
      app.redraw();
    };
    const found = users.filter((user) => matches(user, query) || matches(app.nameOf(user), query));
    return h(
      "section.card.people",
      { "aria-label": title },
      h("h2", {}, title, users.length > 0 && h("span.tag", {}, users.length.toLocaleString())),
      h("p.note", {}, note),
      app.may(`${list}.add`) && [
        input.view(label, h("button", { disabled: !app.isOnline }, add)),
        query && app.isOnline && input.suggestions(users),
      ],
      found.length > 0 &&
        h(
          "ul.directory",
          {},
          found.slice(0, rows).map((user) => this.#row(list, user)),
        ),
      found.length > rows && h("button", { onclick: showMore }, "Show more"),
    );
  }

  /**
   * @param {"contact" | "block"} list
   * @param {string} user
   */
  #row(list, user) {
    const app = this.#app;
    const presence = list === "contact" ? app.state.getSnapshot().presence.get(user) : undefined;
    const { remove } = SECTIONS[list];
    const onclick = () => app.reportFailure(app.client[list].remove({ user }));
    return h(
      "li",
      { key: user },
      personAvatar(app.profileOf(user), presence),
      h(
        "div.heading",
        {},
        h("a", { href: linkTo({ to: user }) }, isolatedText(app.nameOf(user))),
        h("p", {}, presenceText(presence)),
      ),
      app.may(`${list}.remove`) &&
        h(
          "button",
          { "aria-label": `${remove} ${user}`, disabled: !app.isOnline, onclick },
          remove,
        ),
    );
  }
}
