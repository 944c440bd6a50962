import { emptyState, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { kindsToStart, showNewChat } from "./new-chat.js";
import { personAvatar } from "./person.js";
import { linkTo } from "./route.js";
import { idOf } from "./tenants.js";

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
        ["Hello, ", isolatedText(app.nameOf(app.user))],
        "Pick up a conversation, or start a new one.",
        suggestedUsers.map((to) =>
          h(
            "a.button.person",
            { href: linkTo({ to }) },
            personAvatar(app.profileOf(to)),
            isolatedText(app.nameOf(to)),
          ),
        ),
        kindsToStart(app).length > 0 &&
          h("button", { onclick: () => showNewChat(app) }, "New chat"),
      );
    }
    const other = idOf(app.user === idOf("bob", app.user) ? "alice" : "bob", app.user);
    return emptyState(
      "chat",
      ["Hello, ", isolatedText(app.nameOf(app.user))],
      `It takes two. Open a second tab as ${other}, or write to ${other} now: the message will wait.`,
      h(
        "a.button.primary",
        {
          href: `?${new URLSearchParams({ as: other })}${linkTo({ to: app.user })}`,
          target: "_blank",
        },
        `Open a tab as ${other}`,
      ),
      h("a.button", { href: linkTo({ to: other }) }, `Write to ${other}`),
    );
  }
}
