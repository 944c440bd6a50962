// One message in a conversation, with what can be done to it.

import { bubble } from "./bubble.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { avatar, iconButton, named } from "./parts.js";
import { reactionChips, reactionPicker } from "./reactions.js";

/** @import { Conversation, Message, Outgoing } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Mark } from "./bubble.js" */
/** @import { Log } from "./log.js" */

/**
 * All that a message's look depends on, so that it is drawn again only when one of these changes.
 * @typedef {object} Look
 * @property {Conversation["kind"] | undefined} kind
 * @property {Conversation["role"]} role Absent if the user cannot act here.
 * @property {boolean} isOnline
 * @property {boolean} opensRun
 * @property {Mark | false} mark
 * @property {Message | undefined} quoted
 * @property {boolean} isTabbable
 * @property {boolean} isPicking
 */

const DELETING = {
  title: "Delete this message?",
  text: "It is deleted for everybody.",
  verb: "Delete",
};

/**
 * @param {Log} log
 * @param {Message} message
 * @param {Look} look
 */
export function messageItem(log, message, look) {
  const { app } = log;
  const { seq, from, system } = message;
  const { opensRun, isTabbable } = look;
  const side = from === app.user ? "mine" : system ? "system" : "theirs";
  const isNamed = side === "theirs" && look.kind !== "direct";
  const mayAct = look.role !== undefined && !message.deleted;
  return h(
    `li.message.${side}`,
    {
      key: seq,
      id: `message-${seq}`,
      class: `${opensRun ? "opens-run" : ""} ${isNamed ? "with-avatar" : ""}`,
      tabindex: isTabbable ? 0 : -1,
      onfocus: () => log.select(seq),
      // Or the actions of a message that was clicked would stay beside those of the next.
      onpointerleave: ({ pointerType, target }) => {
        if (pointerType === "mouse" && target.matches(":focus:not(:focus-visible)")) target.blur();
      },
    },
    isNamed && opensRun
      ? [avatar(from ?? "?"), h("span.author", {}, named(from ?? "Someone"))]
      : h("span.unseen", {}, `${from ?? "The app"}: `),
    h("div.body", {}, bubble(message, look), mayAct && actions(log, message, look)),
    reactionChips(app, message, { mayReact: mayAct && look.isOnline, isTabbable }),
  );
}

/**
 * @param {Log} log
 * @param {Message} message
 * @param {Look} look
 */
function actions(log, message, { kind, role, isOnline, isPicking }) {
  const { app, composer } = log;
  const { conversation, seq } = message;
  if (isPicking) return reactionPicker(app, message, () => log.pickFor(undefined));
  const isMine = message.from === app.user;
  const isAdmin = role !== "member";
  const writes = kind !== "channel" || isAdmin;
  const disabled = !isOnline;
  const remove = () =>
    confirm(app, DELETING, () => app.attempt(app.client.message.delete({ conversation, seq })));
  return h(
    "div.actions",
    {},
    iconButton("smile", "React", { disabled, onclick: () => log.pickFor(seq) }),
    writes && iconButton("reply", "Reply", { onclick: () => composer.begin({ replyTo: message }) }),
    writes &&
      isMine &&
      iconButton("edit", "Edit", { disabled, onclick: () => composer.begin({ edit: message }) }),
    (isMine || isAdmin) && iconButton("trash", "Delete", { disabled, onclick: remove }),
  );
}

/**
 * @param {App} app
 * @param {Outgoing} send
 * @param {Pick<Look, "opensRun" | "quoted">} look
 */
export function pendingItem(app, send, { opensRun, quoted }) {
  const { state, client } = app;
  const { id, at, fields, sent, error } = send;
  const mark = error ? "failed" : sent ? "sent" : "waiting";
  const isStuck = mark === "waiting" && (!app.isOnline || client.status.throttled);
  const withdraw = async () => {
    if ((await app.attempt(client.withdraw(send))) === false)
      app.say("Too late: that message may have been sent already.");
  };
  return h(
    "li.message.mine.pending",
    { key: id, class: opensRun && "opens-run" },
    h("div.body", {}, bubble({ ...fields, at }, { mark, quoted })),
    isStuck && h("p.problem", {}, h("button.link", { onclick: withdraw }, "Do not send")),
    error &&
      h(
        "p.problem",
        {},
        `Not sent: ${error.message}`,
        h("button.link", { onclick: () => state.retry(send) }, "Try again"),
        h("button.link", { onclick: () => state.dismiss(send) }, "Discard"),
      ),
  );
}
