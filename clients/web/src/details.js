// The dialog about one conversation: the user's preferences, its title, its members and leaving.

import { field, form, isolatedText, TITLE_RULES } from "./components.js";
import { dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { kindOf, presenceText, subjectOf, titleOf } from "./format.js";
import { icon } from "./icons.js";
import { showInviteLinks } from "./invite-links.js";
import { askToLeave } from "./leaving.js";
import { MemberList } from "./members.js";
import { PeoplePicker } from "./people-picker.js";
import { chatAvatar, personFacts } from "./person.js";
import { conversationPreferences } from "./preferences.js";
import { relationButtons } from "./relations.js";
import { showRestrictions } from "./restrictions.js";
import { mayManage, mayModerate } from "./roles.js";
import { showRules } from "./room-rules.js";

/** @import { Conversation, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { ReportQueue } from "./reports.js" */

const CROWD = 1000;

/**
 * @param {App} app
 * @param {Target} target
 * @param {ReportQueue} reports
 */
export function showDetails(app, target, reports) {
  const dialog = new Details(app, target, reports);
  const { entry, memberCount } = app.state.timeline(target);
  // No event tells of those who join a channel or a crowded group.
  if (entry?.kind === "channel" || memberCount > CROWD) app.state.reloadMembers(target);
  app.showDialog(() => dialog.view());
}

class Details {
  #app;
  #target;
  #reports;
  #picker;
  #members;
  /**
   * Until the user types, the field shows the present title, so that it cannot undo a rename.
   * @type {string | undefined}
   */
  #typedTitle;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {ReportQueue} reports
   */
  constructor(app, target, reports) {
    this.#reports = reports;
    this.#app = app;
    this.#target = target;
    this.#picker = new PeoplePicker(app);
    this.#members = new MemberList(app);
  }

  view() {
    const app = this.#app;
    const timeline = app.state.timeline(this.#target);
    const entry = timeline.entry?.role ? timeline.entry : undefined;
    const peer = this.#target.to ?? entry?.peer;
    const chat = subjectOf(peer, entry);
    if (!chat) return dialogBody(app, "You are no longer in this conversation");
    const [title, kind] = [titleOf(chat, app.user, app.profiles), kindOf(chat, app.user)];
    const presence = app.state.getSnapshot().presence.get(peer ?? "");
    const manages = entry && mayManage(entry);
    return dialogBody(
      app,
      [chatAvatar(chat, app.user, app.profiles, presence), isolatedText(title)],
      kind === "direct" && peer !== undefined && personFacts(app.profileOf(peer)),
      kind === "direct" && presence && h("p.note", {}, presenceText(presence)),
      entry?.frozen && h("p.notice", {}, "This conversation is frozen, so nobody can change it."),
      entry?.managed && h("p.notice", {}, "The app chooses this group's title and members."),
      whileOnline(
        app,
        entry &&
          conversationPreferences(app, entry, kind === "channel" || timeline.memberCount > CROWD),
        kind === "direct" && peer !== undefined && relationButtons(app, peer),
        manages && app.may("conversation.update") && this.#rename(entry),
        manages && this.#roomButtons(entry),
        entry && mayModerate(entry) && this.#moderationButtons(entry),
        manages && kind === "group" && app.may("member.add") && this.#add(entry, timeline.members),
        entry &&
          entry.kind !== "direct" && [this.#leave(entry), this.#members.view(entry, timeline)],
      ),
    );
  }

  /** @param {Conversation} entry */
  #roomButtons({ conversation }) {
    const app = this.#app;
    const buttons = [
      app.may("conversation.update") &&
        h(
          "button",
          { onclick: () => showRules(app, conversation) },
          icon("settings"),
          "Room settings",
        ),
      app.may("invite.create") &&
        h(
          "button",
          { onclick: () => showInviteLinks(app, conversation) },
          icon("link"),
          "Invite links",
        ),
    ];
    return buttons.some(Boolean) && h("div.buttons.even", {}, buttons);
  }

  /** @param {Conversation} entry */
  #moderationButtons({ conversation }) {
    const app = this.#app;
    const buttons = [
      this.#reports.isAvailable &&
        h("button", { onclick: () => this.#reports.show() }, icon("flag"), "Reports"),
      app.may("restriction.list") &&
        h(
          "button",
          { onclick: () => showRestrictions(app, conversation) },
          icon("block"),
          "Timeouts and bans",
        ),
    ];
    return buttons.some(Boolean) && h("div.buttons.even", {}, buttons);
  }

  /** @param {Conversation} entry */
  #rename({ conversation, title: present = "" }) {
    const app = this.#app;
    const title = (this.#typedTitle ?? present).trim();
    const submitted = async () => {
      if (await app.reportFailure(app.client.conversation.update({ conversation, title })))
        this.#typedTitle = undefined;
      app.redraw();
    };
    return form(
      "form.inline",
      submitted,
      field("Title", "title", {
        ...TITLE_RULES,
        value: this.#typedTitle ?? present,
        oninput: (event) => {
          TITLE_RULES.oninput(event);
          this.#typedTitle = event.target.value === present ? undefined : event.target.value;
          app.redraw();
        },
      }),
      h("button", { disabled: title === present }, "Rename"),
    );
  }

  /**
   * @param {Conversation} entry
   * @param {readonly { user: string }[]} members
   */
  #add({ conversation }, members) {
    const [app, picker] = [this.#app, this.#picker];
    const submitted = async () => {
      if (!picker.finish() || picker.isEmpty) return;
      if (await app.reportFailure(app.client.member.add({ conversation, users: picker.users })))
        picker.clear();
      app.state.reloadMembers({ conversation });
    };
    const names = members.map(({ user }) => user);
    const submit = !picker.isEmpty && h("button.primary", {}, "Add to group");
    return form("form.stack", submitted, picker.view("Add people", names), submit);
  }

  /** @param {Conversation} entry */
  #leave(entry) {
    const app = this.#app;
    const isGroup = entry.kind === "group";
    if (entry.managed || !app.may(isGroup ? "member.remove" : "channel.unfollow")) return undefined;
    const onclick = () => askToLeave(app, entry);
    return h("button.danger", { onclick }, isGroup ? "Leave" : "Unfollow");
  }
}
