import { MAX_PAGE, unlessRefused } from "./paging.js";
import { byCodePoints } from "./revisions.js";

/** @import { Event, Invitation, Settings } from "../protocol.js" */
/** @import { Request } from "./paging.js" */

/**
 * @typedef {object} AccountData
 * @property {Settings | undefined} settings
 * @property {readonly Invitation[]} invitations The first 200.
 * @property {readonly string[]} contacts Sorted.
 * @property {readonly string[]} blocked The users whom this user has blocked, sorted.
 */

/** @type {AccountData} */
export const NO_ACCOUNT = { settings: undefined, invitations: [], contacts: [], blocked: [] };

/** What the user has apart from conversations: settings, invitations, contacts and blocks. */
export class Account {
  data = NO_ACCOUNT;
  /** Invitations can end with no event, so they are loaded more often than the rest. */
  wantsInvitations = true;
  wantsRest = true;

  reload() {
    this.wantsInvitations = this.wantsRest = true;
  }

  /** @param {Event} event */
  apply(event) {
    const { data } = this;
    if (event.type === "settings") this.data = { ...data, settings: event.settings };
    if (event.type === "contact" || event.type === "block") {
      const list = event.type === "contact" ? "contacts" : "blocked";
      const users = data[list].filter((user) => user !== event.user);
      this.data = { ...data, [list]: event.on ? [...users, event.user].sort(byCodePoints) : users };
    }
    if (!("conversation" in event)) return;
    const isInvited = data.invitations.some((one) => one.conversation === event.conversation);
    if (isInvited || event.type === "conversation.invited") this.wantsInvitations = true;
  }

  /** @param {Request} request */
  async load(request) {
    await Promise.all([
      this.wantsInvitations && this.#loadInvitations(request),
      this.wantsRest && this.#loadRest(request),
    ]);
  }

  /** @param {Request} request */
  async #loadInvitations(request) {
    // Cleared first, because an invitation may be declined while the answer is on its way.
    this.wantsInvitations = false;
    try {
      const page = await unlessRefused(request("invitation.list", { limit: MAX_PAGE }));
      this.data = { ...this.data, invitations: page?.invitations ?? [] };
    } catch (error) {
      this.wantsInvitations = true;
      throw error;
    }
  }

  /** @param {Request} request */
  async #loadRest(request) {
    const [current, contacts, blocks] = await Promise.all([
      unlessRefused(request("settings.get", {})),
      allPages((fields) => request("contact.list", fields)),
      allPages((fields) => request("block.list", fields)),
    ]);
    this.wantsRest = false;
    this.data = {
      ...this.data,
      settings: current?.settings,
      contacts: contacts
        .flatMap((page) => page.contacts.map(({ user }) => user))
        .sort(byCodePoints),
      blocked: blocks.flatMap(({ users }) => users).sort(byCodePoints),
    };
  }
}

/**
 * @template {{ next_page_token?: string }} Page
 * @param {(fields: { limit: number, page_token?: string }) => Promise<Page>} list
 */
async function allPages(list) {
  /** @type {Page[]} */
  const pages = [];
  do {
    const page_token = pages.at(-1)?.next_page_token;
    const page = await unlessRefused(list({ limit: MAX_PAGE, page_token }));
    if (!page) break;
    pages.push(page);
  } while (pages.at(-1)?.next_page_token);
  return pages;
}
