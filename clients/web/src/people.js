import {
  avatar,
  field,
  fieldValue,
  form,
  isolatedText,
  NAME_RULES,
  paneHeader,
} from "./components.js";
import { h } from "./dom.js";
import { presenceText } from "./format.js";
import { askToBlock } from "./relations.js";
import { linkTo } from "./route.js";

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

/** The user's contacts, and whom they have blocked. */
export class PeoplePage {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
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
        h("div.cards", {}, this.#section("contact", contacts), this.#section("block", blocked)),
      ),
    ];
  }

  /**
   * @param {"contact" | "block"} list
   * @param {readonly string[]} users
   */
  #section(list, users) {
    const app = this.#app;
    const { title, note, label, add } = SECTIONS[list];
    /**
     * @param {FormData} fields
     * @param {HTMLFormElement} element
     */
    const submitted = async (fields, element) => {
      const user = fieldValue(fields, "name");
      if (user === app.user) return app.showToast("That is your own name.");
      if (list === "block") askToBlock(app, user);
      else if (!(await app.reportFailure(app.client.contact.add({ user })))) return;
      element.reset();
    };
    return h(
      "section.card.people",
      { "aria-label": title },
      h("h2", {}, title, users.length > 0 && h("span.tag", {}, users.length.toLocaleString())),
      h("p.note", {}, note),
      app.may(`${list}.add`) &&
        form(
          "form.inline",
          submitted,
          field(label, "name", { ...NAME_RULES, placeholder: "One name" }),
          h("button", { disabled: !app.isOnline }, add),
        ),
      users.length > 0 &&
        h(
          "ul.directory",
          {},
          users.map((user) => this.#row(list, user)),
        ),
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
      avatar(user, "direct", presence),
      h(
        "div.heading",
        {},
        h("a", { href: linkTo({ to: user }) }, isolatedText(user)),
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
