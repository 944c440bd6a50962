import { iconButton, isolatedText } from "./components.js";
import { Composer } from "./composer.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { pluralize } from "./format.js";
import { icon } from "./icons.js";
import { outsiderFooter } from "./joining.js";
import { MessageList } from "./message-list.js";
import { bannedFooter, timeoutNotice } from "./restrictions.js";
import { isTimedOut, onlyAdminsWrite } from "./roles.js";
import { linkTo } from "./route.js";
import { Viewport } from "./viewport.js";

/** @import { Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/** The messages of a conversation or of a thread, and the place to write below them. */
export class Pane {
  #app;
  #target;
  #composer;
  #messageList;
  #draft;
  #close;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {number | undefined} seq The message to open at.
   */
  constructor(app, target, seq) {
    this.#app = app;
    this.#target = target;
    this.#close = app.state.open(target, seq ?? "unread");
    this.viewport = new Viewport(app, target, seq ?? "unread");
    this.#draft = new Draft(app, target);
    this.#composer = new Composer(app, target, this.#draft, () => this.viewport.goTo("latest"));
    /** For the element around the view. */
    this.props = this.#composer.dropProps;
    this.#messageList = new MessageList(app, target, this.#composer, this.viewport);
  }

  close() {
    this.viewport.close();
    this.#draft.close();
    this.#close();
  }

  /**
   * @param {Timeline} timeline
   * @param {() => Child} empty What shows while there is no message.
   * @param {Child} [notices] They stand above the place to write.
   */
  view(timeline, empty, notices) {
    const { messages, changes, pending, root, firstUnread } = timeline;
    const { viewport } = this;
    this.#draft.followOtherTabs();
    const conversation = this.#draft.trackPeer(timeline);
    // The peer was erased. Address the chat by id, so that a new user of the name gets nothing that
    // was meant for the old one.
    if (conversation) location.replace(linkTo({ conversation }));
    viewport.plan(timeline);
    const isEmpty = messages.length + changes.length + pending.length === 0 && !root;
    return [
      h(
        "div.history",
        {},
        viewport.hasUnreadAbove && this.#unreadBar(timeline),
        !viewport.isFollowing &&
          messages.length > 0 &&
          iconButton("down", "Go to the latest message", {
            class: `to-end ${firstUnread ? "primary" : ""}`,
            onclick: () => viewport.goTo("latest"),
          }),
        h("div.scroller", viewport.props, isEmpty ? empty() : this.#messageList.view(timeline)),
      ),
      this.#footer(timeline, notices),
    ];
  }

  /**
   * Messages that the user has skipped stay unread, until they go back or say otherwise.
   * @param {Timeline} timeline
   */
  #unreadBar({ entry }) {
    const unread = this.#target.thread_seq ? 0 : entry?.unread;
    const count = unread ? pluralize(unread, "unread message") : "Unread messages";
    return h(
      "div.unread-bar",
      {},
      h("button", { onclick: () => this.viewport.goTo("unread") }, icon("up"), count),
      h("button", { onclick: () => this.#app.state.markRead(this.#target) }, "Mark as read"),
    );
  }

  /**
   * @param {Timeline} timeline
   * @param {Child} notices
   */
  #footer(timeline, notices) {
    const app = this.#app;
    const { entry, pending, error } = timeline;
    /** @param {string} text */
    const closed = (text) => h("footer.closed", {}, text);
    if (error?.code === "not_found" && (pending.length > 0 || this.#draft.allText))
      return h(
        "footer.closed",
        {},
        h("p", {}, "This conversation is gone, or you are no longer in it."),
        this.#lostDraft(),
      );
    if (error) return undefined;
    if (entry?.kind === "direct" && !entry.peer && !this.#target.to)
      return closed("This user has been deleted. What you wrote stays here.");
    if (entry?.restriction === "ban") return bannedFooter(app, entry);
    if (entry?.kind === "channel" && !entry.role) {
      const { conversation } = entry;
      const onclick = () => app.reportFailure(app.client.channel.follow({ conversation }));
      const follow = h(
        "button.primary",
        { onclick, disabled: !app.isOnline },
        "Follow this channel",
      );
      return app.may("channel.follow") && h("footer.closed", {}, follow);
    }
    if (entry?.frozen)
      return closed("This conversation is frozen. You can read it, but not change it.");
    if (entry?.kind === "group" && !entry.role) return outsiderFooter(app, entry);
    if (entry && isTimedOut(entry)) return closed(timeoutNotice(app, entry));
    if (onlyAdminsWrite(entry)) return closed("Only admins post here. You can react.");
    if (!app.may("message.send")) return closed("This app does not let you write here.");
    return [notices, this.#blockNotice(this.#target.to ?? entry?.peer), this.#composer.view()];
  }

  /** It can no longer be sent, but the user may want to copy it. */
  #lostDraft() {
    const text = this.#draft.allText;
    const onclick = () => {
      this.#draft.discard();
      this.#app.redraw();
    };
    return (
      text && [
        h("p.text.notice", { dir: "auto" }, text),
        h("button.link", { onclick }, "Discard this draft"),
      ]
    );
  }

  /** @param {string | undefined} user */
  #blockNotice(user) {
    const app = this.#app;
    if (user === undefined || !app.state.getSnapshot().blocked.includes(user)) return undefined;
    const onclick = () => app.reportFailure(app.client.block.remove({ user }));
    return h(
      "div.notice.blocked",
      {},
      h("p", {}, "You have blocked ", isolatedText(app.nameOf(user)), ", who cannot answer."),
      h("button.link", { onclick, disabled: !app.isOnline }, "Unblock"),
    );
  }
}
