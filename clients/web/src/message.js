// One message in a conversation.

import { mentionsUser } from "../../js/src/index.js";
import { attachmentsOf, pendingFiles, uploadProgress, withPlainFile } from "./attachments.js";
import { bubble } from "./bubble.js";
import { avatar, badge, isolatedText, mentionBadge } from "./components.js";
import { h } from "./dom.js";
import { authorOf, pluralize } from "./format.js";
import { showMember } from "./members.js";
import { actions, stopButton } from "./message-actions.js";
import { personAvatar } from "./person.js";
import { explainHeld, explainUnsent } from "./problems.js";
import { reactionChips } from "./reactions.js";
import { linkTo } from "./route.js";

/** @import { Message, Outgoing } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { DisplayState, ParentList } from "./message-actions.js" */

export const NO_ROOT = "You cannot read the start of this thread.";
const MAX_REPLIERS = 3;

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
  const mayAct = display.role !== undefined && !message.deleted && !display.isTimedOut;
  const mayReact = mayAct && display.isOnline && !display.isFrozen && app.may("message.react");
  const looks = [
    startsRun && "opens-run",
    isNamed && "with-avatar",
    mentionsUser(message, app.user) && "mentions-me",
  ];
  return h(
    `li.message.${side}`,
    {
      key: seq,
      id: `message-${seq}`,
      class: looks.filter(Boolean).join(" "),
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
      bubble(message, { ...display, jump: list.jump, files: filesIn(list, message, isTabbable) }),
      !message.deleted && actions(list, message, display),
    ),
    reactionChips(app, message, { mayReact, isTabbable }),
    stopButton(app, message, display),
    threadLink(list, message, display),
  );
}

/**
 * @param {ParentList} list
 * @param {Message} message
 * @param {boolean} isTabbable
 */
function filesIn({ app, target }, message, isTabbable) {
  const neighbours = () => {
    const { root, messages } = app.state.timeline(target);
    return root ? [root, ...messages] : messages;
  };
  return attachmentsOf(app, message, neighbours, isTabbable);
}

/**
 * @param {ParentList} list
 * @param {Message} root
 * @param {DisplayState} display
 */
function threadLink({ app, target }, { seq, thread }, display) {
  const { unreadReplies, unreadMentions, isTabbable } = display;
  if (!thread?.count) return undefined;
  const names = thread.users.map((user) => `\u2068${app.nameOf(user)}\u2069`).join(", ");
  return h(
    "a.replies",
    { href: linkTo({ ...target, thread_seq: seq }), title: names, tabindex: isTabbable ? 0 : -1 },
    thread.users.slice(0, MAX_REPLIERS).map((user) => personAvatar(app.profileOf(user))),
    pluralize(thread.count, "reply", "replies"),
    mentionBadge(unreadMentions),
    badge(unreadReplies, "unread"),
  );
}

/**
 * The message at the top of its thread. Its actions are in the conversation.
 * @param {ParentList} list
 * @param {Message} message
 */
export function rootItem(list, message) {
  const [{ app }, { seq, reply_to_seq, ...root }] = [list, message];
  return h(
    "div.message.root",
    {},
    h("span.author", {}, isolatedText(authorOf(root, app.profiles))),
    h(
      "div.body",
      {},
      bubble(root, { mark: false, profiles: app.profiles, files: filesIn(list, message, true) }),
    ),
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
 * How long the before-send hook, or a file's quota, still makes a send wait. Slow mode has a countdown of its own.
 * @param {Outgoing} send
 */
export function hookWaitMs({ held }) {
  return held && held.reason.field !== "conversation" ? Math.max(0, held.until - Date.now()) : 0;
}

/**
 * @param {ParentList} list
 * @param {Outgoing} send
 * @param {Pick<DisplayState, "startsRun" | "quoted"> & { after: number }} display
 */
export function pendingItem({ app, composer, jump, target }, send, { startsRun, quoted, after }) {
  const { state, client } = app;
  const { id, at, fields, files, sent, error, held } = send;
  const waitMs = hookWaitMs(send);
  const mark = error ? "failed" : sent ? "sent" : "waiting";
  const isHeld = !app.isOnline || client.status.throttled || app.slowMode.waitMs(target) > 0;
  const isStuck = mark === "waiting" && (isHeld || waitMs > 0 || files !== undefined);
  const what = fields.thread_seq === target.thread_seq ? "Not sent." : "Not sent to its thread.";
  const withdraw = async () => {
    const isWithdrawn = await app.reportFailure(client.withdraw(send));
    if (isWithdrawn) composer.takeBack(send);
    if (isWithdrawn === false) app.showToast("Too late: that message may have been sent already.");
  };
  // The user can then take out the file that was refused, or choose a lost one again.
  const isEditable =
    fields.thread_seq === target.thread_seq &&
    files?.every(({ data, forward }) => data || (!forward && error?.code === "unreadable"));
  const edit = () => state.dismiss(send) && composer.takeBack(send);
  const plainFiles = withPlainFile(send, client.welcome?.limits);
  return h(
    "li.message.mine.pending",
    {
      key: id,
      id: `send-${target.thread_seq ?? 0}-${id}`,
      "data-after": after,
      class: startsRun && "opens-run",
    },
    h(
      "div.body",
      {},
      bubble(
        { ...fields, attachments: files, at },
        { mark, quoted, jump, profiles: app.profiles, files: pendingFiles(send) },
      ),
    ),
    isStuck &&
      h(
        "p.problem",
        {},
        held && waitMs > 0 && explainHeld(held.reason, waitMs),
        files && uploadProgress(files),
        h("button.link", { onclick: withdraw }, files ? "Cancel" : "Do not send"),
      ),
    error &&
      h(
        "p.problem",
        {},
        `${what} ${explainUnsent(error, files)}`,
        h(
          "span",
          {},
          plainFiles
            ? h(
                "button.link",
                { onclick: () => state.retry({ ...send, files: plainFiles }) },
                "Send as a file",
              )
            : h("button.link", { onclick: () => state.retry(send) }, "Try again"),
          isEditable && h("button.link", { onclick: edit }, "Edit"),
          h("button.link", { onclick: () => state.dismiss(send) }, "Discard"),
        ),
      ),
  );
}
