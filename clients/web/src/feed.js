import { avatar, emptyState, iconButton, isolatedText, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { shortTime, textOf } from "./format.js";
import { reactionChips, reactionPicker } from "./reactions.js";
import { linkTo } from "./route.js";

/** @import { Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const NEAR_END_PX = 600;

/** The posts of all the channels that the user follows. */
export class FeedPage {
  #app;
  /** @type {HTMLElement | undefined} */
  #scroller;
  /** The id of the post whose reaction picker is open. @type {string | undefined} */
  #pickerFor;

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
  #openPicker(id) {
    this.#pickerFor = id;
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
          h("a", { href: linkTo(post) }, isolatedText(title)),
          h(
            "p",
            {},
            isolatedText(post.from ?? "The app"),
            ` · ${shortTime(post.at)}`,
            post.edited_at !== undefined && " · edited",
          ),
        ),
        this.#pickerFor === post.id
          ? reactionPicker(this.#app, post, () => this.#openPicker(undefined))
          : iconButton("smile", "React", {
              disabled: !this.#app.isOnline,
              onclick: () => this.#openPicker(post.id),
            }),
      ),
      h("p.text", { dir: "auto" }, textOf(post)),
      reactionChips(this.#app, post, { mayReact: this.#app.isOnline, isTabbable: true }),
    );
  }
}
