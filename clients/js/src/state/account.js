import { MAX_PAGE, unlessRefused } from "./paging.js";

/** @import { Event, Invitation, Settings } from "../protocol.js" */
/** @import { Request } from "./paging.js" */

/** What the user has apart from conversations: settings and invitations. */
export class Account {
  isStale = true;
  /** @type {Settings | undefined} */
  settings;
  /** @type {readonly Invitation[]} */
  invitations = [];

  /** @param {Event} event */
  apply(event) {
    if (event.type === "settings") this.settings = event.settings;
    if (!("conversation" in event)) return;
    const isInvited = this.invitations.some((one) => one.conversation === event.conversation);
    if (isInvited || event.type === "conversation.invited") this.isStale = true;
  }

  /** @param {Request} request */
  async load(request) {
    // Cleared first, because an invitation may be declined while the answer is on its way.
    this.isStale = false;
    try {
      const [current, page] = await Promise.all([
        unlessRefused(request("settings.get", {})),
        unlessRefused(request("invitation.list", { limit: MAX_PAGE })),
      ]);
      this.settings = current?.settings;
      this.invitations = page?.invitations ?? [];
    } catch (error) {
      this.isStale = true;
      throw error;
    }
  }
}
