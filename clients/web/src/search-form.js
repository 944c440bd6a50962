import { badge, choice, field, form, searchField } from "./components.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { nameAndId } from "./person.js";
import { PersonField } from "./person-field.js";
import { NO_FILTERS } from "./search.js";

/** @import { App } from "./app.js" */
/** @import { Search } from "./search.js" */

export const QUERY_ID = "search-query";
const FROM_ID = "search-from";
const FILTERS_ID = "search-filters";
const KINDS = {
  any: "Anything",
  file: "A file",
  image: "A picture",
  video: "A video",
  audio: "Audio",
  link: "A link",
};

/** The query, the scope, the order and the filters of a search. */
export class SearchForm {
  #app;
  #search;
  #sender;
  /** The id of the control that takes over from one that has gone. @type {string | undefined} */
  #nextFocus;

  /**
   * @param {App} app
   * @param {Search} search
   */
  constructor(app, search) {
    this.#app = app;
    this.#search = search;
    this.#sender = new PersonField(app, (user) => this.#setSender(user));
  }

  /** @param {string} label */
  queryField(label) {
    const search = this.#search;
    const input = searchField(
      label,
      search.criteria.query,
      // Text that is being composed counts too, since Android's and Korean keyboards leave the last word so.
      (query) => search.change({ query }, "after a pause"),
      {
        id: QUERY_ID,
        autocomplete: "off",
        autocapitalize: "none",
        spellcheck: "false",
      },
    );
    const submitted = () => {
      search.change({});
      search.list.reload();
      // A phone's keyboard would cover the results.
      if (matchMedia("(pointer: coarse)").matches) document.getElementById(QUERY_ID)?.blur();
    };
    return h("search", {}, form("form", submitted, input));
  }

  options() {
    const search = this.#search;
    const { isEverywhere, sort } = search.criteria;
    const scopes = { here: "This chat", everywhere: "Everywhere" };
    const onclick = () => {
      search.showsFilters = !search.showsFilters;
      this.#app.redraw();
    };
    return [
      h(
        "div.search-options",
        {},
        search.chat &&
          choice("Where", scopes, isEverywhere ? "everywhere" : "here", (scope) =>
            search.change({ isEverywhere: scope === "everywhere" }),
          ),
        choice("Order", { newest: "Newest", relevance: "Best match" }, sort, (sort) =>
          search.change({ sort }),
        ),
        h(
          "button",
          { id: FILTERS_ID, "aria-expanded": search.showsFilters, onclick },
          "Filters",
          badge(search.filterCount, "in use"),
          icon(search.showsFilters ? "up" : "down"),
        ),
      ),
      search.showsFilters && this.#filters(),
    ];
  }

  drawn() {
    if (this.#nextFocus) document.getElementById(this.#nextFocus)?.focus();
    this.#nextFocus = undefined;
  }

  #filters() {
    const search = this.#search;
    const has = search.criteria.has || "any";
    const kinds = Object.entries(KINDS).map(([value, label]) =>
      h("option", { value, selected: value === has }, label),
    );
    /**
     * @param {string} label
     * @param {"firstDay" | "lastDay"} name
     */
    const day = (label, name) =>
      field(label, name, {
        type: "date",
        max: "9999-12-31",
        value: search.criteria[name],
        oninput: ({ target }) => search.change({ [name]: target.value }, "after a pause"),
      });
    const clear = () => {
      this.#nextFocus = FILTERS_ID;
      this.#sender.clear();
      search.change(NO_FILTERS);
    };
    /** @param {{ target: { value: keyof typeof KINDS } }} event */
    const oninput = ({ target: { value } }) => search.change({ has: value === "any" ? "" : value });
    return h(
      "div.card.search-filters",
      { role: "group", "aria-label": "Filters" },
      this.#senderField(),
      h("label.field", {}, h("span", {}, "With"), h("select", { value: has, oninput }, kinds)),
      day("On or after", "firstDay"),
      day("On or before", "lastDay"),
      search.filterCount > 0 && h("button.link", { onclick: clear }, "Clear the filters"),
    );
  }

  #senderField() {
    const app = this.#app;
    const { from } = this.#search.criteria;
    if (from) {
      const chosen = h(
        "button",
        { id: FROM_ID, onclick: () => this.#setSender("") },
        h("span.unseen", {}, "Remove the sender "),
        nameAndId(app.profileOf(from)),
        icon("close"),
      );
      return h("div.field.sender", {}, h("span", {}, "From"), chosen);
    }
    const me = h("button", { type: "button", onclick: () => this.#setSender(app.user) }, "Me");
    return h(
      "div.sender",
      {},
      this.#sender.view("From", me, { id: FROM_ID }),
      this.#sender.text.trim() && this.#sender.suggestions(),
    );
  }

  /** @param {string} from */
  #setSender(from) {
    this.#nextFocus = FROM_ID;
    this.#sender.clear();
    this.#search.change({ from });
  }
}
