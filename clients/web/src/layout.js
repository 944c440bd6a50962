import { h } from "./dom.js";
import { pluralize } from "./format.js";
import { icon } from "./icons.js";
import { sidebar } from "./sidebar.js";
import { endedPage } from "./sign-out.js";

/** @import { App } from "./app.js" */
/** @import { IconName } from "./icons.js" */

/** @param {App} app */
export function layout(app) {
  const { state, error } = app.state.getSnapshot().status;
  const toasts = h("div.toasts", { role: "alert" }, app.toast && h("p.toast", {}, app.toast));
  const dialog = app.dialogs.at(-1);
  return [
    state === "closed"
      ? error && endedPage(app, error)
      : h(
          `div.shell.at-${app.route.page}`,
          {},
          h("div.banners", { role: "status" }, banner(app)),
          sidebar(app),
          h(
            "main",
            { key: app.pageKey, tabindex: -1, onkeydown: (event) => app.page.onKeyDown?.(event) },
            app.page.view(),
          ),
        ),
    // A modal dialog covers all else, so it shows the toast itself.
    dialog
      ? h(
          "dialog",
          {
            key: app.dialogKey,
            "aria-labelledby": "dialog-title",
            // The sheet fills the dialog, so the target is the dialog only on the backdrop. The
            // second half of a double click on what opened it lands there too. A stray click must not
            // cost a half-filled form.
            onmousedown: ({ target, detail }) =>
              void (
                target.matches("dialog:not([data-edited])") &&
                detail < 2 &&
                app.closeDialogs()
              ),
            oninput: ({ currentTarget }) => currentTarget.toggleAttribute("data-edited", true),
            onclose: ({ target }) => target.isConnected && app.closeDialogs(),
            mounted: (element) => element.showModal(),
          },
          dialog(),
          toasts,
        )
      : toasts,
  ];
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
   * @param {string} [action]
   */
  const strip = (name, title, text, action) =>
    h(
      "div.banner",
      {},
      icon(name),
      h("p", {}, h("strong", {}, title), " ", text),
      action && h("button", { onclick: () => app.client.connect() }, action),
    );
  if (state === "offline") return strip("offline", "You are offline.", waiting, "Go online");
  if (state === "connecting") return error && strip("offline", "Reconnecting…", waiting, "Try now");
  // The limit may be on speed, on new people reached in a day, or on bytes stored.
  return (
    throttled && strip("clock", "You have reached a sending limit.", `${waiting} Nothing is lost.`)
  );
}
