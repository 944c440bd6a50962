// Timeouts and bans: how an admin gives and lifts them, and what their user is told.

import { serverNow } from "./clock.js";
import { choice, isolatedText } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { FetchedList } from "./fetched-list.js";
import { dateAndTime } from "./format.js";
import { nameAndId, personAvatar } from "./person.js";
import { mayManage, mayModerate } from "./roles.js";

/** @import { Conversation, Event, Restriction, RestrictionKind } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const HOUR_MS = 3_600_000;
const SPANS = { hour: "1 hour", day: "1 day", week: "1 week", open: "No end" };
const SPAN_MS = { hour: HOUR_MS, day: 24 * HOUR_MS, week: 7 * 24 * HOUR_MS, open: undefined };
const KINDS = {
  timeout: { verb: "Time out", state: "timed out", effect: "They can read, but not write." },
  ban: { verb: "Ban", state: "banned", effect: "They are removed, and cannot come back." },
};

/** @param {number | undefined} until */
const untilText = (until) => (until === undefined ? "" : ` until ${dateAndTime(until)}`);

/**
 * @param {App} app
 * @param {Event} event
 */
export function announceRestriction(app, event) {
  if (event.type !== "member.restricted" || event.restriction !== "ban") return;
  const { title } = app.state.entry({ conversation: event.conversation }) ?? {};
  const where = title ? `\u2068${title}\u2069` : "a conversation";
  app.showToast(`You are banned from ${where}${untilText(event.until)}.`);
}

/**
 * What a user who is timed out has in place of the composer.
 * @param {App} app
 * @param {Conversation} entry
 */
export function timeoutNotice(app, { restricted_until: until }) {
  if (until !== undefined) app.redrawIn(until - serverNow());
  return `You are timed out${untilText(until)}. You can read, but not write.`;
}

/**
 * What a banned user has in place of the composer. No event tells them when the ban ends.
 * @param {App} app
 * @param {Conversation} entry
 */
export function bannedFooter(app, { conversation }) {
  const onclick = async () => {
    const now = await app.client.conversation.get({ conversation }).catch(() => undefined);
    if (now?.restriction === "ban") app.showToast("You are still banned.");
    else app.state.reload({ conversation });
  };
  return h(
    "footer.closed.outside",
    {},
    h("p", {}, "You are banned from this conversation."),
    h("button", { onclick, disabled: !app.isOnline }, "Check again"),
  );
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {string | undefined} user
 */
export function restrictButtons(app, conversation, user) {
  const { entry, members } = app.state.timeline({ conversation });
  const { role = "member" } = members.find((member) => member.user === user) ?? {};
  if (!entry || !mayModerate(entry) || !user || user === app.user) return undefined;
  if (role !== "member" && entry.role !== "owner") return undefined;
  /** @param {RestrictionKind} kind */
  const button = (kind) =>
    app.may(`member.${kind}`) &&
    h("button.danger", { onclick: () => ask(app, conversation, user, kind) }, KINDS[kind].verb);
  const buttons = [button("timeout"), mayManage(entry) && button("ban")];
  return buttons.some(Boolean) && h("div.buttons.even", {}, buttons);
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {string} user
 * @param {RestrictionKind} kind
 */
function ask(app, conversation, user, kind) {
  const { verb, state, effect } = KINDS[kind];
  /** @type {keyof typeof SPANS} */
  let span = kind === "ban" ? "open" : "hour";
  const restrict = async () => {
    const ms = SPAN_MS[span];
    const until = ms && serverNow() + ms;
    app.goBack();
    if (await app.reportFailure(app.client.member[kind]({ conversation, users: [user], until })))
      app.showToast(`\u2068${app.nameOf(user)}\u2069 is ${state}${untilText(until)}.`);
    app.state.reloadMembers({ conversation });
  };
  app.showDialog(() =>
    dialogBody(
      app,
      h("span", {}, `${verb} `, nameAndId(app.profileOf(user)), "?"),
      h("p", {}, effect),
      choice("For how long", SPANS, span, (chosen) => {
        span = chosen;
        app.redraw();
      }),
      h(
        "div.buttons",
        {},
        h("button", { onclick: () => app.goBack() }, "Cancel"),
        h("button.danger", { onclick: restrict }, verb),
      ),
    ),
  );
}

/**
 * @param {App} app
 * @param {string} conversation
 */
export function showRestrictions(app, conversation) {
  const list = new FetchedList(
    app,
    async (page_token) => {
      const page = await app.client.restriction.list({ conversation, page_token });
      const users = page.restrictions.map(({ user }) => user);
      app.holdForPage(app.state.watchProfiles(users, conversation));
      return [page.restrictions, page.next_page_token];
    },
    (/** @type {Restriction} */ { user }) => user,
  );
  /** @param {Restriction} item */
  const row = (item) => {
    const { user, restriction, until } = item;
    const profile = app.profileOf(user);
    const onclick = async () => {
      if (await app.reportFailure(app.client.member.unban({ conversation, users: [user] })))
        list.remove(item);
    };
    return h(
      "li",
      { key: user },
      personAvatar(profile),
      h(
        "div.heading",
        {},
        h("strong", {}, nameAndId(profile)),
        h("p.facts", {}, KINDS[restriction].state + untilText(until)),
      ),
      app.may("member.unban") &&
        h("button", { onclick }, "Lift", h("span.unseen", {}, " for ", isolatedText(user))),
    );
  };
  app.showDialog(() => {
    list.load();
    const rows = list.items?.map(row) ?? [];
    return dialogBody(
      app,
      "Timeouts and bans",
      whileOnline(
        app,
        rows.length > 0 && h("ul.directory.compact", {}, rows),
        list.items?.length === 0 && h("p.hint", {}, "Nobody is timed out or banned."),
        list.footer(),
      ),
    );
  });
}
