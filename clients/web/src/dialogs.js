// What all dialogs have in common.

import { focus, iconButton } from "./components.js";
import { h } from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/**
 * The focus starts on the title, unless a control takes it, so that a stray Enter does nothing.
 * @param {App} app
 * @param {Child} title
 * @param {...Child} children
 */
export function dialogBody(app, title, ...children) {
  return h(
    "div.sheet",
    {},
    h("h2", { id: "dialog-title", tabindex: -1 }, title),
    children,
    iconButton("close", "Close", { class: "corner", onclick: () => app.showDialog(undefined) }),
  );
}

/**
 * @param {App} app
 * @param {{ title: string, text: string, verb: string }} prompt
 * @param {() => unknown} confirmed
 */
export function confirm(app, { title, text, verb }, confirmed) {
  const act = () => {
    app.showDialog(undefined);
    confirmed();
  };
  const cancel = {
    onclick: () => app.showDialog(undefined),
    mounted: focus,
  };
  app.showDialog(() =>
    dialogBody(
      app,
      title,
      h("p", {}, text),
      h(
        "div.buttons",
        {},
        h("button", cancel, "Cancel"),
        h("button.danger", { onclick: act }, verb),
      ),
    ),
  );
}
