import { isolatedText } from "./components.js";
import { h } from "./dom.js";
import { SYSTEM } from "./format.js";
import { nameAndId } from "./person.js";

/** @import { Invitation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The groups to which the user is invited, above the list of chats. @param {App} app */
export function invitations(app) {
  const all = app.state.getSnapshot().invitations;
  const items = all.map((one) => invitation(app, one));
  return all.length > 0 && h("ul.invitations", { "aria-label": "Invitations" }, items);
}

/**
 * @param {App} app
 * @param {Invitation} one
 */
function invitation(app, one) {
  const { conversation, by, title = "a group" } = one;
  /** @param {boolean} accepts */
  const answer = (accepts) => ({
    disabled: !app.isOnline,
    onclick: async () => {
      const answered = app.state.answerInvitation(one, accepts).then(() => true);
      if ((await app.reportFailure(answered)) && accepts) app.go({ conversation });
    },
  });
  return h(
    "li",
    { key: conversation },
    h(
      "p",
      {},
      by === undefined ? SYSTEM : nameAndId(app.profileOf(by)),
      " invited you to ",
      h("strong", {}, isolatedText(title)),
    ),
    h(
      "div.buttons",
      {},
      h("button", answer(false), "Decline"),
      app.may("conversation.join") && h("button.primary", answer(true), "Join"),
    ),
  );
}
