// One message in a conversation, with what can be done to it.

import { bubble } from "./bubble.js";
import { avatar, iconButton, isolatedText } from "./components.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { authorOf } from "./format.js";
import { showMember } from "./members.js";
import { personAvatar } from "./person.js";
import { markUnread } from "./preferences.js";
import { explainUnsent } from "./problems.js";
import { reactionChips, reactionPicker } from "./reactions.js";

/** @import { Conversation, Message, Outgoing } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Mark } from "./bubble.js" */
/** @import { Composer } from "./composer.js" */
/** @import { Profiles } from "./format.js" */

/**
 * What a message uses of the list that shows it.
 * @typedef {object} ParentList
 * @property {App} app
 * @property {Composer} composer
 * @property {(seq: number) => void} select
 * @property {(seq: number) => void} jump
 * @property {(seq: number | undefined) => void} openPicker
 */

/**
 * All that a message's look depends on, so that it is drawn again only when one of these changes.
 * @typedef {object} DisplayState
 * @property {Conversation["kind"] | undefined} kind
 * @property {Conversation["role"]} role Absent if the user cannot act here.
 * @property {boolean} isFrozen
 * @property {boolean} isWritable False in a chat with an erased user, and where only admins write.
 * @property {Profiles} profiles
 * @property {boolean} isOnline
 * @property {boolean} startsRun
 * @property {Mark | false} mark
 * @property {Message | undefined} quoted
 * @property {boolean} isTabbable
 * @property {boolean} isPicking
 */

const DELETE_PROMPT = {
  title: "Delete this message?",
  text: "It is deleted for everybody.",
  verb: "Delete",
};

/**
 * @param {ParentList} list
 * @param {Message} message
 * @param {DisplayState} display
 */
export function messageItem(list, message, display) {
  const { app } = list;
  const { seq, from, system } = message;
  const { startsRun, isTabbable } = display;
  const side = from === app.user ? "mine" : system ? "system" : "theirs";
  const isNamed = side === "theirs" && display.kind !== "direct";
  const author = authorOf(message, display.profiles);
  const mayAct = display.role !== undefined && !message.deleted;
  const mayReact = mayAct && display.isOnline && !display.isFrozen && app.may("message.react");
  return h(
    `li.message.${side}`,
    {
      key: seq,
      id: `message-${seq}`,
      class: `${startsRun ? "opens-run" : ""} ${isNamed ? "with-avatar" : ""}`,
      tabindex: isTabbable ? 0 : -1,
      onfocus: () => list.select(seq),
      // Drop the focus, or a clicked message would still show its actions while another is hovered.
      onpointerleave: ({ pointerType, target }) => {
        if (pointerType === "mouse" && target.matches(":focus:not(:focus-visible)")) target.blur();
      },
    },
    isNamed &&
      startsRun &&
      (from === undefined ? avatar(author, "erased") : personAvatar(app.profileOf(from))),
    (isNamed || system) && startsRun
      ? authorLabel(app, message, isTabbable)
      : h("span.unseen", {}, `${author}: `),
    h(
      "div.body",
      {},
      bubble(message, { ...display, jump: list.jump }),
      mayAct && actions(list, message, display),
    ),
    reactionChips(app, message, { mayReact, isTabbable }),
  );
}

/**
 * @param {App} app
 * @param {Message} message
 * @param {boolean} isTabbable
 */
function authorLabel(app, message, isTabbable) {
  const { conversation, from } = message;
  const name = isolatedText(authorOf(message, app.profiles));
  if (from === undefined) return h("span.author", {}, name);
  const onclick = () => showMember(app, conversation, from);
  return h("button.author", { onclick, title: from, tabindex: isTabbable ? 0 : -1 }, name);
}

/**
 * @param {ParentList} list
 * @param {Message} message
 * @param {DisplayState} display
 */
function actions(list, message, { role, isFrozen, isWritable, isOnline, isPicking }) {
  const { app, composer } = list;
  const { conversation, seq } = message;
  if (isPicking) return reactionPicker(app, message, () => list.openPicker(undefined));
  const isMine = message.from === app.user;
  const isAdmin = role !== "member";
  const disabled = !isOnline;
  const remove = () =>
    confirm(app, DELETE_PROMPT, () =>
      app.reportFailure(app.client.message.delete({ conversation, seq })),
    );
  /** @param {"react" | "send" | "edit" | "delete"} verb */
  const may = (verb) => !isFrozen && app.may(`message.${verb}`);
  const buttons = [
    may("react") && iconButton("smile", "React", { disabled, onclick: () => list.openPicker(seq) }),
    isWritable &&
      may("send") &&
      iconButton("reply", "Reply", { onclick: () => composer.begin({ replyTo: message }) }),
    isWritable &&
      isMine &&
      may("edit") &&
      iconButton("edit", "Edit", { disabled, onclick: () => composer.begin({ edit: message }) }),
    !isMine &&
      app.may("conversation.mark_unread") &&
      iconButton("unread", "Mark unread from here", {
        disabled,
        onclick: () => markUnread(app, conversation, seq),
      }),
    (isMine || isAdmin) &&
      may("delete") &&
      iconButton("trash", "Delete", { disabled, onclick: remove }),
  ];
  return buttons.some(Boolean) && h("div.actions", {}, buttons);
}

/**
 * @param {ParentList} list
 * @param {Outgoing} send
 * @param {Pick<DisplayState, "startsRun" | "quoted"> & { after: number }} display
 */
export function pendingItem({ app, composer, jump }, send, { startsRun, quoted, after }) {
  const { state, client } = app;
  const { id, at, fields, sent, error } = send;
  const mark = error ? "failed" : sent ? "sent" : "waiting";
  const isStuck = mark === "waiting" && (!app.isOnline || client.status.throttled);
  const withdraw = async () => {
    const isWithdrawn = await app.reportFailure(client.withdraw(send));
    if (isWithdrawn) composer.takeBack(send);
    if (isWithdrawn === false) app.showToast("Too late: that message may have been sent already.");
  };
  return h(
    "li.message.mine.pending",
    { key: id, id: `send-${id}`, "data-after": after, class: startsRun && "opens-run" },
    h("div.body", {}, bubble({ ...fields, at }, { mark, quoted, jump, profiles: app.profiles })),
    isStuck && h("p.problem", {}, h("button.link", { onclick: withdraw }, "Do not send")),
    error &&
      h(
        "p.problem",
        {},
        `Not sent. ${explainUnsent(error)}`,
        h(
          "span",
          {},
          h("button.link", { onclick: () => state.retry(send) }, "Try again"),
          h("button.link", { onclick: () => state.dismiss(send) }, "Discard"),
        ),
      ),
  );
}
