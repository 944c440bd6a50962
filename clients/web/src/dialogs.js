// What all dialogs have in common.

import { focus, iconButton } from "./components.js";
import { h } from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/**
 * The focus starts on the title, unless a control takes it, so that a stray Enter does nothing. The
 * title and Close stay in place, and the rest scrolls.
 * @param {App} app
 * @param {Child} title
 * @param {...Child} children
 */
export function dialogBody(app, title, ...children) {
  const depth = app.dialogs.length;
  /** @param {HTMLElement} body */
  const mounted = (body) => body.scrollTo(0, app.dialogScrolls[depth] ?? 0);
  return h(
    "div.sheet",
    { key: depth },
    h(
      "div.sheet-top",
      {},
      h("h2", { id: "dialog-title", tabindex: -1, mounted: focus }, title),
      iconButton(depth > 1 ? "back" : "close", depth > 1 ? "Back" : "Close", {
        onclick: () => app.goBack(),
      }),
    ),
    h("div.sheet-body", { tabindex: app.isOnline ? undefined : 0, mounted }, children),
  );
}

/**
 * Controls that make requests, and so are off while there is no connection.
 * @param {App} app
 * @param {...Child} children
 */
export function whileOnline(app, ...children) {
  return [
    !app.isOnline && h("p.notice", {}, "You can change this when you are back online."),
    h("fieldset.stack", { disabled: !app.isOnline }, children),
  ];
}

/**
 * @param {App} app
 * @param {{ title: Child, text: string, verb: string }} prompt
 * @param {() => unknown} confirmed
 */
export function confirm(app, { title, text, verb }, confirmed) {
  const act = () => {
    app.goBack();
    confirmed();
  };
  app.showDialog(() =>
    dialogBody(
      app,
      h("span", {}, title),
      h("p", {}, text),
      h(
        "div.buttons",
        {},
        h("button", { onclick: () => app.goBack(), mounted: focus }, "Cancel"),
        h("button.danger", { onclick: act }, verb),
      ),
    ),
  );
}
