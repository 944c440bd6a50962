import { avatar, emptyState, isolatedText, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";
import { showNewChat } from "./new-chat.js";
import { linkTo } from "./route.js";

/** @import { Channel } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The directory of all channels. No events come for it, so it is loaded on each visit. */
export class ChannelsPage {
  #app;
  /** @type {Channel[] | undefined} */
  #channels;
  /** @type {string | undefined} */
  #pageToken;
  #isLoading = false;
  #hasTried = false;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  view() {
    const app = this.#app;
    const onclick = () => showNewChat(app, "channel");
    const create = app.may("channel.create") && h("button", { onclick }, "New channel");
    return [
      paneHeader(
        h("div.heading", {}, h("h1", {}, "Channels"), h("p", {}, "Open to everybody")),
        create,
      ),
      h("div.page", { tabindex: 0 }, this.#content()),
    ];
  }

  drawn() {
    if (!this.#hasTried && this.#app.isOnline) this.#load();
  }

  async #load() {
    if (this.#isLoading) return;
    this.#hasTried = this.#isLoading = true;
    const page = await this.#app.reportFailure(
      this.#app.client.channel.list({ page_token: this.#pageToken }),
    );
    this.#isLoading = false;
    if (page) {
      this.#channels = [...(this.#channels ?? []), ...page.channels];
      this.#pageToken = page.next_page_token;
    }
    this.#app.redraw();
  }

  #content() {
    const { isOnline } = this.#app;
    /** @param {string} label */
    const more = (label) =>
      h("p.hint", {}, h("button", { onclick: () => this.#load(), disabled: !isOnline }, label));
    if (!this.#channels) {
      if (this.#hasTried && !this.#isLoading) return more("Try again");
      return h("p.hint", {}, isOnline ? "Loading…" : "The channels load when you are back.");
    }
    if (this.#channels.length === 0) {
      return emptyState(
        "channel",
        "No channels yet",
        "In a channel a few post and anybody can follow. Make the first.",
      );
    }
    return h(
      "div.cards",
      {},
      h(
        "ul.card.directory",
        {},
        this.#channels.map((one) => this.#row(one)),
      ),
      this.#pageToken && more("Show more"),
    );
  }

  /** @param {Channel} channel */
  #row({ conversation, title, followers, following }) {
    const app = this.#app;
    const isListed = !app.state.getSnapshot().more;
    const role =
      app.state.entry({ conversation })?.role ?? (isListed || !following ? undefined : "member");
    const count = followers + Number(role !== undefined) - Number(following);
    const onclick = () =>
      app.reportFailure(app.client.channel[role ? "unfollow" : "follow"]({ conversation }));
    return h(
      "li",
      { key: conversation },
      avatar(title, "channel"),
      h(
        "div.heading",
        {},
        h("a", { href: linkTo({ conversation }) }, isolatedText(title)),
        h("p", {}, pluralize(count, "follower")),
      ),
      // Unfollowing would cost an admin their role, so that is left to a dialog that asks.
      role && role !== "member"
        ? h("span.tag", {}, role)
        : app.may(role ? "channel.unfollow" : "channel.follow") &&
            h(
              "button",
              { class: !role && "primary", disabled: !app.isOnline, onclick },
              role ? "Unfollow" : "Follow",
            ),
    );
  }
}
