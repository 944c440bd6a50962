import { avatar, emptyState, iconButton, isolatedText, paneHeader } from "./components.js";
import { Composer } from "./composer.js";
import { showDetails } from "./details.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { kindOf, pluralize, presenceText, subjectOf, titleOf } from "./format.js";
import { icon } from "./icons.js";
import { requestsNotice } from "./join-requests.js";
import { outsiderFooter } from "./joining.js";
import { onlyAdminsWrite } from "./members.js";
import { MessageList } from "./message-list.js";
import { onlineCount } from "./occupants.js";
import { chatAvatar, typingText } from "./person.js";
import { explain } from "./problems.js";
import { linkTo } from "./route.js";
import { Viewport } from "./viewport.js";

/** @import { Target, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** One conversation: its header, its messages and the place to write. */
export class ChatPage {
  #app;
  #target;
  #viewport;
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
    // A reload, or coming back, then opens where the user has got to.
    if (seq) history.replaceState(history.state, "", linkTo(target));
    this.#viewport = new Viewport(app, target, seq ?? "unread");
    this.#draft = new Draft(app, target);
    this.#composer = new Composer(app, target, this.#draft, () => this.#viewport.goTo("latest"));
    this.#messageList = new MessageList(app, this.#composer, this.#viewport);
  }

  /** @param {KeyboardEvent & { target: Element }} event */
  onKeyDown(event) {
    this.#viewport.onKeyDown(event);
  }

  leave() {
    this.#viewport.close();
    this.#draft.close();
    this.#close();
  }

  view() {
    const timeline = this.#app.state.timeline(this.#target);
    this.#draft.followOtherTabs();
    const conversation = this.#draft.trackPeer(timeline);
    // The peer was erased. Address the chat by id, so that a new user of the name gets nothing that
    // was meant for the old one.
    if (conversation) location.replace(linkTo({ conversation }));
    this.#viewport.plan(timeline);
    return [
      this.#header(timeline),
      h(
        "div.thread",
        {},
        this.#viewport.hasUnreadAbove && this.#unreadBar(timeline),
        !this.#viewport.isFollowing &&
          timeline.messages.length > 0 &&
          iconButton("down", "Go to the latest message", {
            class: `to-end ${timeline.firstUnread ? "primary" : ""}`,
            onclick: () => this.#viewport.goTo("latest"),
          }),
        h("div.scroller", this.#viewport.props, this.#content(timeline)),
      ),
      this.#footer(timeline),
    ];
  }

  drawn() {
    const { state } = this.#app;
    this.#viewport.drawn();
    // Someone who is blocked has no message to see, and could never clear the badge otherwise.
    if (state.timeline(this.#target).error?.code === "forbidden" && !document.hidden)
      state.markRead(this.#target);
  }

  /** @param {Timeline} timeline */
  #header(timeline) {
    const app = this.#app;
    const { entry, typing, error } = timeline;
    const memberCount = entry?.role ? timeline.memberCount : (entry?.members ?? 0);
    const peer = this.#target.to ?? entry?.peer;
    const presence = app.state.getSnapshot().presence.get(peer ?? "");
    const chat = subjectOf(peer, entry);
    const isWaiting = !error && app.isOnline;
    const title = chat
      ? titleOf(chat, app.user, app.profiles)
      : isWaiting
        ? "Loading…"
        : "Conversation";
    const kind = chat ? kindOf(chat, app.user) : "group";
    const about = {
      direct: presenceText(presence),
      notices: "From the app, and your own notes",
      erased: "",
      group: memberCount > 0 && pluralize(memberCount, "member"),
      channel: "channel",
    }[kind];
    const hasDetails = entry?.role || (kind === "direct" && error?.code !== "bad_request");
    return paneHeader(
      chat ? chatAvatar(chat, app.user, app.profiles, presence) : avatar(title, kind),
      h(
        "div.heading",
        {},
        h("h1", {}, isolatedText(title)),
        typing.length > 0 ? h("p.typing", {}, typingText(typing, app.profiles)) : h("p", {}, about),
      ),
      onlineCount(app, timeline),
      hasDetails &&
        iconButton("info", "Details", { onclick: () => showDetails(app, this.#target) }),
    );
  }

  /**
   * Messages that the user has skipped stay unread, until they go back or say otherwise.
   * @param {Timeline} timeline
   */
  #unreadBar({ entry }) {
    const count = entry?.unread ? pluralize(entry.unread, "unread message") : "Unread messages";
    return h(
      "div.unread-bar",
      {},
      h("button", { onclick: () => this.#viewport.goTo("unread") }, icon("up"), count),
      h("button", { onclick: () => this.#app.state.markRead(this.#target) }, "Mark as read"),
    );
  }

  /** @param {Timeline} timeline */
  #content(timeline) {
    const { entry, messages, changes, pending, loaded, error } = timeline;
    if (messages.length + changes.length + pending.length > 0)
      return this.#messageList.view(timeline);
    if (error) {
      const why =
        error.code === "not_found" ? "It does not exist, or you are not in it." : explain(error);
      return emptyState("alert", "This conversation is not available", why);
    }
    if (!loaded) {
      const { state, error } = this.#app.client.status;
      const text = "Its history loads when you are back. You can write meanwhile.";
      return state === "offline" || error
        ? emptyState("offline", "Not loaded yet", text)
        : h("p.hint", {}, "Loading…");
    }
    if (entry?.kind === "group" && !entry.role && !entry.readable)
      return emptyState("group", "You are not in this group", "Only its members can read it.");
    if (entry?.read_seq)
      return emptyState("chat", "No messages", "Earlier ones are gone, or are hidden from you.");
    if (entry?.kind === "channel")
      return emptyState("channel", "No posts yet", "Posts show here, and in each follower's feed.");
    const peer = this.#target.to;
    if (peer === this.#app.user)
      return emptyState("notices", "No notices", "The app writes to you here. Only you see it.");
    const text =
      peer && !this.#app.state.getSnapshot().blocked.includes(peer)
        ? [
            "Say hello. If ",
            isolatedText(this.#app.nameOf(peer)),
            " is offline, your message waits for them.",
          ]
        : "New messages will show here.";
    return emptyState("chat", "No messages yet", text);
  }

  /** @param {Timeline} timeline */
  #footer(timeline) {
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
    if (onlyAdminsWrite(entry)) return closed("Only admins post here. You can react.");
    if (!app.may("message.send")) return closed("This app does not let you write here.");
    return [
      requestsNotice(app, timeline),
      this.#blockNotice(this.#target.to ?? entry?.peer),
      this.#composer.view(),
    ];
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
