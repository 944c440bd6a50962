// Who may join a group and write in it, and how a group or a channel shows in the directory.

import { choice, field, form, optional } from "./components.js";
import { confirm, dialogBody, whileOnline } from "./dialogs.js";
import { h } from "./dom.js";
import { duration } from "./format.js";

/** @import { Conversation } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** @typedef {Pick<Conversation, "join" | "post" | "listed" | "slow_mode_ms">} Rules */

export const CATEGORY_RULES = { ...optional(64), placeholder: "Optional, such as Music" };

const SLOW_MODES = { 0: "Off", 10000: "10 s", 60000: "1 min", 600000: "10 min", 3600000: "1 h" };

const OPEN_PROMPT = {
  title: "Open this group to anybody?",
  text: "If new members can read all its history, everybody will be able to, without joining.",
  verb: "Open it",
};

/**
 * @param {App} app
 * @param {Rules} rules
 * @param {(changed: Rules) => unknown} change
 */
export function ruleChoices(app, { join = "invite", post = "members", listed }, change) {
  return [
    app.may("member.add") &&
      choice(
        "Who can join",
        { invite: "The invited", request: "On request", open: "Anybody" },
        join,
        (join) => change({ join }),
      ),
    choice("Who can write", { members: "All members", admins: "Only admins" }, post, (post) =>
      change({ post }),
    ),
    // A group that the backend has listed can always be taken out again.
    (listed || app.may("channel.create")) &&
      choice(
        "In the directory",
        { no: "Unlisted", yes: "Listed" },
        listed ? "yes" : "no",
        (answer) => change({ listed: answer === "yes" }),
      ),
  ];
}

/**
 * @param {Rules} rules
 * @param {(changed: Rules) => unknown} change
 */
function slowModeChoice({ slow_mode_ms = 0 }, change) {
  // The app's backend may have set any other time.
  /** @type {Record<string, string>} */
  const labels = { [slow_mode_ms]: duration(slow_mode_ms), ...SLOW_MODES };
  return choice("Slow mode: time between a member's messages", labels, `${slow_mode_ms}`, (ms) =>
    change({ slow_mode_ms: Number(ms) }),
  );
}

/**
 * @param {App} app
 * @param {string} conversation
 */
export function showRules(app, conversation) {
  /** Until the user types, the field shows the present category. @type {string | undefined} */
  let typed;
  /** @param {Rules & { category?: string }} fields */
  const update = (fields) =>
    app.reportFailure(app.client.conversation.update({ conversation, ...fields }));
  const saveCategory = async () => {
    if (await update({ category: typed?.trim() })) typed = undefined;
    app.redraw();
  };
  app.showDialog(() => {
    const entry = app.state.entry({ conversation });
    if (!entry) return dialogBody(app, "You are no longer in this conversation");
    /** @param {Rules} changed */
    const change = (changed) => {
      if (changed.join === "open" && entry.join !== "open")
        confirm(app, OPEN_PROMPT, () => update(changed));
      else if (changed.listed && !entry.title) app.showToast("Give the group a title first.");
      else update(changed);
    };
    const { category = "" } = entry;
    return dialogBody(
      app,
      "Room settings",
      whileOnline(
        app,
        entry.kind === "group" && [ruleChoices(app, entry, change), slowModeChoice(entry, change)],
        form(
          "form.inline",
          saveCategory,
          field("Category", "category", {
            ...CATEGORY_RULES,
            value: typed ?? category,
            oninput: (event) => {
              CATEGORY_RULES.oninput(event);
              typed = event.target.value;
              app.redraw();
            },
          }),
          h("button", { disabled: (typed ?? category).trim() === category }, "Save"),
        ),
      ),
    );
  });
}
