import { onScreen } from "../../js/src/index.js";
import { attachmentsOf } from "./attachments.js";
import { avatar, emptyState, iconButton, isolatedText, paneHeader } from "./components.js";
import { h, memoizer } from "./dom.js";
import { authorOf, captionOf, shortTime, today } from "./format.js";
import { richText } from "./mentions.js";
import { explain } from "./problems.js";
import { reactionChips, reactionPicker } from "./reactions.js";
import { linkToMessage } from "./route.js";
import { Scroller } from "./scroller.js";

/** @import { Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Anchor } from "./scroller.js" */

const NEAR_END_PX = 600;

/**
 * Where the user was, by entry of the browser's history, so that Back returns there.
 * @type {Map<string, Anchor | undefined>}
 */
const places = new Map();

/** The posts of all the channels that the user follows. */
export class FeedPage {
  #app;
  #scroller = new Scroller(".post");
  #memoized = memoizer();
  /** @type {string} */
  #entry = history.state.entry;
  /** The id of the post whose reaction picker is open. @type {string | undefined} */
  #pickerFor;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.#scroller.anchor = places.get(this.#entry);
    if (!app.state.getSnapshot().feed.loaded) app.state.loadFeed();
  }

  leave() {
    this.#scroller.measure();
    places.set(this.#entry, this.#scroller.anchor);
  }

  view() {
    const scroller = this.#scroller;
    if (scroller.element) scroller.measure();
    // At the top, new posts push the others down.
    if (scroller.element?.scrollTop === 0) scroller.anchor = undefined;
    const props = {
      tabindex: 0,
      onscroll: () => (scroller.isReflowed ? this.#app.redraw() : this.#look()),
      /** @param {HTMLElement} element */
      mounted: (element) => {
        scroller.element = element;
        new ResizeObserver(this.#app.redraw).observe(element);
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
    this.#scroller.restore();
    this.#look();
  }

  #look() {
    const [{ state, dialogs }, { element, distanceToEnd }] = [this.#app, this.#scroller];
    const { feed } = state.getSnapshot();
    this.#scroller.settle();
    if (distanceToEnd < NEAR_END_PX && feed.more) state.loadFeed();
    if (!element || dialogs.length > 0) return;
    const seen = new Set(onScreen(element, ".post").map(({ id }) => id));
    state.markPostsSeen(feed.messages.filter(({ id }) => seen.has(`post-${id}`)));
  }

  /** @param {string | undefined} id */
  #openPicker(id) {
    this.#pickerFor = id;
    this.#app.redraw();
  }

  #content() {
    const app = this.#app;
    const { feed } = app.state.getSnapshot();
    const waiting = h("p.hint", {}, app.isOnline ? "Loading…" : "Posts load when you are back.");
    if (!feed.loaded) return feed.error ? h("p.hint", {}, explain(feed.error)) : waiting;
    if (feed.messages.length === 0) {
      const browse = h("a.button.primary", { href: "#channels" }, "Browse channels");
      const text = "Follow a channel, and its posts appear here.";
      return emptyState("feed", "Your feed is empty", text, app.may("channel.browse") && browse);
    }
    const day = today();
    const posts = feed.messages.map((post) => {
      const entry = app.state.entry({ conversation: post.conversation });
      const how = {
        title: entry?.title ?? "Channel",
        isUnread: post.from !== app.user && post.seq > (entry?.read_seq ?? Infinity),
        isOpen: !entry?.frozen && app.may("message.react"),
        isOnline: app.isOnline,
        isPicking: this.#pickerFor === post.id,
      };
      return this.#memoized(post, [day, app.profiles, ...Object.values(how)], () =>
        this.#post(post, how),
      );
    });
    return h("div.cards", {}, posts, feed.more && waiting);
  }

  /**
   * @param {Message} post
   * @param {{ title: string } & Record<"isUnread" | "isOpen" | "isOnline" | "isPicking", boolean>} how
   */
  #post(post, { title, isUnread, isOpen, isOnline, isPicking }) {
    const app = this.#app;
    const react = isPicking
      ? reactionPicker(app, post, () => this.#openPicker(undefined))
      : iconButton("smile", "React", {
          disabled: !isOnline,
          onclick: () => this.#openPicker(post.id),
        });
    return h(
      "article.card.post",
      { key: post.id, id: `post-${post.id}`, tabindex: -1 },
      h(
        "header",
        {},
        avatar(title, "channel"),
        h(
          "div.heading",
          {},
          h("a", { href: linkToMessage(post) }, isolatedText(title)),
          h(
            "p",
            {},
            isolatedText(authorOf(post, app.profiles)),
            ` · ${shortTime(post.at)}`,
            post.edited_at !== undefined && " · edited",
          ),
        ),
        isUnread && h("span.tag.tinted", {}, "new"),
        isOpen && react,
      ),
      attachmentsOf(app, post, () => app.state.getSnapshot().feed.messages),
      (!post.attachments || captionOf(post)) &&
        h("p.text", { dir: "auto" }, richText(post, app.profiles)),
      reactionChips(app, post, { mayReact: isOpen && isOnline, isTabbable: true }),
    );
  }
}
