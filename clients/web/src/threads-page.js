import { badge, emptyState, mentionBadge } from "./components.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";
import { NO_ROOT } from "./message.js";
import { cardList, cardPage, excerptCard, messageCard } from "./message-cards.js";
import { linkTo } from "./route.js";

/** @import { FollowedThread } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The threads that the user follows. */
export class ThreadsPage {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  view() {
    const { state } = this.#app;
    const cards = cardList(this.#app, state.threads(), {
      card: (thread) => this.#card(thread),
      empty: emptyState("thread", "No threads yet", "Reply in a thread, or follow one."),
      loadMore: () => state.loadMoreThreads(),
    });
    return cardPage("Threads", "Those that you follow, latest reply first", cards);
  }

  /** @param {FollowedThread} thread */
  #card({ conversation, thread_seq, root, unread, unread_mentions, active_at: at }) {
    const how = { href: linkTo({ conversation, thread_seq }), showsPlace: true, at };
    const badges = [mentionBadge(unread_mentions), badge(unread, "unread")];
    if (!root) {
      const excerpt = { conversation, seq: thread_seq, at, author: "A thread", text: NO_ROOT };
      return excerptCard(this.#app, excerpt, how, badges);
    }
    const count = h("span.note", {}, pluralize(root.thread?.count ?? 0, "reply", "replies"));
    return messageCard(this.#app, root, how, count, badges);
  }
}
