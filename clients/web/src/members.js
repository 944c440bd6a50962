// A group's members or a channel's followers, and the dialog about one of them.

import { choice, isolatedText, searchField } from "./components.js";
import { confirm, dialogBody, whileOnline } from "./dialogs.js";
import { h, memoizer } from "./dom.js";
import { matches, pluralize, shownName } from "./format.js";
import { icon } from "./icons.js";
import { nameAndId, personAvatar, personFacts } from "./person.js";
import { relationButtons } from "./relations.js";
import { restrictButtons } from "./restrictions.js";
import { mayManage } from "./roles.js";
import { idOf } from "./tenants.js";
import { UserSearch } from "./user-search.js";

/** @import { Conversation, PublicProfile, Role, Timeline } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

const FEW_MEMBERS = 12;
const memoized = memoizer();

/** A group's members, or for its admins a channel's followers. */
export class MemberList {
  #app;
  #query = "";
  /** @type {UserSearch | undefined} */
  #search;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  /**
   * @param {Conversation} entry
   * @param {Timeline} timeline
   */
  view({ conversation, kind, role }, { members, memberCount, moreMembers }) {
    const app = this.#app;
    if (members.length === 0 || (kind === "channel" && role === "member")) return undefined;
    const count = pluralize(memberCount, kind === "channel" ? "follower" : "member");
    const typed = this.#query.trim();
    const found = members.filter(
      ({ user }) => matches(user, typed) || matches(app.nameOf(user), typed),
    );
    this.#search ??= new UserSearch(app, conversation);
    const unloaded = (moreMembers && typed ? this.#search.find(typed) : []).filter(
      ({ user }) => !found.some((one) => one.user === user),
    );
    const id = idOf(typed, app.user);
    /** @param {string} query */
    const search = (query) => {
      this.#query = query;
      app.redraw();
    };
    /**
     * @param {() => void} onclick
     * @param {Child} label
     */
    const link = (onclick, label) => h("li", {}, h("button.link", { onclick }, label));
    const mayBeUnloaded =
      moreMembers && typed && ![...found, ...unloaded].some(({ user }) => user === id);
    return h(
      "div.field",
      {},
      h("span", {}, count),
      memberCount > FEW_MEMBERS && searchField("Find by name", this.#query, search),
      h(
        "ul.members",
        { "aria-label": count },
        found.map((member) =>
          memoized(member, [app.profiles.get(member.user)], () =>
            row(app, conversation, app.profileOf(member.user), member.role),
          ),
        ),
        unloaded.map((profile) => row(app, conversation, profile)),
        mayBeUnloaded &&
          link(
            () => showMember(app, conversation, id),
            h("span", {}, "Open ", isolatedText(id), " by this exact id"),
          ),
        moreMembers && link(() => app.state.loadMembers({ conversation }), "Show more"),
      ),
    );
  }
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {string} user
 */
export function showMember(app, conversation, user) {
  const unloaded = {};
  app.holdForPage(app.state.watchProfiles([user], conversation));
  app.showDialog(() => memberDialog(app, conversation, user, unloaded));
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {PublicProfile} profile
 * @param {Role} [role] Unknown for somebody whose page is not loaded.
 */
function row(app, conversation, profile, role) {
  const { user } = profile;
  const onclick = () => showMember(app, conversation, user);
  return h(
    "li",
    { key: user },
    h(
      "button.member",
      { onclick },
      personAvatar(profile),
      h("span.title", {}, isolatedText(shownName(profile)), user === app.user && " (you)"),
      role && role !== "member" && h("span.tag", {}, role),
      icon("next"),
    ),
  );
}

/**
 * @param {App} app
 * @param {string} conversation
 * @param {string} user
 * @param {{ role?: Role, isOutside?: boolean }} unloaded What is known of somebody whose page of a
 *   crowd is not loaded.
 */
function memberDialog(app, conversation, user, unloaded) {
  const { entry, members, moreMembers } = app.state.timeline({ conversation });
  /** @type {{ role?: Role } | undefined} */
  const member =
    members.find((one) => one.user === user) ??
    (moreMembers && !unloaded.isOutside ? unloaded : undefined);
  const profile = app.profileOf(user);
  const isMe = user === app.user;
  const manages = entry && member && mayManage(entry);
  const isOwner = entry?.role === "owner";
  const mayRemove = manages && !isMe && (isOwner || (member.role ?? "member") === "member");
  /** @param {Promise<unknown>} request */
  const change = async (request) => {
    await app.reportFailure(request);
    app.state.reloadMembers({ conversation });
    app.redraw();
  };
  const fields = { conversation, users: [user] };
  /** @param {Role} role */
  const setRole = (role) => {
    const set = () =>
      change(
        app.client.member.role({ ...fields, role }).then(
          () => Object.assign(unloaded, { role }),
          (error) => {
            if (error.code !== "not_found") throw error;
            unloaded.isOutside = true;
          },
        ),
      );
    const text = "Only another owner can make you an owner again.";
    if (!isMe || role === "owner") set();
    else confirm(app, { title: "Stop being an owner?", text, verb: "Step down" }, set);
  };
  const prompt = {
    title: ["Remove ", nameAndId(profile), "?"],
    text:
      entry?.kind === "channel"
        ? "They can follow again."
        : entry?.join === "open"
          ? "They can join again, since the group is open."
          : "They get no more of this group.",
    verb: "Remove",
  };
  const remove = () =>
    confirm(app, prompt, () => {
      app.goBack();
      change(app.client.member.remove(fields));
    });
  return dialogBody(
    app,
    [personAvatar(profile), isolatedText(app.nameOf(user))],
    personFacts(profile),
    isMe &&
      member?.role &&
      !isOwner &&
      h("p.note", {}, `This is you. Your role is ${member.role}.`),
    !member && members.length > 0 && h("p.note", {}, `Not in this ${entry?.kind ?? "group"}.`),
    manages && isOwner && !member.role && h("p.note", {}, "Their present role is not loaded."),
    whileOnline(
      app,
      manages &&
        isOwner &&
        app.may("member.role") && [
          choice(
            "Role",
            { member: "Member", admin: "Admin", owner: "Owner" },
            member.role,
            setRole,
          ),
          h("p.note", {}, "Admins moderate, rename and manage members. Owners also give roles."),
        ],
      !isMe && [
        h("button", { onclick: () => app.go({ to: user }) }, icon("chat"), "Send a message"),
        relationButtons(app, user),
      ],
      restrictButtons(app, conversation, user),
      mayRemove &&
        app.may("member.remove") &&
        h("button.danger", { onclick: remove }, `Remove from ${entry.kind}`),
    ),
  );
}
