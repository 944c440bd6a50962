import { emptyState } from "./components.js";
import { h } from "./dom.js";
import { cardList, cardPage, messageCard } from "./message-cards.js";
import { linkToMessage } from "./route.js";

/** @import { Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The messages that mention the user. */
export class MentionsPage {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    app.holdForPage(app.state.openMentions());
  }

  view() {
    const app = this.#app;
    const cards = cardList(app, app.state.mentions(), {
      card: (message) =>
        messageCard(
          app,
          message,
          { href: linkToMessage(message), showsPlace: true },
          this.#isUnread(message) && h("span.tag.tinted", {}, "new"),
        ),
      empty: emptyState("mention", "No mentions yet", "Messages that name you with @ show here."),
      loadMore: () => app.state.loadMoreMentions(),
    });
    return cardPage("Mentions", "Also from the chats that you have muted", cards);
  }

  /** @param {Message} message */
  #isUnread({ conversation, seq, thread_seq }) {
    const { state } = this.#app;
    const { unread_mentions = 0, read_seq = 0 } = state.entry({ conversation }) ?? {};
    const thread = state
      .threads()
      .items.find((one) => one.conversation === conversation && one.thread_seq === thread_seq);
    if (thread?.unread_mentions) return seq > thread.read_seq;
    return unread_mentions > 0 && seq > Math.max(read_seq, thread?.read_seq ?? 0);
  }
}
