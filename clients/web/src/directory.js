import { avatar, choice, emptyState, isolatedText, paneHeader, searchField } from "./components.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { pluralize } from "./format.js";
import { joinButton } from "./joining.js";
import { showNewChat } from "./new-chat.js";
import { linkTo } from "./route.js";
import { Suggestions } from "./suggestions.js";

/** @import { Listed } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The listed groups and the channels, with those that are suggested to the user. */
export class DirectoryPage {
  #app;
  #suggestions;
  /** @type {FetchedList<Listed>} */
  #rooms;
  /**
   * What the user has done here, since the listings were fetched.
   * @type {Map<string, { joined: boolean, requested: boolean }>}
   */
  #done = new Map();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#suggestions = new Suggestions(app, "conversations");
    this.#rooms = new FetchedList(
      app,
      async (page_token) => {
        const { query, category, sort } = app.directorySearch;
        const filters = {
          query: query.trim() || undefined,
          category: category.trim() || undefined,
        };
        const page = await app.client.directory.list({ ...filters, sort, page_token });
        return [page.conversations, page.next_page_token];
      },
      ({ conversation }) => conversation,
    );
  }

  view() {
    const [app, rooms] = [this.#app, this.#rooms];
    const { query, category, sort } = app.directorySearch;
    const isFiltered = (query + category).trim() !== "";
    const onclick = () => showNewChat(app, "group", { join: "open", listed: true });
    const mayCreate = app.may("group.create") && app.may("member.add") && app.may("channel.create");
    rooms.load();
    const rows = rooms.items?.map((one) => h("li", { key: one.conversation }, this.#room(one)));
    return [
      paneHeader(
        h("div.heading", {}, h("h1", {}, "Directory"), h("p", {}, "Groups and channels to join")),
        mayCreate && h("button", { onclick }, "New room"),
      ),
      h(
        "div.page",
        { tabindex: 0 },
        h(
          "div.cards",
          {},
          h(
            "div.directory-search",
            {},
            searchField("Find a room", query, (query) => this.#change({ query })),
            searchField("Category", category, (category) => this.#change({ category })),
          ),
          !isFiltered &&
            this.#suggestions.view(
              "Suggested for you",
              ({ listing }, reason) => listing && this.#room(listing, reason),
            ),
          choice("Order", { trending: "Trending", new: "New" }, sort, (sort) =>
            this.#change({ sort }),
          ),
          rows &&
            (rows.length > 0
              ? h("ul.card.directory.rooms", {}, rows)
              : isFiltered
                ? emptyState("compass", "Nothing found", "Try other words, or no category.")
                : emptyState("compass", "No rooms yet", "Listed groups and channels show here.")),
          rooms.footer(),
        ),
      ),
    ];
  }

  /** @param {Partial<App["directorySearch"]>} search */
  #change(search) {
    Object.assign(this.#app.directorySearch, search);
    this.#rooms.reload();
  }

  /**
   * @param {Listed} room
   * @param {string} [reason] Why it is suggested.
   */
  #room(room, reason) {
    const app = this.#app;
    const { conversation, kind, title, category, members, active } = room;
    const done = this.#done.get(conversation);
    const isIn = app.state.entry({ conversation }) !== undefined || (done ?? room).joined;
    const count = members + Number(isIn) - Number(room.joined);
    const size = pluralize(count, kind === "channel" ? "follower" : "member");
    const activity = active > 0 && `${active.toLocaleString()} active this week`;
    const button = joinButton(app, { ...room, requested: (done ?? room).requested }, (now) => {
      this.#done.set(conversation, now);
      app.redraw();
    });
    const onclick = () => this.#change({ category });
    return [
      avatar(title, kind),
      h(
        "div.heading",
        {},
        h("a", { href: linkTo({ conversation }) }, isolatedText(title)),
        h("p.facts", {}, (reason ? [reason, size] : [size, activity]).filter(Boolean).join(" · ")),
        category && !reason && h("button.tag", { onclick }, isolatedText(category)),
      ),
      isIn
        ? h("span.tag.tinted", {}, kind === "channel" ? "following" : "joined")
        : button || (kind === "group" && h("span.tag", {}, "by invitation")),
    ];
  }
}
