import { emptyState, isolatedText, paneHeader } from "./components.js";
import { h } from "./dom.js";
import { pluralize } from "./format.js";
import { explain } from "./problems.js";
import { linkTo } from "./route.js";

/** @import { InvitePreview, TidingsError } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** Where an invite link leads. It joins nothing until the user says so. */
export class InvitePage {
  #app;
  #code;
  /** @type {InvitePreview | undefined} */
  #preview;
  /** @type {TidingsError | undefined} */
  #error;
  #hasAsked = false;

  /**
   * @param {App} app
   * @param {string} code
   */
  constructor(app, code) {
    this.#app = app;
    this.#code = code;
  }

  view() {
    return [
      paneHeader(h("div.heading", {}, h("h1", {}, "Invitation"))),
      h("div.page", { tabindex: 0 }, this.#content()),
    ];
  }

  async drawn() {
    if (this.#hasAsked || !this.#app.isOnline) return;
    this.#hasAsked = true;
    this.#preview = await this.#ask(this.#app.client.invite.get);
    this.#app.redraw();
  }

  #content() {
    const [app, error] = [this.#app, this.#error];
    if (error?.code === "not_found" || error?.code === "bad_request") {
      const text = "It may have expired, been used up or been revoked. Ask for a new one.";
      return emptyState("alert", "This link does not work", text);
    }
    if (error) {
      const onclick = () => {
        [this.#error, this.#preview, this.#hasAsked] = [undefined, undefined, false];
        app.redraw();
      };
      const again = h("button", { onclick }, "Try again");
      return emptyState("alert", "That did not work", explain(error), again);
    }
    if (!this.#preview)
      return h("p.hint", {}, app.isOnline ? "Loading…" : "This loads when you are back.");
    const { conversation, kind, title = "A group", members, joined } = this.#preview;
    const isChannel = kind === "channel";
    const size = pluralize(members, isChannel ? "follower" : "member");
    const mayAccept = app.may("invite.accept") && (!isChannel || app.may("channel.follow"));
    const accept = { disabled: !app.isOnline, onclick: () => this.#accept() };
    return emptyState(
      isChannel ? "channel" : "group",
      isolatedText(title),
      joined ? `You are in this ${kind} already.` : `You are invited to this ${kind} of ${size}.`,
      joined
        ? h("a.button.primary", { href: linkTo({ conversation }) }, "Open")
        : mayAccept && h("button.primary", accept, isChannel ? "Follow" : "Join"),
    );
  }

  async #accept() {
    const joined = await this.#ask(this.#app.client.invite.accept);
    // Back must not lead to a link that may be used up now.
    if (joined && this.#app.page === this) location.replace(linkTo(joined));
    this.#app.redraw();
  }

  /**
   * @template Answer
   * @param {(fields: { code: string }) => Promise<Answer>} request
   */
  async #ask(request) {
    try {
      return await request({ code: this.#code });
    } catch (error) {
      this.#error = /** @type {TidingsError} */ (error);
      return undefined;
    }
  }
}
