// The dialog that starts a direct conversation, a group or a channel.

import { choice, field, fieldValue, focus, form, TITLE_RULES } from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { PeoplePicker } from "./people-picker.js";
import { PersonField } from "./person-field.js";
import { CATEGORY_RULES, ruleChoices } from "./room-rules.js";

/** @import { Created, History, Kind } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { Rules } from "./room-rules.js" */

const KINDS = /** @type {const} */ ([
  ["direct", "Person", "direct.start"],
  ["group", "Group", "group.create"],
  ["channel", "Channel", "channel.create"],
]);
const titleField = () => field("Title", "title", { ...TITLE_RULES, mounted: focus });
const categoryField = () => field("Category", "category", CATEGORY_RULES);

/**
 * The kinds of conversation that this server lets its users start.
 * @param {App} app
 */
export function kindsToStart(app) {
  return KINDS.filter(([, , request]) => app.may(request));
}

/**
 * @param {App} app
 * @param {Kind} [kind]
 * @param {Rules} [rules] What a new group's form starts with.
 */
export function showNewChat(app, kind = kindsToStart(app)[0]?.[0] ?? "direct", rules = {}) {
  const dialog = new NewChat(app, kind, rules);
  app.showDialog(() => dialog.view());
}

class NewChat {
  #app;
  #kind;
  #picker;
  #person;
  #rules;
  /** Until the user chooses, it follows the rules. @type {History | undefined} */
  #history;
  #isCreating = false;

  /**
   * @param {App} app
   * @param {Kind} kind
   * @param {Rules} rules
   */
  constructor(app, kind, rules) {
    this.#app = app;
    this.#kind = kind;
    this.#picker = new PeoplePicker(app);
    this.#person = new PersonField(app, (to) => app.go({ to }));
    this.#rules = rules;
  }

  view() {
    const app = this.#app;
    const choices = kindsToStart(app).map(([kind, label]) => {
      const onclick = () => {
        this.#kind = kind;
        app.redraw();
      };
      return h("button", { "aria-pressed": kind === this.#kind, onclick }, label);
    });
    const content = { direct: this.#direct, group: this.#group, channel: this.#channel };
    return dialogBody(
      app,
      "New chat",
      h("div.segments", {}, choices),
      h("div", { key: this.#kind }, content[this.#kind].call(this)),
    );
  }

  #direct() {
    const open = h("button.primary", {}, "Open chat");
    return h(
      "div.stack",
      {},
      this.#person.view("Their name", open, { mounted: focus }),
      this.#person.suggestions(),
      h(
        "p.note",
        {},
        "For anybody else, type their exact id. If they have not signed in yet, your messages wait.",
      ),
    );
  }

  #group() {
    const [app, picker, rules] = [this.#app, this.#picker, this.#rules];
    // Outsiders can look into an open room only if it shows all its history.
    const history = this.#history ?? (rules.join === "open" ? "all" : "joined");
    /** @param {Rules} changed */
    const change = (changed) => {
      Object.assign(rules, changed);
      app.redraw();
    };
    return this.#createForm(
      "Create group",
      (texts) =>
        picker.finish() &&
        app.client.group.create({ ...texts, ...rules, members: picker.users, history }),
      picker.view("Members"),
      ruleChoices(app, rules, change),
      rules.listed && categoryField(),
      choice(
        "Those who join later can read",
        { joined: "New messages", all: "All history" },
        history,
        (history) => {
          this.#history = history;
          app.redraw();
        },
      ),
      rules.join === "open" &&
        history === "all" &&
        h("p.note", {}, "Anybody can read this group, even without joining."),
    );
  }

  #channel() {
    return this.#createForm(
      "Create channel",
      (texts) => this.#app.client.channel.create(texts),
      categoryField(),
      h("p.note", {}, "You post, and anybody can find it, follow it and react."),
    );
  }

  /**
   * @param {string} verb
   * @param {(texts: { title: string, category?: string }) => Promise<Created> | false} create
   * @param {...Child} children
   */
  #createForm(verb, create, ...children) {
    const app = this.#app;
    /** @param {FormData} fields */
    const submitted = async (fields) => {
      const category = fieldValue(fields, "category") || undefined;
      const creating = create({ title: fieldValue(fields, "title"), category });
      if (!creating) return;
      this.#isCreating = true;
      app.redraw();
      const created = await app.reportFailure(creating);
      this.#isCreating = false;
      app.redraw();
      if (created) app.go(created);
    };
    const disabled = this.#isCreating || !app.isOnline;
    const submit = h("button.primary", { disabled }, app.isOnline ? verb : "Needs a connection");
    return form("form.stack", submitted, titleField(), children, submit);
  }
}
