import { avatar, emptyState, iconButton, isolatedText, paneHeader } from "./components.js";
import { Composer } from "./composer.js";
import { details } from "./details.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { pluralize, presenceText, titleOf, typingText } from "./format.js";
import { MessageList } from "./message-list.js";
import { linkTo } from "./route.js";
import { Scroller } from "./scroller.js";

/** @import { Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** One conversation: its header, its messages and the place to write. */
export class ChatPage {
  #app;
  #target;
  #scroller;
  #composer;
  #messageList;
  #draft;
  #close;

  /**
   * @param {App} app
   * @param {Target} target
   */
  constructor(app, target) {
    this.#app = app;
    this.#target = target;
    this.#scroller = new Scroller(app.redraw);
    this.#draft = new Draft(app, target);
    this.#composer = new Composer(app, target, this.#draft, () => {
      this.#messageList.unread = { after: 0, count: 0 };
      this.#messageList.toEnd();
    });
    /** @type {MessageList} */
    this.#messageList = new MessageList(app, target, this.#composer, this.#scroller);
    this.#close = app.state.open(target);
  }

  leave() {
    this.#draft.close();
    this.#close();
  }

  view() {
    const timeline = this.#app.state.timeline(this.#target);
    const conversation = this.#draft.trackPeer(timeline);
    // The peer was erased. Address the chat by id, so that a new user of the name gets nothing that
    // was meant for the old one.
    if (conversation) location.replace(linkTo({ conversation }));
    const unread = timeline.entry?.unread ?? 0;
    if (timeline.loaded)
      this.#messageList.unread ??= { after: timeline.entry?.read_seq ?? 0, count: unread };
    this.#scroller.measure(!timeline.moreAfter);
    return [
      this.#header(timeline),
      h(
        "div.thread",
        {},
        h("div.scroller", this.#scroller.props, this.#content(timeline)),
        !this.#scroller.isAtEnd &&
          iconButton("down", "Go to the latest message", {
            class: `to-end ${unread > 0 ? "primary" : ""}`,
            onclick: () => this.#messageList.toEnd(),
          }),
      ),
      this.#footer(timeline),
    ];
  }

  drawn() {
    const { state } = this.#app;
    const { loaded, error, moreAfter } = state.timeline(this.#target);
    this.#messageList.drawn();
    this.#scroller.restore();
    if (this.#scroller.isNearStart) state.loadOlder(this.#target);
    if (this.#scroller.isNearEnd) state.loadNewer(this.#target);
    // Someone who is blocked cannot load the messages, but can clear the badge.
    const isShown = loaded || error?.code === "forbidden";
    const isSeen = isShown && !moreAfter && this.#scroller.isAtEnd && !document.hidden;
    if (isSeen) state.markRead(this.#target);
  }

  /** @param {Timeline} timeline */
  #header({ entry, memberCount, typing, error }) {
    const app = this.#app;
    const peer = this.#target.to ?? entry?.peer;
    const presence = app.state.getSnapshot().presence.get(peer ?? "");
    const title = peer ?? (entry ? titleOf(entry) : error ? "Conversation" : "Loading…");
    const kind = entry?.kind ?? (peer ? "direct" : "group");
    const about = {
      direct: presenceText(presence),
      group: memberCount > 0 && pluralize(memberCount, "member"),
      channel: "channel",
    }[kind];
    return paneHeader(
      avatar(title, kind, presence),
      h(
        "div.heading",
        {},
        h("h1", {}, isolatedText(title)),
        typing.length > 0 ? h("p.typing", {}, typingText(typing)) : h("p", {}, about),
      ),
      entry?.role &&
        iconButton("info", "Details", {
          onclick: () => app.showDialog(() => details(app, this.#target)),
        }),
    );
  }

  /** @param {Timeline} timeline */
  #content(timeline) {
    const { entry, messages, changes, pending, loaded, error } = timeline;
    if (messages.length + changes.length + pending.length > 0)
      return this.#messageList.view(timeline);
    if (error) {
      const why =
        error.code === "not_found" ? "It does not exist, or you are not in it." : error.message;
      return emptyState("alert", "This conversation is not available", why);
    }
    if (!loaded) {
      const text = "Its history loads when you are back. You can write meanwhile.";
      return this.#app.client.status.state === "offline"
        ? emptyState("offline", "Not loaded yet", text)
        : h("p.hint", {}, "Loading…");
    }
    if (entry?.kind === "channel")
      return emptyState("channel", "No posts yet", "Posts show here, and in each follower's feed.");
    const peer = this.#target.to;
    const text = peer
      ? ["Say hello. If ", isolatedText(peer), " is offline, your message waits for them."]
      : "Say hello to the group.";
    return emptyState("chat", "No messages yet", text);
  }

  /** @param {Timeline} timeline */
  #footer({ entry, pending, error }) {
    const app = this.#app;
    if (error?.code === "not_found" && pending.length > 0)
      return h("footer.closed", {}, "This conversation is gone, or you are no longer in it.");
    if (error) return undefined;
    if (entry?.kind === "direct" && !entry.peer && !this.#target.to)
      return h("footer.closed", {}, "This user has been deleted. What you wrote stays here.");
    if (entry?.frozen) return h("footer.closed", {}, "This conversation is frozen.");
    if (entry?.kind !== "channel" || (entry.role ?? "member") !== "member")
      return this.#composer.view();
    if (entry.role) return h("footer.closed", {}, "Only admins post here. You can react.");
    const follow = () =>
      app.reportFailure(app.client.channel.follow({ conversation: entry.conversation }));
    return h(
      "footer.closed",
      {},
      h("button.primary", { onclick: follow, disabled: !app.isOnline }, "Follow this channel"),
    );
  }
}
