// The dialog that starts a direct conversation, a group or a channel.

import { sheet } from "./dialogs.js";
import { h } from "./dom.js";
import { avatar, field, focus, form, NAME, named, TITLE, typed } from "./parts.js";

/** @import { Created } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const KINDS = { direct: "Person", group: "Group", channel: "Channel" };
const MOST_SUGGESTED = 8;
const titleField = () => field("Title", "title", { ...TITLE, mounted: focus });

/**
 * @param {App} app
 * @param {keyof typeof KINDS} [kind]
 * @returns {import("./dom.js").Child}
 */
export function newChat(app, kind = "direct") {
  const choices = Object.entries(KINDS).map(([name, label]) => {
    const onclick = () => app.show(() => newChat(app, /** @type {keyof typeof KINDS} */ (name)));
    return h("button", { "aria-pressed": name === kind, onclick }, label);
  });
  const content = { direct, group, channel }[kind](app);
  return sheet(app, "New chat", h("div.segments", {}, choices), h("div", { key: kind }, content));
}

/** @param {App} app */
function direct(app) {
  const suggested = app.people
    .slice(0, MOST_SUGGESTED)
    .map((to) =>
      h("button.person", { type: "button", onclick: () => app.go({ to }) }, avatar(to), named(to)),
    );
  return form(
    "form.stack",
    (fields) => app.go({ to: typed(fields, "name") }),
    field("Their name", "name", { ...NAME, mounted: focus }),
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
  const suggested = app.people
    .slice(0, MOST_SUGGESTED)
    .map((name) =>
      h(
        "label.button.person",
        { key: name },
        avatar(name),
        named(name),
        h("input", { type: "checkbox", name: "picked", value: name }),
      ),
    );
  /** @param {FormData} fields */
  const create = (fields) => {
    const members = [...fields.getAll("picked").map(String), ...namesIn(typed(fields, "members"))];
    return app.client.group.create({
      title: typed(fields, "title"),
      members: [...new Set(members)],
    });
  };
  return creation(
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
  return creation(
    app,
    "Create channel",
    (fields) => app.client.channel.create({ title: typed(fields, "title") }),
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
function creation(app, verb, create, ...children) {
  /** @param {FormData} fields */
  const submitted = async (fields) => {
    isCreating = true;
    app.redraw();
    const created = await app.attempt(create(fields));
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
