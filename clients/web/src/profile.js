// The dialog in which users edit their own profile.

import { field, form, optional } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { nameAndId, personAvatar } from "./person.js";

/** @import { App } from "./app.js" */
/** @import { Props } from "./dom.js" */

/** @typedef {Partial<Record<"name" | "status" | "avatar", string>>} Typed */

/** @param {App} app */
export function showProfile(app) {
  /** Only what was typed is sent, so that it cannot undo another device's change. @type {Typed} */
  const typed = {};
  app.showDialog(() => view(app, typed));
}

/**
 * @param {App} app
 * @param {Typed} typed
 */
function view(app, typed) {
  const profile = app.profileOf(app.user);
  /**
   * @param {string} label
   * @param {keyof Typed} name
   * @param {number} bytes
   * @param {Props} [props]
   */
  const text = (label, name, bytes, props) =>
    field(label, name, {
      ...props,
      value: typed[name] ?? profile[name] ?? "",
      oninput: (event) => {
        optional(bytes).oninput(event);
        typed[name] = event.target.value;
        // Only what is typed is checked, since the app's backend may set an address of another kind.
        if (name === "avatar" && !/^(https:\/\/.+)?$/i.test(event.target.value.trim()))
          event.target.setCustomValidity("The address must begin with https://.");
        app.redraw();
      },
    });
  const submitted = async () => {
    if (await app.reportFailure(app.client.profile.set(typed))) app.closeDialogs();
  };
  return dialogBody(
    app,
    "Your profile",
    h("div.identity", {}, personAvatar(profile), h("p.title", {}, nameAndId(profile))),
    whileOnline(
      app,
      form(
        "form.stack",
        submitted,
        text("Name", "name", 256, { autocapitalize: "words" }),
        text("Status", "status", 512, { autocapitalize: "sentences" }),
        text("Address of a picture", "avatar", 2048, { placeholder: "https://…" }),
        h("p.note", {}, "Those who share a chat with you see this."),
        h("button.primary", {}, "Save"),
      ),
    ),
  );
}
