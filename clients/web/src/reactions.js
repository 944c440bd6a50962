import { iconButton, whenFocusLeaves } from "./components.js";
import { h } from "./dom.js";

/** @import { Message } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

const EMOJI = ["👍", "❤️", "😂", "🎉", "😮", "🙏"];

/**
 * Variation selectors do not make another reaction, and a message keeps the first spelling.
 * @param {string} reaction
 */
const canonical = (reaction) => reaction.replace(/\ufe0e|\ufe0f/g, "");

/**
 * @param {App} app
 * @param {Message} message
 * @param {string} reaction
 */
function toggleReaction(app, { conversation, seq, reactions }, reaction) {
  const own = reactions?.filter(({ users }) => users.includes(app.user));
  const on = !own?.some((one) => canonical(one.reaction) === canonical(reaction));
  app.reportFailure(app.client.message.react({ conversation, seq, reaction, on }));
}

/**
 * @param {App} app
 * @param {Message} message
 * @param {{ mayReact: boolean, isTabbable: boolean }} how
 */
export function reactionChips(app, message, { mayReact, isTabbable }) {
  const chips = message.reactions?.map(({ reaction, count, users }) =>
    h(
      "button.chip",
      {
        key: reaction,
        title: users.map((user) => `\u2068${app.nameOf(user)}\u2069`).join(", "),
        "aria-pressed": users.includes(app.user),
        tabindex: isTabbable ? 0 : -1,
        disabled: !mayReact,
        onclick: () => toggleReaction(app, message, reaction),
      },
      h("bdi", {}, reaction),
      ` ${count}`,
    ),
  );
  return chips && h("div.chips", {}, chips);
}

/**
 * @param {App} app
 * @param {Message} message
 * @param {() => void} done
 */
export function reactionPicker(app, message, done) {
  const choices = EMOJI.map((emoji) => {
    const onclick = () => {
      toggleReaction(app, message, emoji);
      done();
    };
    return h("button.round", { onclick }, emoji);
  });
  /** @param {HTMLElement} picker */
  const mounted = (picker) => {
    picker.querySelector("button")?.focus();
    whenFocusLeaves(picker, done);
  };
  return h(
    "div.actions.picker",
    {
      key: "picker",
      mounted,
      // Safari gives a clicked button no focus, and the picker would close before the click.
      onmousedown: (event) => event.preventDefault(),
      onkeydown: ({ key }) => void (key === "Escape" && done()),
    },
    choices,
    iconButton("close", "Cancel", { onclick: done }),
  );
}
