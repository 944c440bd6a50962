import { h } from "./dom.js";
import { avatar, emptyState, iconButton, named, paneHeader } from "./parts.js";
import { reactionChips, reactionPicker } from "./reactions.js";
import { linkTo } from "./route.js";
import { shortTime, textOf } from "./words.js";

/** @import { Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const NEAR_END_PX = 600;

/** The posts of all the channels that the user follows. */
export class FeedPage {
  #app;
  /** @type {HTMLElement | undefined} */
  #scroller;
  /** The id of the post whose reactions are on offer. @type {string | undefined} */
  #picking;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    if (!app.state.getSnapshot().feed.loaded) app.state.loadFeed();
  }

  view() {
    const props = {
      tabindex: 0,
      onscroll: () => this.drawn(),
      /** @param {HTMLElement} element */
      mounted: (element) => {
        this.#scroller = element;
      },
    };
    return [
      paneHeader(
        h(
          "div.heading",
          {},
          h("h1", {}, "Feed"),
          h("p", {}, "The latest from the channels that you follow"),
        ),
      ),
      h("div.page", props, this.#content()),
    ];
  }

  drawn() {
    const { state } = this.#app;
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = this.#scroller ?? {};
    const isNearEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
    const { feed, conversations } = state.getSnapshot();
    if (isNearEnd && feed.more) state.loadFeed();
    if (document.hidden || scrollTop > 0) return;
    const shown = new Set(feed.messages.map(({ id }) => id));
    for (const entry of conversations)
      if (entry.last && shown.has(entry.last.id)) state.markRead(entry);
  }

  /** @param {string | undefined} id */
  #pickFor(id) {
    this.#picking = id;
    this.#app.redraw();
  }

  #content() {
    const { feed, conversations } = this.#app.state.getSnapshot();
    if (!feed.loaded)
      return h(
        "p.hint",
        {},
        feed.error?.message ??
          (this.#app.isOnline ? "Loading…" : "The feed loads when you are back."),
      );
    if (feed.messages.length === 0) {
      const browse = h("a.button.primary", { href: "#channels" }, "Browse channels");
      return emptyState(
        "feed",
        "Your feed is empty",
        "Follow a channel, and its posts appear here.",
        browse,
      );
    }
    const titles = new Map(conversations.map(({ conversation, title }) => [conversation, title]));
    return h(
      "div.cards",
      {},
      feed.messages.map((post) => this.#post(post, titles.get(post.conversation) ?? "Channel")),
    );
  }

  /**
   * @param {Message} post
   * @param {string} title
   */
  #post(post, title) {
    return h(
      "article.card.post",
      { key: post.id, tabindex: -1 },
      h(
        "header",
        {},
        avatar(title, "channel"),
        h(
          "div.heading",
          {},
          h("a", { href: linkTo(post) }, named(title)),
          h(
            "p",
            {},
            named(post.from ?? "The app"),
            ` · ${shortTime(post.at)}`,
            post.edited_at !== undefined && " · edited",
          ),
        ),
        this.#picking === post.id
          ? reactionPicker(this.#app, post, () => this.#pickFor(undefined))
          : iconButton("smile", "React", {
              disabled: !this.#app.isOnline,
              onclick: () => this.#pickFor(post.id),
            }),
      ),
      h("p.text", { dir: "auto" }, textOf(post)),
      reactionChips(this.#app, post, { mayReact: this.#app.isOnline, isTabbable: true }),
    );
  }
}
