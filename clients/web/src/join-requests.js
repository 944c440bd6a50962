// The requests to join a group, as its admins see them.

import { isolatedText } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { shortTime } from "./format.js";
import { nameAndId, personAvatar } from "./person.js";

/** @import { Event, JoinRequest, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * @param {App} app
 * @param {Timeline} timeline
 */
export function requestsNotice(app, { entry, joinRequests: { length } }) {
  if (!entry || length === 0 || !app.may("join_request.answer")) return undefined;
  const onclick = () => app.showDialog(() => dialog(app, entry.conversation));
  const who = length === 1 ? "1 person asks" : `${length.toLocaleString()} people ask`;
  return h(
    "div.notice.requests",
    {},
    h("p", {}, `${who} to join.`),
    h("button.link", { onclick }, "Review"),
  );
}

/**
 * Tells of a request or a refusal that the user would otherwise not notice.
 * @param {App} app
 * @param {Event} event
 */
export function announceRequest(app, event) {
  if (event.type !== "join_request") return;
  const { conversation, user, state } = event;
  const { route } = app;
  const isOpen = route.page === "chat" && route.target.conversation === conversation;
  const title = app.state.entry({ conversation })?.title ?? "a group";
  if (user === app.user && state === "declined")
    app.showToast("Your request to join was declined.");
  if (user !== app.user && state === "pending" && !isOpen)
    app.showToast(`Somebody asks to join \u2068${title}\u2069.`);
}

/**
 * @param {App} app
 * @param {string} conversation
 */
function dialog(app, conversation) {
  const { joinRequests } = app.state.timeline({ conversation });
  const rows = joinRequests.map((request) => row(app, conversation, request));
  return dialogBody(
    app,
    "Requests to join",
    whileOnline(
      app,
      rows.length > 0 ? h("ul.directory.compact", {}, rows) : h("p.hint", {}, "Nobody is waiting."),
    ),
  );
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {JoinRequest} request
 */
function row(app, conversation, { user, at }) {
  const profile = app.profileOf(user);
  /** @param {boolean} accept */
  const answer = (accept) => ({
    onclick: () =>
      app.reportFailure(app.client.join_request.answer({ conversation, user, accept })),
  });
  const whom = h("span.unseen", {}, " ", isolatedText(user));
  return h(
    "li.asking",
    { key: user },
    personAvatar(profile),
    h("div.heading", {}, h("strong", {}, nameAndId(profile)), h("p", {}, `Asked ${shortTime(at)}`)),
    h(
      "div.buttons",
      {},
      h("button", answer(false), "Decline", whom),
      h("button.primary", answer(true), "Accept", whom),
    ),
  );
}
