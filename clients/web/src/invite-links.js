// The dialog in which admins make, copy and revoke a conversation's invite links.

import { choice, iconButton } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { dateAndTime, pluralize } from "./format.js";
import { linkToInvite } from "./route.js";

/** @import { Invite } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** A conversation has no more, so fetching the list anew never shortens it. */
const MAX_LINKS = 200;
const LIFETIMES = { hour: "1 hour", day: "1 day", week: "1 week", never: "Never" };
const LIFETIME_MS = { hour: 3_600_000, day: 86_400_000, week: 604_800_000, never: undefined };
const USES = { one: "1", ten: "10", hundred: "100", any: "No limit" };
const MAX_USES = { one: 1, ten: 10, hundred: 100, any: undefined };

/**
 * @param {App} app
 * @param {string} conversation
 */
export function showInviteLinks(app, conversation) {
  const dialog = new InviteLinks(app, conversation);
  app.showDialog(() => dialog.view());
}

class InviteLinks {
  #app;
  #conversation;
  /** @type {FetchedList<Invite>} */
  #links;
  /** @type {{ lifetime: keyof typeof LIFETIMES, uses: keyof typeof USES }} */
  #limits = { lifetime: "week", uses: "any" };
  #fetchedFor = "";

  /**
   * @param {App} app
   * @param {string} conversation
   */
  constructor(app, conversation) {
    this.#app = app;
    this.#conversation = conversation;
    this.#links = new FetchedList(
      app,
      async (page_token) => {
        if (!app.may("invite.list")) return [[]];
        const page = await app.client.invite.list({ conversation, page_token, limit: MAX_LINKS });
        return [page.invites, page.next_page_token];
      },
      ({ code }) => code,
    );
  }

  view() {
    const [app, links, { lifetime, uses }] = [this.#app, this.#links, this.#limits];
    /** @param {Partial<{ lifetime: typeof lifetime, uses: typeof uses }>} limits */
    const set = (limits) => {
      Object.assign(this.#limits, limits);
      app.redraw();
    };
    // No event tells that a link was used. In a channel or a crowd, only `online` shows a newcomer.
    const { memberCount, occupancy } = app.state.timeline({ conversation: this.#conversation });
    const counts = `${memberCount} ${occupancy?.online}`;
    if (counts !== this.#fetchedFor && app.may("invite.list")) links.reload();
    this.#fetchedFor = counts;
    links.load();
    const rows = links.items?.map((link) => this.#row(link)) ?? [];
    return dialogBody(
      app,
      "Invite links",
      h("p.note", {}, "Anybody who has a link can join, with no need to ask."),
      whileOnline(
        app,
        app.may("invite.create") && [
          choice("Expires after", LIFETIMES, lifetime, (lifetime) => set({ lifetime })),
          choice("Number of uses", USES, uses, (uses) => set({ uses })),
          h("button.primary", { onclick: () => this.#create() }, "Create link"),
        ],
        rows.length > 0 && h("ul.directory.compact", { "aria-label": "Working links" }, rows),
        links.footer(),
      ),
    );
  }

  async #create() {
    const [app, links, { lifetime, uses }] = [this.#app, this.#links, this.#limits];
    const lifetimeMs = LIFETIME_MS[lifetime];
    const link = await app.reportFailure(
      app.client.invite.create({
        conversation: this.#conversation,
        expires_at: lifetimeMs && Date.now() + lifetimeMs,
        max_uses: MAX_USES[uses],
      }),
    );
    if (link) links.items = [link, ...(links.items ?? [])];
    // A list that was on its way lacks the link, and a request that timed out may have made one.
    if (app.may("invite.list")) links.reload();
    app.redraw();
  }

  /** @param {Invite} link */
  #row(link) {
    const app = this.#app;
    const { code, url = linkToInvite(code), uses, max_uses, expires_at } = link;
    const address = new URL(url, location.href).href;
    const used = max_uses ? `${uses} of ${pluralize(max_uses, "use")}` : pluralize(uses, "use");
    const ends = expires_at ? `until ${dateAndTime(expires_at)}` : "never expires";
    const copy = async () => {
      try {
        await navigator.clipboard.writeText(address);
        app.showToast("The link is copied.");
      } catch {
        app.showToast("This browser does not allow copying. Select the link, and copy it.");
      }
    };
    const revoke = async () => {
      if (await app.reportFailure(app.client.invite.revoke({ code }))) this.#links.remove(link);
    };
    const input = { readonly: true, value: address, "aria-label": "Link" };
    return h(
      "li",
      { key: code },
      h(
        "div.field.address",
        {},
        h("input", { ...input, onfocus: ({ target }) => target.select() }),
        h("p.note", {}, `${used} · ${ends}`),
      ),
      iconButton("copy", "Copy link", { onclick: copy }),
      app.may("invite.revoke") && iconButton("trash", "Revoke link", { onclick: revoke }),
    );
  }
}
