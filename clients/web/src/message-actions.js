// What can be done to a message.

import { iconButton } from "./components.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { markUnread } from "./preferences.js";
import { reactionPicker } from "./reactions.js";
import { showReportForm } from "./report-form.js";

/** @import { Conversation, Message, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Jump, Mark } from "./bubble.js" */
/** @import { Composer } from "./composer.js" */
/** @import { Profiles } from "./format.js" */

/**
 * What a message uses of the list that shows it.
 * @typedef {object} ParentList
 * @property {App} app
 * @property {Target} target
 * @property {Composer} composer
 * @property {(seq: number) => void} select
 * @property {Jump} jump
 * @property {(seq: number | undefined) => void} openPicker
 */

/**
 * All that a message's look depends on, so that it is drawn again only when one of these changes.
 * @typedef {object} DisplayState
 * @property {Conversation["kind"] | undefined} kind
 * @property {Conversation["role"]} role Absent if the user cannot act here.
 * @property {boolean} isFrozen
 * @property {boolean} isTimedOut
 * @property {boolean} mayPin
 * @property {boolean} mayModerate
 * @property {boolean} isWritable False in a chat with an erased user, and where only admins write.
 * @property {Profiles} profiles
 * @property {boolean} isOnline
 * @property {boolean} startsRun
 * @property {Mark | false} mark
 * @property {Message | undefined} quoted
 * @property {boolean} isTabbable
 * @property {boolean} isPicking
 * @property {number} unreadReplies
 * @property {number} unreadMentions How many of those replies mention the user.
 */

const DELETE_PROMPT = {
  title: "Delete this message?",
  text: "It is deleted for everybody.",
  verb: "Delete",
};

/**
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq">} message
 */
export function askToDelete(app, { conversation, seq }) {
  confirm(app, DELETE_PROMPT, () =>
    app.reportFailure(app.client.message.delete({ conversation, seq })),
  );
}

/**
 * @param {ParentList} list
 * @param {Message} message
 * @param {DisplayState} display
 */
export function actions(list, message, display) {
  const { app } = list;
  if (display.isPicking) return reactionPicker(app, message, () => list.openPicker(undefined));
  const { conversation, seq, from, pinned } = message;
  const { role, kind, isFrozen, mayPin, mayModerate } = display;
  const [isMine, disabled] = [from === app.user, !display.isOnline];
  const pin = () => app.reportFailure(app.client.message.pin({ conversation, seq, on: !pinned }));
  const buttons = [
    ...(role && !isFrozen && !display.isTimedOut ? writingActions(list, message, display) : []),
    role &&
      !isMine &&
      !message.thread_seq &&
      app.may("conversation.mark_unread") &&
      iconButton("unread", "Mark unread from here", {
        disabled,
        onclick: () => markUnread(app, conversation, seq),
      }),
    mayPin &&
      app.may("message.pin") &&
      iconButton("pin", pinned ? "Unpin message" : "Pin message", { disabled, onclick: pin }),
    !isMine &&
      !message.system &&
      app.may("message.report") &&
      iconButton("flag", "Report", { disabled, onclick: () => showReportForm(app, message, kind) }),
    role &&
      (isMine || mayModerate) &&
      !isFrozen &&
      app.may("message.delete") &&
      iconButton("trash", "Delete", { disabled, onclick: () => askToDelete(app, message) }),
  ];
  return buttons.some(Boolean) && h("div.actions", {}, buttons);
}

/**
 * @param {ParentList} list
 * @param {Message} message
 * @param {DisplayState} display
 */
function writingActions(list, message, { isWritable, isOnline }) {
  const { app, composer, target } = list;
  const { seq, from, thread_seq, streaming } = message;
  const [maySend, disabled] = [isWritable && app.may("message.send"), !isOnline];
  return [
    app.may("message.react") &&
      iconButton("smile", "React", { disabled, onclick: () => list.openPicker(seq) }),
    maySend &&
      iconButton("reply", "Reply", { onclick: () => composer.begin({ replyTo: message }) }),
    maySend &&
      !thread_seq &&
      iconButton("thread", "Open thread", {
        onclick: () => app.go({ ...target, thread_seq: seq }),
      }),
    isWritable &&
      from === app.user &&
      !streaming &&
      app.may("message.edit") &&
      iconButton("edit", "Edit", { disabled, onclick: () => composer.begin({ edit: message }) }),
  ];
}

/**
 * It stands below the message, and not among the actions, because it is needed in a hurry.
 * @param {App} app
 * @param {Message} message
 * @param {DisplayState} display
 */
export function stopButton(app, { conversation, seq, streaming }, display) {
  const { role, kind, isOnline, isTabbable } = display;
  const mayStop = kind === "channel" ? display.mayModerate : role !== undefined;
  const isBarred = display.isFrozen || display.isTimedOut;
  if (!streaming || !mayStop || isBarred || !app.may("message.stop")) return undefined;
  // The message may end by itself meanwhile, which is as good.
  const stop = () =>
    app.client.message.stop({ conversation, seq }).catch((error) => {
      if (error.code !== "conflict") throw error;
    });
  const onclick = () => app.reportFailure(stop());
  const props = { onclick, disabled: !isOnline, tabindex: isTabbable ? 0 : -1 };
  return h("button.chip.stop", props, icon("stop"), "Stop");
}
