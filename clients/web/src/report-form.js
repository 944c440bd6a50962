// The dialog in which a user reports a message.

import { field, fieldValue, focus, form, optional } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { textOf } from "./format.js";

/** @import { Conversation, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const REASON_RULES = { ...optional(1024), placeholder: "Optional" };

/**
 * @param {App} app
 * @param {Message} message
 * @param {Conversation["kind"] | undefined} kind
 */
export function showReportForm(app, message, kind) {
  const { conversation, seq } = message;
  /** @param {FormData} fields */
  const submitted = async (fields) => {
    const reason = fieldValue(fields, "reason") || undefined;
    if (!(await app.reportFailure(app.client.message.report({ conversation, seq, reason }))))
      return;
    app.closeDialogs();
    app.showToast("Your report was sent.");
  };
  const who = kind === "direct" ? "Those who run this app" : `This ${kind}'s admins`;
  app.showDialog(() =>
    dialogBody(
      app,
      "Report this message",
      h("p.text.evidence", { dir: "auto" }, textOf(message)),
      h(
        "p.note",
        {},
        `${who} get a copy of it, with your name. Its author is not told who reported it.`,
      ),
      whileOnline(
        app,
        form(
          "form.stack",
          submitted,
          field("Reason", "reason", { ...REASON_RULES, mounted: focus }),
          h("button.primary", {}, "Send report"),
        ),
      ),
    ),
  );
}
