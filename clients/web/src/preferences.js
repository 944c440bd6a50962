// What a user chooses for themselves about one conversation.

import { choice } from "./components.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Conversation, Requests } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { IconName } from "./icons.js" */

const CLEAR_PROMPT = {
  title: "Clear this chat?",
  text: "Its messages so far are hidden from you for good. Others keep them.",
  verb: "Clear",
};

/**
 * Closes the chat, since what stays on screen would be read again.
 * @param {App} app
 * @param {string} conversation
 * @param {number} [seq]
 */
export async function markUnread(app, conversation, seq) {
  const marking = app.state.markUnread({ conversation }, seq).then(() => true);
  if (await app.reportFailure(marking)) location.hash = "";
}

/**
 * @param {App} app
 * @param {Conversation} entry
 * @param {boolean} isCrowded A channel or a crowded group notifies only of mentions, by default.
 */
export function conversationPreferences(app, entry, isCrowded) {
  const { conversation, muted, archived, pinned, notify = isCrowded ? "mentions" : "all" } = entry;
  const requests = app.client.conversation;
  /** @param {Pick<Conversation, "archived" | "pinned" | "notify">} fields */
  const set = (fields) => app.reportFailure(requests.preferences({ conversation, ...fields }));
  const mute = () => app.reportFailure(requests.mute({ conversation, muted: !muted }));
  const clear = () =>
    confirm(app, CLEAR_PROMPT, async () => {
      if (await app.reportFailure(requests.clear({ conversation }))) location.hash = "";
    });
  const { messages } = app.state.timeline({ conversation });
  const hasTheirs = [...messages, entry.last].some(
    (message) => message && message.from !== app.user && !message.deleted,
  );
  /**
   * @param {keyof Requests} request
   * @param {IconName} name
   * @param {string} label
   * @param {(() => unknown) | undefined} onclick
   */
  const tile = (request, name, label, onclick) =>
    app.may(request) && h("button", { onclick, disabled: !onclick }, icon(name), label);
  return [
    h(
      "div.tiles",
      {},
      tile("conversation.mute", "muted", muted ? "Unmute" : "Mute", mute),
      tile("conversation.preferences", "pin", pinned ? "Unpin" : "Pin", () =>
        set({ pinned: !pinned }),
      ),
      tile("conversation.preferences", "archive", archived ? "Unarchive" : "Archive", () =>
        set({ archived: !archived }),
      ),
      tile(
        "conversation.mark_unread",
        "unread",
        "Mark unread",
        hasTheirs ? () => markUnread(app, conversation) : undefined,
      ),
      tile("conversation.clear", "trash", "Clear chat", clear),
    ),
    app.may("conversation.preferences") &&
      app.may("conversation.mute") &&
      choice(
        "Notify me of",
        { all: "All messages", mentions: "Mentions", none: "Nothing" },
        notify,
        (notify) => set({ notify }),
      ),
  ];
}
