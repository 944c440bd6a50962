import { emptyState } from "./components.js";
import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";

/** @import { TidingsError } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * Signing out removes everything of the user's from this browser, so it asks if that loses text.
 * @param {App} app
 */
export async function askToSignOut(app) {
  const unsent = await app.client.countUnsent();
  const drafts = app.drafts.written.length;
  const lost = [
    unsent > 0 && pluralize(unsent, "unsent message"),
    drafts > 0 && pluralize(drafts, "draft"),
  ];
  if (!lost.some(Boolean)) return app.signOut();
  const text = `This deletes ${lost.filter(Boolean).join(" and ")} from this browser.`;
  return confirm(app, { title: "Sign out?", text, verb: "Sign out" }, () => app.signOut());
}

/**
 * What shows in place of the chats once the server has turned the user away for good.
 * @param {App} app
 * @param {TidingsError} error
 */
export function endedPage(app, { code, message }) {
  const isErased = code === "forbidden" && message.includes("erase");
  const [title, text] = isErased
    ? ["This account has been deleted", "Its messages are being removed."]
    : code === "forbidden"
      ? ["This account is banned", "It cannot read or write until the ban ends."]
      : code === "unauthorized"
        ? ["You have been signed out", "The server no longer accepts this sign-in."]
        : ["This tab was disconnected", "The server has ended its connection."];
  return h(
    "main.ended",
    {},
    h("h1.unseen", {}, "Tidings"),
    emptyState(
      "alert",
      title,
      text,
      !isErased && h("button.primary", { onclick: () => location.reload() }, "Try again"),
      h("button", { onclick: () => askToSignOut(app) }, "Sign out"),
    ),
  );
}
