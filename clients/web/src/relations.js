// Adding and removing contacts, and blocking.

import { confirm } from "./dialogs.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { nameAndId } from "./person.js";

/** @import { App } from "./app.js" */

/**
 * @param {App} app
 * @param {string} user
 */
export function askToBlock(app, user) {
  const prompt = {
    title: ["Block ", nameAndId(app.profileOf(user)), "?"],
    text: "They cannot write to you, add you to a group or see when you are online. Groups that you share go on.",
    verb: "Block",
  };
  confirm(app, prompt, () => app.reportFailure(app.client.block.add({ user })));
}

/**
 * @param {App} app
 * @param {string} user
 */
export function relationButtons(app, user) {
  const { client } = app;
  const { contacts, blocked } = app.state.getSnapshot();
  const contact = contacts.includes(user) ? "remove" : "add";
  const isBlocked = blocked.includes(user);
  const toggleContact = () => app.reportFailure(client.contact[contact]({ user }));
  const toggleBlock = () =>
    isBlocked ? app.reportFailure(client.block.remove({ user })) : askToBlock(app, user);
  return h(
    "div.buttons.even",
    {},
    app.may(`contact.${contact}`) &&
      h(
        "button",
        { onclick: toggleContact },
        icon("person"),
        { add: "Add contact", remove: "Remove contact" }[contact],
      ),
    app.may(isBlocked ? "block.remove" : "block.add") &&
      h("button", { onclick: toggleBlock }, icon("block"), isBlocked ? "Unblock" : "Block"),
  );
}
