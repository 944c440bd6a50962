import { h } from "./dom.js";
import { pluralize } from "./format.js";
import { icon } from "./icons.js";
import { signOut } from "./login.js";
import { sidebar } from "./sidebar.js";

/** @import { App } from "./app.js" */
/** @import { IconName } from "./icons.js" */

/** @param {App} app */
export function layout(app) {
  const toast = app.toast && h("p.toast", {}, app.toast);
  return h(
    `div.shell.at-${app.route.page}`,
    {},
    h("div.banners", { role: "status" }, banner(app)),
    sidebar(app),
    h("main", { key: location.hash, tabindex: -1 }, app.page.view()),
    // A modal dialog covers all else, so it shows the toast itself.
    app.dialog
      ? h(
          "dialog",
          {
            key: app.dialogKey,
            "aria-labelledby": "dialog-title",
            // The body fills the dialog, so the target is the dialog only for a click on the
            // backdrop.
            onmousedown: ({ target }) =>
              void (target.matches("dialog") && app.showDialog(undefined)),
            mounted: (dialog) => dialog.showModal(),
            onclose: ({ target }) => target.isConnected && app.showDialog(undefined),
          },
          app.dialog(),
          h("div.toasts", { role: "alert" }, toast),
        )
      : h("div.toasts", { role: "alert" }, toast),
  );
}

/** @param {App} app */
function banner(app) {
  const { state, throttled, error } = app.state.getSnapshot().status;
  const count = app.client.outbox.length;
  const waiting =
    count > 0 ? `${pluralize(count, "message")} waiting.` : "What you write will be sent later.";
  /**
   * @param {IconName} name
   * @param {string} title
   * @param {string} text
   * @param {[string, () => unknown]} [action]
   */
  const strip = (name, title, text, action) =>
    h(
      `div.banner.${state}`,
      {},
      icon(name),
      h("p", {}, h("strong", {}, title), " ", text),
      action && h("button", { onclick: action[1] }, action[0]),
    );
  const connect = () => app.client.connect();
  if (state === "closed")
    return strip("alert", "Signed out.", error?.message ?? "", ["Sign in", signOut]);
  if (state === "offline")
    return strip("offline", "You are offline.", waiting, ["Go online", connect]);
  if (state === "connecting")
    return error && strip("offline", "Reconnecting…", waiting, ["Try now", connect]);
  return throttled && strip("clock", "You are sending too fast.", `${waiting} Nothing is lost.`);
}
