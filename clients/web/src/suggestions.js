import { iconButton } from "./components.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { pluralize } from "./format.js";

/** @import { Suggestion, SuggestionKind } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

const LIMIT = 5;

/** A card of suggested people or rooms. It shows only if there are some. */
export class Suggestions {
  #app;
  #of;
  /** @type {FetchedList<Suggestion>} */
  #list;

  /**
   * @param {App} app
   * @param {SuggestionKind} of
   */
  constructor(app, of) {
    this.#app = app;
    this.#of = of;
    this.#list = new FetchedList(
      app,
      async () => [(await app.client.suggestion.list({ of, limit: LIMIT })).suggestions],
      ({ user, conversation }) => user ?? conversation,
    );
  }

  /**
   * @param {string} title
   * @param {(suggestion: Suggestion, reason: string) => Child} describe Returns nothing for one
   *   that no longer applies.
   */
  view(title, describe) {
    const app = this.#app;
    const source = this.#of === "users" ? "member.list" : "directory.list";
    if (app.may("suggestion.list") && app.may(source)) this.#list.load();
    const rows = (this.#list.items ?? []).flatMap((one) => {
      const content = describe(one, reasonFor(one));
      return content
        ? h("li", { key: one.user ?? one.conversation }, content, this.#dismiss(one))
        : [];
    });
    return (
      rows.length > 0 &&
      h(
        "section.card.suggested",
        { "aria-label": title },
        h("h2", {}, title),
        h("ul.directory", {}, rows),
      )
    );
  }

  /** @param {Suggestion} suggestion */
  #dismiss(suggestion) {
    const app = this.#app;
    const { user, conversation, listing } = suggestion;
    const onclick = async () => {
      if (!(await app.reportFailure(app.client.suggestion.dismiss({ user, conversation })))) return;
      this.#list.remove(suggestion);
      this.#list.reload();
    };
    const label = `Do not suggest ${user ?? listing?.title}`;
    return (
      app.may("suggestion.dismiss") &&
      iconButton("close", label, { disabled: !app.isOnline, onclick })
    );
  }
}

/** @param {Suggestion} suggestion */
function reasonFor({ reason, shared = 1 }) {
  if (reason === "shared_conversations") return `In ${pluralize(shared, "group")} with you`;
  return reason === "similar_members" ? "Joined by people from your groups" : "Popular";
}
