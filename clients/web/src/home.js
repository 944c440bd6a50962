import { avatar, emptyState, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { kindsToStart, showNewChat } from "./new-chat.js";
import { linkTo } from "./route.js";

/** @import { App } from "./app.js" */

/** What shows while no conversation is open. */
export class HomePage {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  view() {
    const app = this.#app;
    const suggestedUsers = app.suggestedUsers.slice(0, 4);
    if (suggestedUsers.length > 0) {
      return emptyState(
        "chat",
        ["Hello, ", isolatedText(app.user)],
        "Pick up a conversation, or start a new one.",
        suggestedUsers.map((to) =>
          h("a.button.person", { href: linkTo({ to }) }, avatar(to), isolatedText(to)),
        ),
        kindsToStart(app).length > 0 &&
          h("button", { onclick: () => showNewChat(app) }, "New chat"),
      );
    }
    const other = app.user === "bob" ? "alice" : "bob";
    return emptyState(
      "chat",
      ["Hello, ", isolatedText(app.user)],
      `It takes two. Open a second tab as ${other}, or write to ${other} now: the message will wait.`,
      h(
        "a.button.primary",
        { href: `?as=${other}${linkTo({ to: app.user })}`, target: "_blank" },
        `Open a tab as ${other}`,
      ),
      h("a.button", { href: linkTo({ to: other }) }, `Write to ${other}`),
    );
  }
}
