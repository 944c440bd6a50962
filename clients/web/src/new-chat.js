// The dialog that starts a direct conversation, a group or a channel.

import {
  choice,
  field,
  fieldValue,
  focus,
  form,
  NAME_RULES,
  personButton,
  TITLE_RULES,
} from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";
import { PeoplePicker } from "./people-picker.js";

/** @import { Created, History, Kind } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */

const KINDS = /** @type {const} */ ([
  ["direct", "Person", "direct.start"],
  ["group", "Group", "group.create"],
  ["channel", "Channel", "channel.create"],
]);
const MAX_SUGGESTED = 8;
const titleField = () => field("Title", "title", { ...TITLE_RULES, mounted: focus });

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
 */
export function showNewChat(app, kind = kindsToStart(app)[0]?.[0] ?? "direct") {
  const dialog = new NewChat(app, kind);
  app.showDialog(() => dialog.view());
}

class NewChat {
  #app;
  #kind;
  #picker;
  /** @type {History} */
  #history = "joined";
  #isCreating = false;

  /**
   * @param {App} app
   * @param {Kind} kind
   */
  constructor(app, kind) {
    this.#app = app;
    this.#kind = kind;
    this.#picker = new PeoplePicker(app);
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
    const app = this.#app;
    const suggested = app.suggestedUsers
      .slice(0, MAX_SUGGESTED)
      .map((to) => personButton(to, { onclick: () => app.go({ to }) }));
    return form(
      "form.stack",
      (fields) => app.go({ to: fieldValue(fields, "name") }),
      field("Their name", "name", { ...NAME_RULES, mounted: focus }),
      h(
        "p.note",
        {},
        "Type it exactly as they do. If they have not signed in yet, your messages wait.",
      ),
      suggested.length > 0 && h("div.choices", {}, suggested),
      h("button.primary", {}, "Open chat"),
    );
  }

  #group() {
    const [app, picker] = [this.#app, this.#picker];
    return this.#createForm(
      "Create group",
      (title) =>
        picker.finish() &&
        app.client.group.create({ title, members: picker.picked, history: this.#history }),
      picker.view("Members"),
      choice(
        "Those who join later can read",
        { joined: "New messages", all: "All history" },
        this.#history,
        (history) => {
          this.#history = history;
          app.redraw();
        },
      ),
    );
  }

  #channel() {
    return this.#createForm(
      "Create channel",
      (title) => this.#app.client.channel.create({ title }),
      h("p.note", {}, "You post, and anybody can find it, follow it and react."),
    );
  }

  /**
   * @param {string} verb
   * @param {(title: string) => Promise<Created> | false} create
   * @param {...Child} children
   */
  #createForm(verb, create, ...children) {
    const app = this.#app;
    /** @param {FormData} fields */
    const submitted = async (fields) => {
      const creating = create(fieldValue(fields, "title"));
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
