// Who is online in a group or a channel.

import { isolatedText } from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { showMember } from "./members.js";
import { personAvatar } from "./person.js";

/** @import { Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/**
 * The count, which leads to the names if the user may know them.
 * @param {App} app
 * @param {Timeline} timeline
 */
export function onlineCount(app, { entry, occupancy }) {
  if (!entry || !occupancy?.online) return undefined;
  const count = h("span", {}, occupancy.online.toLocaleString(), h("span.unit", {}, " online"));
  const label = [h("span.dot"), count];
  if (!occupancy.users || !app.may("occupancy.list")) return h("span.occupancy", {}, label);
  return h("button.occupancy", { onclick: () => showOccupants(app, entry.conversation) }, label);
}

/**
 * The watch names only the first 100, so the list is fetched, and again when the watch tells of a
 * change. A longer list stays as it is, or the user would lose their place in it.
 * @param {App} app
 * @param {string} conversation
 */
function showOccupants(app, conversation) {
  const current = () => app.state.timeline({ conversation }).occupancy;
  /** @type {FetchedList<string>} */
  const list = new FetchedList(
    app,
    async (page_token) => {
      const page = await app.client.occupancy.list({ conversation, page_token, limit: 100 });
      const { users = [] } = page;
      app.holdForPage(app.state.watchProfiles(users, conversation));
      return [users, page.next_page_token];
    },
    (user) => user,
  );
  let fetchedFor = current();
  app.showDialog(() => {
    const occupancy = current();
    const isLong = occupancy?.online !== occupancy?.users?.length;
    if (occupancy !== fetchedFor && !isLong) list.reload();
    fetchedFor = occupancy;
    list.load();
    const rows = list.items?.map((user) => {
      const profile = app.profileOf(user);
      const name = h(
        "span.title",
        {},
        isolatedText(app.nameOf(user)),
        user === app.user && " (you)",
      );
      const onclick = () => showMember(app, conversation, user);
      return h("li", { key: user }, h("button.member", { onclick }, personAvatar(profile), name));
    });
    const refresh = h("button.link", { onclick: () => list.reload() }, "Refresh");
    const note = isLong && h("p.note", {}, "A list this long does not update itself. ", refresh);
    return dialogBody(app, "Online now", note, h("ul.members", {}, rows), list.footer());
  });
}
