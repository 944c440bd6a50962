import { avatar, emptyState, iconButton, isolatedText, paneHeader } from "./components.js";
import { showDetails } from "./details.js";
import { h } from "./dom.js";
import { kindOf, pluralize, presenceText, subjectOf, titleOf } from "./format.js";
import { markWords } from "./found-words.js";
import { requestsNotice } from "./join-requests.js";
import { onlineCount } from "./occupants.js";
import { Pane } from "./pane.js";
import { chatAvatar, typingText } from "./person.js";
import { showPins } from "./pins.js";
import { explain } from "./problems.js";
import { ReportQueue } from "./reports.js";
import { linkTo } from "./route.js";
import { backToResults, searchLink } from "./search-links.js";
import { ThreadPanel } from "./thread-panel.js";

/** @import { Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Route } from "./route.js" */

const SEARCH = "Search this chat";

/** One conversation under its header, and beside it the thread that is open. */
export class ChatPage {
  #app;
  #target;
  #pane;
  #reports;
  #search;
  /** @type {ThreadPanel | undefined} */
  #thread;
  /** The message that gets the focus back from its thread. @type {number | undefined} */
  #closedRoot;

  /**
   * @param {App} app
   * @param {Route & { page: "chat" }} route
   */
  constructor(app, route) {
    this.#app = app;
    this.#target = route.target;
    this.#pane = new Pane(app, route.target, route.thread_seq ?? route.seq);
    this.#reports = new ReportQueue(app, route.target);
    this.#search = app.searches.thatLedTo(route);
    app.holdForPage(app.state.openUnreadThreads(route.target));
    this.#showThread(route);
  }

  /**
   * A thread opens and closes without moving the conversation.
   * @param {Route} route
   */
  follow(route) {
    if (route.page !== "chat" || linkTo(route.target) !== linkTo(this.#target)) return false;
    if (!route.thread_seq && !this.#thread) return false;
    if (route.seq && !route.thread_seq) this.#pane.viewport.goTo(route.seq);
    else if (!route.thread_seq) this.#closedRoot = this.#thread?.rootSeq;
    this.#showThread(route);
    return true;
  }

  /** @param {KeyboardEvent & { target: Element }} event */
  onKeyDown(event) {
    const thread = event.target.closest(".thread-panel") && this.#thread;
    (thread?.pane ?? this.#pane).viewport.onKeyDown(event);
  }

  leave() {
    markWords();
    this.#thread?.pane.close();
    this.#pane.close();
  }

  view() {
    const timeline = this.#app.state.timeline(this.#target);
    const notices = [requestsNotice(this.#app, timeline), this.#reports.notice()];
    const panes = h(
      "div.split",
      {},
      h(
        "div.pane",
        this.#pane.props,
        this.#header(timeline),
        this.#pane.view(timeline, () => this.#empty(timeline), notices),
      ),
      this.#thread?.view(),
    );
    return [this.#search && backToResults(this.#search), panes];
  }

  drawn() {
    const { state } = this.#app;
    if (this.#closedRoot)
      document.getElementById(`message-${this.#closedRoot}`)?.focus({ preventScroll: true });
    this.#closedRoot = undefined;
    markWords(this.#search?.opened);
    this.#pane.viewport.drawn();
    this.#thread?.pane.viewport.drawn();
    // Someone who is blocked has no message to see, and could never clear the badge otherwise.
    if (state.timeline(this.#target).error?.code === "forbidden" && !document.hidden)
      state.markRead(this.#target);
  }

  /** @param {Route & { page: "chat" }} route */
  #showThread({ target, thread_seq, seq }) {
    this.#thread?.pane.close();
    this.#thread = thread_seq ? new ThreadPanel(this.#app, target, thread_seq, seq) : undefined;
    // A reload, or coming back, then opens where the user has got to.
    if (seq) history.replaceState(history.state, "", linkTo({ ...target, thread_seq }));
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
      timeline.messages.length > 0 &&
        searchLink(app, "a.round", this.#target, { title: SEARCH, "aria-label": SEARCH }),
      timeline.messages.length > 0 &&
        app.may("pin.list") &&
        iconButton("pin", "Pinned messages", { onclick: () => showPins(app, this.#target) }),
      hasDetails &&
        iconButton("info", "Details", {
          onclick: () => showDetails(app, this.#target, this.#reports),
        }),
    );
  }

  /** @param {Timeline} timeline */
  #empty({ entry, loaded, error }) {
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
}
