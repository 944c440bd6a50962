import { choice } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { notificationSettings } from "./notification-settings.js";

/** @import { SettingsSetFields } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * The dialog about what others see of the user, who may reach them, and their notifications.
 * @param {App} app
 */
export function settings(app) {
  const { presence, read_receipts, reachable_by } = app.state.getSnapshot().settings ?? {};
  /** @param {SettingsSetFields} fields */
  const set = (fields) => app.reportFailure(app.client.settings.set(fields));
  const everyone = { everyone: "Everyone", contacts: "My contacts" };
  return dialogBody(
    app,
    "Settings",
    whileOnline(
      app,
      app.may("presence.set") &&
        choice(
          "Show me as",
          { online: "Online", away: "Away" },
          app.isAway ? "away" : "online",
          (state) => {
            app.isAway = state === "away";
          },
        ),
      app.may("settings.set") && [
        choice(
          "Who sees when I am online",
          { ...everyone, nobody: "Nobody" },
          presence,
          (presence) => set({ presence }),
        ),
        choice(
          "Others see what I have read",
          { yes: "Yes", no: "No" },
          read_receipts === undefined ? undefined : read_receipts ? "yes" : "no",
          (answer) => set({ read_receipts: answer === "yes" }),
        ),
        choice(
          "Who can start a chat with me, or add me to a group",
          everyone,
          reachable_by,
          (reachable_by) => set({ reachable_by }),
        ),
        h("p.note", {}, "The chats that you already have go on."),
      ],
      notificationSettings(app),
    ),
  );
}
