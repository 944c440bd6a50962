import { emptyState, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { pluralize, titleOf } from "./format.js";
import { icon } from "./icons.js";
import { NO_ROOT } from "./message.js";
import { Pane } from "./pane.js";
import { explain } from "./problems.js";
import { linkTo } from "./route.js";

/** @import { Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

let opened = 0;

/** One thread. It stands beside its conversation, or covers it where there is no room for both. */
export class ThreadPanel {
  #app;
  #chat;
  #target;
  #key = ++opened;

  /**
   * @param {App} app
   * @param {Target} chat
   * @param {number} rootSeq
   * @param {number | undefined} seq The reply to open at.
   */
  constructor(app, chat, rootSeq, seq) {
    this.#app = app;
    this.#chat = chat;
    this.#target = { ...chat, thread_seq: rootSeq };
    this.rootSeq = rootSeq;
    this.pane = new Pane(app, this.#target, seq);
  }

  view() {
    const timeline = this.#app.state.timeline(this.#target);
    return h(
      "section.pane.thread-panel",
      // A panel that replaces one of the same thread needs new elements too.
      { ...this.pane.props, key: this.#key, "aria-label": "Thread" },
      this.#header(timeline),
      this.pane.view(timeline, () => this.#empty(timeline)),
    );
  }

  /** @param {Timeline} timeline */
  #header({ entry, root, following, loaded }) {
    const app = this.#app;
    const count = root?.thread?.count;
    const onclick = () =>
      app.reportFailure(
        app.client.thread.follow({ ...this.#chat, thread_seq: this.rootSeq, on: !following }),
      );
    return h(
      "header.bar",
      {},
      h(
        "div.heading",
        {},
        h("h1", {}, "Thread"),
        h(
          "p",
          {},
          count ? `${pluralize(count, "reply", "replies")} in ` : entry && "In ",
          entry && isolatedText(titleOf(entry, app.user, app.profiles)),
        ),
      ),
      loaded &&
        entry?.role &&
        app.may("thread.follow") &&
        h("button", { onclick, disabled: !app.isOnline }, following ? "Unfollow" : "Follow"),
      h("a.round", { href: linkTo(this.#chat), "aria-label": "Close the thread" }, icon("close")),
    );
  }

  /** @param {Timeline} timeline */
  #empty({ loaded, error }) {
    if (error) return emptyState("alert", "This thread is not available", explain(error));
    if (loaded) return emptyState("thread", "No replies", NO_ROOT);
    return h("p.hint", {}, this.#app.isOnline ? "Loading…" : "Replies load when you are back.");
  }
}
