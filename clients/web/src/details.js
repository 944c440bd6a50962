// The dialog about one conversation: its title, its members, preferences and leaving.

import {
  avatar,
  field,
  fieldValue,
  form,
  iconButton,
  isolatedText,
  TITLE_RULES,
} from "./components.js";
import { confirm, dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { pluralize, presenceText, titleOf } from "./format.js";
import { namesIn } from "./new-chat.js";
import { conversationPreferences } from "./preferences.js";

/** @import { Conversation, Member, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const LEAVE_PROMPT = {
  title: "Leave this group?",
  text: "An admin would have to add you again.",
  verb: "Leave",
};
/**
 * A channel can have any number of followers, so only this many pages are searched for another
 * admin.
 */
const PAGES_SEARCHED = 5;
const CROWD = 1000;

/**
 * @param {App} app
 * @param {Target} target
 */
export function details(app, target) {
  const { entry, members, memberCount, moreMembers } = app.state.timeline(target);
  if (!entry?.role) return dialogBody(app, "You are no longer in this conversation");
  const { conversation, kind, muted } = entry;
  const { client } = app;
  const manages = entry.role !== "member" && !entry.managed;
  const add = form(
    "form.inline",
    async (fields, element) => {
      const users = namesIn(fieldValue(fields, "names"));
      if (await app.reportFailure(client.member.add({ conversation, users }))) element.reset();
      app.state.reloadMembers({ conversation });
    },
    field("Add people", "names", { required: true, placeholder: "Names" }),
    h("button", {}, "Add"),
  );
  const rename = form(
    "form.inline",
    (fields) =>
      app.reportFailure(
        client.conversation.update({ conversation, title: fieldValue(fields, "title") }),
      ),
    field("Title", "title", {
      ...TITLE_RULES,
      mounted: (input) => Object.assign(input, { value: entry.title ?? "" }),
    }),
    h("button", {}, "Rename"),
  );
  const presence = app.state.getSnapshot().presence.get(entry.peer ?? "");
  const mute = () => app.reportFailure(client.conversation.mute({ conversation, muted: !muted }));
  return dialogBody(
    app,
    [avatar(titleOf(entry), kind, presence), isolatedText(titleOf(entry))],
    presence && h("p.note", {}, isolatedText(titleOf(entry)), ": ", presenceText(presence)),
    h(
      "fieldset.stack",
      { disabled: !app.isOnline },
      kind === "group" &&
        h(
          "ul.members",
          { "aria-label": "Members" },
          members.map((one) => member(app, entry, one)),
          moreMembers &&
            h(
              "li",
              {},
              h(
                "button.link",
                { onclick: () => app.state.loadMembers(target) },
                `Show more of ${pluralize(memberCount, "member")}`,
              ),
            ),
        ),
      manages && kind === "group" && add,
      manages && rename,
      conversationPreferences(app, entry, memberCount > CROWD),
      h(
        "div.buttons",
        {},
        h("button", { onclick: mute }, muted ? "Unmute" : "Mute"),
        kind !== "direct" &&
          !entry.managed &&
          h(
            "button.danger",
            { onclick: () => leave(app, entry) },
            kind === "group" ? "Leave" : "Unfollow",
          ),
      ),
    ),
  );
}

/**
 * @param {App} app
 * @param {Conversation} entry
 * @param {Member} one
 */
function member(app, { conversation, role: mine, managed }, { user, role }) {
  const mayRemove =
    !managed && user !== app.user && (mine === "owner" || (mine === "admin" && role === "member"));
  const prompt = {
    title: `Remove ${user}?`,
    text: "They get no more of this group.",
    verb: "Remove",
  };
  const remove = () =>
    confirm(app, prompt, async () => {
      await app.reportFailure(app.client.member.remove({ conversation, users: [user] }));
      app.state.reloadMembers({ conversation });
    });
  return h(
    "li",
    { key: user },
    avatar(user),
    h("span.title", {}, isolatedText(user), user === app.user && " (you)"),
    role !== "member" && h("span.tag", {}, role),
    mayRemove && iconButton("close", `Remove ${user}`, { onclick: remove }),
  );
}

/**
 * @param {App} app
 * @param {Conversation} entry
 */
async function leave(app, entry) {
  const { conversation, kind } = entry;
  const opened = app.dialog;
  const prompt =
    kind === "group" ? LEAVE_PROMPT : await app.reportFailure(unfollowPrompt(app, entry));
  if (!prompt || app.dialog !== opened) return;
  confirm(app, prompt, async () => {
    if (await app.reportFailure(app.client.member.remove({ conversation, users: [app.user] })))
      location.hash = "";
  });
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
  if (role !== "owner") return usual;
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
