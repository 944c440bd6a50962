// What all dialogs have in common.

import { h } from "./dom.js";
import { focus, iconButton } from "./parts.js";

/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

/**
 * The focus starts on the title, unless a control takes it, so that a stray Enter does nothing.
 * @param {App} app
 * @param {Child} title
 * @param {...Child} children
 */
export function sheet(app, title, ...children) {
  return h(
    "div.sheet",
    {},
    h("h2", { id: "dialog-title", tabindex: -1 }, title),
    children,
    iconButton("close", "Close", { class: "corner", onclick: () => app.show(undefined) }),
  );
}

/**
 * @param {App} app
 * @param {{ title: string, text: string, verb: string }} words
 * @param {() => unknown} confirmed
 */
export function confirm(app, { title, text, verb }, confirmed) {
  const act = () => {
    app.show(undefined);
    confirmed();
  };
  const cancel = {
    onclick: () => app.show(undefined),
    mounted: focus,
  };
  app.show(() =>
    sheet(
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
