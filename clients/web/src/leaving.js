// Leaving a group, or unfollowing a channel, after a question.

import { confirm } from "./dialogs.js";

/** @import { Conversation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const WAYS_BACK = {
  invite: "An admin would have to add you again.",
  request: "You would have to ask to join again.",
  open: "You can join again, but you lose any role that you have in it.",
};
/** A channel can have any number of followers, so only these pages are searched for an admin. */
const PAGES_SEARCHED = 5;

/**
 * @param {App} app
 * @param {Conversation} entry
 */
export async function askToLeave(app, entry) {
  const { conversation, kind } = entry;
  const { client, user } = app;
  const opened = app.dialogs.at(-1);
  const prompt =
    kind === "group"
      ? leavePrompt(app, entry)
      : await app.reportFailure(unfollowPrompt(app, entry));
  if (!prompt || app.dialogs.at(-1) !== opened) return;
  confirm(app, prompt, async () => {
    const leaving =
      kind === "group"
        ? client.member.remove({ conversation, users: [user] })
        : client.channel.unfollow({ conversation });
    app.closeDialogs();
    if (await app.reportFailure(leaving)) location.hash = "";
  });
}

/**
 * Returns the prompt for leaving a group. Those who joined an open group never succeed its owner.
 * @param {App} app
 * @param {Conversation} entry
 */
function leavePrompt(app, { conversation, role, join = "invite" }) {
  const { members } = app.state.timeline({ conversation });
  const hasHeir = members.some((one) => one.role !== "member" && one.user !== app.user);
  const warning =
    role === "owner" && join === "open" && !hasHeir
      ? " The group may be left with no owner. To prevent that, make somebody an admin first."
      : "";
  return { title: "Leave this group?", text: WAYS_BACK[join] + warning, verb: "Leave" };
}

/**
 * Returns the prompt for unfollowing. It warns a channel's last owner if no admin can take over.
 * @param {App} app
 * @param {Conversation} entry
 */
async function unfollowPrompt(app, { conversation, role }) {
  /** @param {string} text */
  const withText = (text) => ({ title: "Unfollow this channel?", text, verb: "Unfollow" });
  const usual = withText("You lose any role that you have in it.");
  if (role === "member") return withText("Its posts leave your feed.");
  if (role !== "owner" || !app.may("member.list")) return usual;
  const loss =
    "nobody can post here until the app appoints an owner. Following again does not make you one.";
  let page_token;
  for (let pages = 0; pages < PAGES_SEARCHED; pages++) {
    const page = await app.client.member.list({ conversation, limit: 200, page_token });
    if (page.members.some((one) => one.role !== "member" && one.user !== app.user)) return usual;
    page_token = page.next_page_token;
    if (!page_token)
      return withText(`You are its last owner, and it has no admin. If you go, ${loss}`);
  }
  return withText(`If it has no other owner and no admin, ${loss}`);
}
