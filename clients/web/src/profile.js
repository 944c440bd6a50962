// The dialog in which users edit their own profile.

import { field, form, optional } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { filePicker, openPicker } from "./file-input.js";
import { nameAndId, personAvatar, UPLOADED_AVATAR } from "./person.js";
import { explainFile } from "./problems.js";

/** @import { App } from "./app.js" */
/** @import { Props } from "./dom.js" */

/** @typedef {Partial<Record<"name" | "status" | "avatar", string>>} Typed */
/** @typedef {{ percent?: number, stop?: AbortController }} Upload */

/** @param {App} app */
export function showProfile(app) {
  /** Only what was typed is sent, so that it cannot undo another device's change. @type {Typed} */
  const typed = {};
  /** @type {Upload} */
  const upload = {};
  app.showDialog(() => view(app, typed, upload));
}

/**
 * @param {App} app
 * @param {Typed} typed
 * @param {Upload} upload
 */
function view(app, typed, upload) {
  const profile = app.profileOf(app.user);
  const isUploaded = UPLOADED_AVATAR.test(profile.avatar ?? "");
  /**
   * @param {string} label
   * @param {keyof Typed} name
   * @param {number} bytes
   * @param {Props} [props]
   */
  const text = (label, name, bytes, props) =>
    field(label, name, {
      ...props,
      value: typed[name] ?? (name === "avatar" && isUploaded ? "" : profile[name]) ?? "",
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
      pictureControls(app, typed, upload),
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

/**
 * These take effect at once, without "Save".
 * @param {App} app
 * @param {Typed} typed
 * @param {Upload} upload
 */
function pictureControls(app, typed, upload) {
  /** @param {File[]} files */
  const chosen = async ([file]) => {
    if (!file) return;
    const stop = new AbortController();
    /** @type {(uploaded: number, size: number) => void} */
    const onProgress = (uploaded, size) => {
      upload.percent = Math.floor((100 * uploaded) / Math.max(1, size));
      app.redraw();
    };
    upload.stop = stop;
    onProgress(0, file.size);
    try {
      await app.client.setAvatar(file, { signal: stop.signal, onProgress });
      delete typed.avatar;
    } catch (error) {
      if (!stop.signal.aborted) app.showToast(explainFile(error, file));
    }
    upload.stop = undefined;
    app.redraw();
  };
  const remove = () => app.reportFailure(app.client.profile.set({ avatar: "" }));
  const { stop, percent } = upload;
  const accept = "image/jpeg,image/png,image/gif,image/webp";
  const onclick = stop ? () => stop.abort() : openPicker;
  const controls = [
    app.mayAddFiles("attachment.create") && [
      h("button", { onclick }, stop ? `Cancel (${percent}%)` : "Upload a picture"),
      filePicker({ accept }, chosen),
    ],
    app.profileOf(app.user).avatar && h("button", { onclick: remove }, "Remove picture"),
  ];
  return controls.some(Boolean) && h("div.buttons.even", {}, controls);
}
