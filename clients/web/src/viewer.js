// The dialog that shows a picture in full.

import { fileNameLine, focus, iconButton } from "./components.js";
import { h } from "./dom.js";
import { fileActions } from "./file-actions.js";
import { fileName, isPicture, sizeText } from "./file-format.js";
import { loadPicture } from "./pictures.js";

/** @import { Attachment, Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** @typedef {{ message: Message, file: Attachment }} Picture */

/**
 * @param {App} app
 * @param {() => readonly Message[]} messages Those whose pictures it steps through, as they are now.
 * @param {Attachment} first
 */
export function showViewer(app, messages, first) {
  let shown = first.attachment;
  const view = () => {
    const pictures = messages().flatMap((message) =>
      (message.attachments ?? []).filter(isPicture).map((file) => ({ message, file })),
    );
    const index = pictures.findIndex(({ file }) => file.attachment === shown);
    const picture = pictures[index];
    if (!picture) {
      queueMicrotask(() => {
        if (app.dialogs.at(-1) !== view) return;
        app.goBack();
        app.showToast("That picture is gone.");
      });
      return undefined;
    }
    /** @param {number} step */
    const move = (step) => {
      shown = pictures[index + step]?.file.attachment ?? shown;
      app.redraw();
    };
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && !event.altKey) move(step);
    };
    // A disabled button would drop the focus.
    /** @param {number} step */
    const stepProps = (step) => ({
      "aria-disabled": !pictures[index + step],
      onclick: () => move(step),
    });
    return h(
      "div.viewer",
      { key: "viewer", tabindex: -1, onkeydown, mounted: focus },
      top(app, picture, pictures.length > 1 && `${index + 1} of ${pictures.length} · `),
      stage(app, picture),
      pictures.length > 1 && [
        iconButton("back", "Previous picture", { class: "previous", ...stepProps(-1) }),
        iconButton("next", "Next picture", { class: "next", ...stepProps(1) }),
      ],
    );
  };
  app.showDialog(view);
}

/**
 * @param {App} app
 * @param {Picture} picture
 * @param {string | false} position
 */
function top(app, { message, file }, position) {
  return h(
    "div.viewer-top",
    {},
    h(
      "div.about",
      { "aria-live": "polite" },
      fileNameLine("h2", file, { id: "dialog-title" }),
      h("p.note", {}, position, sizeText(file.size), !app.isOnline && " · loads when you are back"),
    ),
    fileActions(app, message, file),
    iconButton("close", "Close", { onclick: () => app.goBack() }),
  );
}

/**
 * The thumbnail stands in while the original loads.
 * @param {App} app
 * @param {Picture} picture
 */
function stage(app, { message, file }) {
  const { width, height } = file;
  /** @param {"url" | "thumbnail_url"} which */
  const loading = (which) => (/** @type {HTMLImageElement} */ image) =>
    app.fileLoads.whenInView(image, async () => {
      await loadPicture(app, image, message, file, which);
      // Browsers ignore a WebP's orientation. Where that lays it on its side, the thumbnail stays.
      const isSideways = image.naturalWidth === height && width !== height;
      if (which === "url" && isSideways) image.removeAttribute("data-loaded");
    });
  return h(
    "div.stage",
    { key: file.attachment },
    h("img.stand-in", { alt: "", width, height, mounted: loading("thumbnail_url") }),
    h("img.original", { alt: fileName(file), width, height, mounted: loading("url") }),
  );
}
