// What can be done with a file: saving it, and forwarding it to another conversation.

import { fileNameLine, iconButton, isolatedText, searchField } from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { fileName } from "./file-format.js";
import { kindOf, matches, titleOf } from "./format.js";
import { chatAvatar, nameAndId } from "./person.js";
import { isTimedOut, onlyAdminsWrite } from "./roles.js";

/** @import { Attachment, Conversation, ForwardedFile, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const MAX_CHATS = 50;

/**
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 * @param {number} [tabindex]
 */
export function fileActions(app, message, file, tabindex) {
  const name = fileName(file);
  return [
    app.mayAddFiles("attachment.forward") &&
      iconButton("forward", "Forward", {
        tabindex,
        "aria-label": `Forward ${name}`,
        onclick: () => showForward(app, { forward: file, from: message }),
      }),
    app.may("attachment.get") &&
      iconButton("download", "Download", {
        tabindex,
        "aria-label": `Download ${name}`,
        disabled: !app.isOnline,
        onclick: () => app.reportFailure(download(app, message, file)),
      }),
  ];
}

/**
 * It is no plain link, because its URL would have expired by the time of the click.
 * @param {App} app
 * @param {Pick<Message, "conversation" | "seq">} message
 * @param {Attachment} file
 */
async function download(app, message, file) {
  const { url } = await app.client.fileUrls(message, file);
  const href = `${url}${url.includes("?") ? "&" : "?"}download`;
  Object.assign(document.createElement("a"), { href, download: fileName(file) }).click();
}

/**
 * @param {App} app
 * @param {ForwardedFile} file
 */
function showForward(app, file) {
  let query = "";
  /** @param {Conversation} entry */
  const title = (entry) => titleOf(entry, app.user, app.profiles);
  /** @param {Conversation} entry */
  const choice = (entry) => {
    const { conversation, peer } = entry;
    const onclick = () => {
      const chat = peer === undefined ? { conversation } : { to: peer };
      app.state.send({ ...chat, body: { text: "" }, files: [file] });
      app.closeDialogs();
      app.showToast(`Forwarding to \u2068${title(entry)}\u2069.`);
    };
    const name =
      peer && peer !== app.user ? nameAndId(app.profileOf(peer)) : isolatedText(title(entry));
    return h(
      "li",
      { key: conversation },
      h(
        "button.member",
        { onclick },
        chatAvatar(entry, app.user, app.profiles),
        h("span.title", {}, name),
      ),
    );
  };
  app.showDialog(() => {
    const chats = app.state
      .getSnapshot()
      .conversations.filter((entry) => isWritable(entry, app.user))
      .filter((entry) => matches(title(entry), query) || matches(entry.peer ?? "", query));
    return dialogBody(
      app,
      "Forward to",
      fileNameLine("p.evidence", file.forward),
      searchField("Find a chat", query, (typed) => {
        query = typed;
        app.redraw();
      }),
      chats.length > 0
        ? h("ul.members", {}, chats.slice(0, MAX_CHATS).map(choice))
        : h("p.hint", {}, "No such chat."),
    );
  });
}

/**
 * @param {Conversation} entry
 * @param {string} me
 */
function isWritable(entry, me) {
  return !(
    entry.frozen ||
    isTimedOut(entry) ||
    onlyAdminsWrite(entry) ||
    kindOf(entry, me) === "erased"
  );
}
