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
import { matches, presenceText } from "./format.js";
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

const ROWS_AT_ONCE = 20;

/** The user's contacts, and whom they have blocked. */
export class PeoplePage {
  #app;
  /** What is typed into a list's field also narrows the list. */
  #shown = { contact: { query: "", rows: ROWS_AT_ONCE }, block: { query: "", rows: ROWS_AT_ONCE } };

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
      show({ query: "" });
    };
    const { query, rows } = this.#shown[list];
    /** @param {{ query?: string, rows?: number }} changed */
    const show = (changed) => {
      Object.assign(this.#shown[list], changed);
      app.redraw();
    };
    /** @param {{ target: HTMLInputElement }} event */
    const oninput = (event) => {
      NAME_RULES.oninput(event);
      show({ query: event.target.value });
    };
    const found = users.filter((user) => matches(user, query));
    return h(
      "section.card.people",
      { "aria-label": title },
      h("h2", {}, title, users.length > 0 && h("span.tag", {}, users.length.toLocaleString())),
      h("p.note", {}, note),
      app.may(`${list}.add`) &&
        form(
          "form.inline",
          submitted,
          field(label, "name", {
            ...NAME_RULES,
            placeholder: "Type a name",
            oninput,
          }),
          h("button", { disabled: !app.isOnline }, add),
        ),
      found.length > 0 &&
        h(
          "ul.directory",
          {},
          found.slice(0, rows).map((user) => this.#row(list, user)),
        ),
      found.length > rows &&
        h("button", { onclick: () => show({ rows: rows + 5 * ROWS_AT_ONCE }) }, "Show more"),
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
