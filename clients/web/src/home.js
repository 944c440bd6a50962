import { newChat } from "./creating.js";
import { h } from "./dom.js";
import { avatar, emptyState, named } from "./parts.js";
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
    const people = app.people.slice(0, 4);
    if (people.length > 0) {
      return emptyState(
        "chat",
        ["Hello, ", named(app.user)],
        "Pick up a conversation, or start a new one.",
        people.map((to) => h("a.button.person", { href: linkTo({ to }) }, avatar(to), named(to))),
        h("button", { onclick: () => app.show(() => newChat(app)) }, "New chat"),
      );
    }
    const other = app.user === "bob" ? "alice" : "bob";
    return emptyState(
      "chat",
      ["Hello, ", named(app.user)],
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
