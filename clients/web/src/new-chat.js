// The dialog that starts a direct conversation, a group or a channel.

import {
  avatar,
  field,
  fieldValue,
  focus,
  form,
  isolatedText,
  NAME_RULES,
  TITLE_RULES,
} from "./components.js";
import { dialogBody } from "./dialogs.js";
import { h } from "./dom.js";

/** @import { Created } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const KINDS = { direct: "Person", group: "Group", channel: "Channel" };
const MAX_SUGGESTED = 8;
const titleField = () => field("Title", "title", { ...TITLE_RULES, mounted: focus });

/**
 * @param {App} app
 * @param {keyof typeof KINDS} [kind]
 * @returns {import("./dom.js").Child}
 */
export function newChat(app, kind = "direct") {
  const choices = Object.entries(KINDS).map(([name, label]) => {
    const onclick = () =>
      app.showDialog(() => newChat(app, /** @type {keyof typeof KINDS} */ (name)));
    return h("button", { "aria-pressed": name === kind, onclick }, label);
  });
  const content = { direct, group, channel }[kind](app);
  return dialogBody(
    app,
    "New chat",
    h("div.segments", {}, choices),
    h("div", { key: kind }, content),
  );
}

/** @param {App} app */
function direct(app) {
  const suggested = app.suggestedUsers
    .slice(0, MAX_SUGGESTED)
    .map((to) =>
      h(
        "button.person",
        { type: "button", onclick: () => app.go({ to }) },
        avatar(to),
        isolatedText(to),
      ),
    );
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

/** @param {App} app */
function group(app) {
  const suggested = app.suggestedUsers
    .slice(0, MAX_SUGGESTED)
    .map((name) =>
      h(
        "label.button.person",
        { key: name },
        avatar(name),
        isolatedText(name),
        h("input", { type: "checkbox", name: "picked", value: name }),
      ),
    );
  /** @param {FormData} fields */
  const create = (fields) => {
    const members = [
      ...fields.getAll("picked").map(String),
      ...namesIn(fieldValue(fields, "members")),
    ];
    return app.client.group.create({
      title: fieldValue(fields, "title"),
      members: [...new Set(members)],
    });
  };
  return createForm(
    app,
    "Create group",
    create,
    titleField(),
    field("Members", "members", { placeholder: "Names, separated by commas" }),
    suggested.length > 0 && h("div.choices", {}, suggested),
  );
}

/** @param {App} app */
function channel(app) {
  return createForm(
    app,
    "Create channel",
    (fields) => app.client.channel.create({ title: fieldValue(fields, "title") }),
    titleField(),
    h("p.note", {}, "You post, and anybody can find it, follow it and react."),
  );
}

let isCreating = false;

/**
 * @param {App} app
 * @param {string} verb
 * @param {(fields: FormData) => Promise<Created>} create
 * @param {...import("./dom.js").Child} children
 */
function createForm(app, verb, create, ...children) {
  /** @param {FormData} fields */
  const submitted = async (fields) => {
    isCreating = true;
    app.redraw();
    const created = await app.reportFailure(create(fields));
    isCreating = false;
    app.redraw();
    if (created) app.go(created);
  };
  return form(
    "form.stack",
    submitted,
    children,
    h(
      "button.primary",
      { disabled: isCreating || !app.isOnline },
      app.isOnline ? verb : "Needs a connection",
    ),
  );
}

/** @param {string} text */
export function namesIn(text) {
  return text
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
}
