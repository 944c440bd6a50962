// What users choose for themselves: about one conversation, and about who may reach them.

import { choice } from "./components.js";
import { confirm, dialogBody } from "./dialogs.js";
import { h } from "./dom.js";

/** @import { Conversation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const CLEAR_PROMPT = {
  title: "Clear this chat?",
  text: "Its messages so far are hidden from you for good. Others keep them.",
  verb: "Clear",
};

/**
 * @param {App} app
 * @param {Conversation} entry
 * @param {boolean} isCrowded A crowded group notifies only those who ask for it.
 */
export function conversationPreferences(app, entry, isCrowded) {
  const { conversation, archived, pinned, notify = isCrowded ? "mentions" : "all" } = entry;
  const { client, state } = app;
  /** @param {Pick<Conversation, "archived" | "pinned" | "notify">} fields */
  const set = (fields) =>
    app.reportFailure(client.conversation.preferences({ conversation, ...fields }));
  /** @param {Promise<unknown>} request */
  const thenClose = async (request) => {
    if (await app.reportFailure(request.then(() => true))) location.hash = "";
  };
  const clear = () =>
    confirm(app, CLEAR_PROMPT, () => thenClose(client.conversation.clear({ conversation })));
  const markUnread = () => thenClose(state.markUnread(entry));
  return [
    choice(
      "Notify me of",
      { all: "All messages", mentions: "Mentions", none: "Nothing" },
      notify,
      (notify) => set({ notify }),
    ),
    h(
      "div.buttons.even",
      {},
      h("button", { onclick: () => set({ pinned: !pinned }) }, pinned ? "Unpin" : "Pin"),
      h(
        "button",
        { onclick: () => set({ archived: !archived }) },
        archived ? "Unarchive" : "Archive",
      ),
      h("button", { onclick: markUnread, disabled: !entry.last }, "Mark unread"),
      h("button", { onclick: clear }, "Clear chat"),
    ),
  ];
}

/** @param {App} app */
export function settings(app) {
  return dialogBody(
    app,
    "Settings",
    h(
      "fieldset.stack",
      { disabled: !app.isOnline },
      choice(
        "Who can start a chat with me, or add me to a group",
        { everyone: "Everyone", contacts: "My contacts" },
        app.state.getSnapshot().settings?.reachable_by,
        (reachable_by) => app.reportFailure(app.client.settings.set({ reachable_by })),
      ),
      h("p.note", {}, "The chats that you already have go on."),
    ),
  );
}
