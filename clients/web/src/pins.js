// The dialog with a conversation's pinned messages.

import { iconButton } from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { cardList, messageCard } from "./message-cards.js";
import { mayPin } from "./roles.js";
import { linkTo } from "./route.js";

/** @import { Message, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * @param {App} app
 * @param {Target} target
 */
export function showPins(app, target) {
  /** @param {Message} message */
  const card = (message) => {
    const { conversation, seq, thread_seq } = message;
    const onclick = () =>
      app.reportFailure(app.client.message.pin({ conversation, seq, on: false }));
    return messageCard(
      app,
      message,
      { href: `${linkTo({ ...target, thread_seq })}&at=${seq}` },
      mayPin(app.state.entry(target)) &&
        app.may("message.pin") &&
        iconButton("close", "Unpin message", { onclick, disabled: !app.isOnline }),
    );
  };
  const empty = h("p.hint", {}, "Nothing is pinned.");
  app.holdForPage(app.state.openPins(target));
  app.showDialog(() =>
    dialogBody(app, "Pinned messages", cardList(app, app.state.pins(target), { card, empty })),
  );
}
