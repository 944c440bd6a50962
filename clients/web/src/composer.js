import { messageAt } from "./bubble.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { form, iconButton, named } from "./parts.js";
import { bytesIn, textOf } from "./words.js";

/** @import { Message, Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Draft } from "./draft.js" */

const isTouch = () => matchMedia("(pointer: coarse)").matches;

/** The place to write: a new message, a reply or an edit. */
export class Composer {
  #app;
  #target;
  #draft;
  #sent;
  /** @type {HTMLTextAreaElement | undefined} */
  #input;
  /** @type {Message | undefined} */
  #replyTo;
  /** Apart from the draft, which is still there afterwards. @type {{ message: Message, text: string } | undefined} */
  #edit;

  /**
   * @param {App} app
   * @param {Target} target
   * @param {Draft} draft
   * @param {() => void} sent
   */
  constructor(app, target, draft, sent) {
    this.#app = app;
    this.#target = target;
    this.#draft = draft;
    this.#sent = sent;
  }

  get #text() {
    return this.#edit?.text ?? this.#draft.text;
  }

  set #text(text) {
    if (this.#edit) this.#edit.text = text;
    else this.#draft.text = text;
    this.#app.redraw();
  }

  /** @param {{ replyTo?: Message, edit?: Message }} about Nothing, for a plain message. */
  begin({ replyTo, edit }) {
    this.#replyTo = replyTo;
    this.#edit = edit && { message: edit, text: textOf(edit) };
    this.#input?.focus();
    this.#app.redraw();
  }

  view() {
    const begun = this.#edit?.message ?? this.#replyTo;
    const about = begun && (messageAt(this.#app.state.timeline(this.#target), begun.seq) ?? begun);
    return form(
      "form.composer",
      () => this.#submit(),
      about &&
        h(
          "div.context",
          {},
          icon(this.#edit ? "edit" : "reply"),
          h(
            "p",
            {},
            h(
              "strong",
              {},
              this.#edit ? "Editing" : ["Replying to ", named(about.from ?? "the app")],
            ),
            named(textOf(about)),
          ),
          iconButton("close", "Cancel", { onclick: () => this.begin({}) }),
        ),
      h(
        "div.entry",
        {},
        h("textarea", {
          // For browsers without `field-sizing`.
          rows: this.#text.split("\n").length,
          dir: "auto",
          placeholder: "Write a message",
          "aria-label": "Message",
          value: this.#text,
          mounted: (input) => {
            this.#input = input;
            // On a phone, the keyboard would cover what the user came to read.
            if (!isTouch()) input.focus();
          },
          oninput: ({ target }) => {
            this.#text = target.value;
            if (target.value && !this.#edit) this.#app.state.typing(this.#target);
          },
          onkeydown: (event) => this.#key(event),
        }),
        iconButton(this.#edit ? "sent" : "send", this.#edit ? "Save" : "Send", {
          type: "submit",
          class: "primary",
          disabled: this.#text.trim() === "",
        }),
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    // Safari reports the Enter that ends a composition only by this code.
    if (event.isComposing || event.keyCode === 229) return;
    const { state, user } = this.#app;
    if (event.key === "Enter" && !event.shiftKey && !isTouch()) this.#submit();
    else if (event.key === "Escape") this.begin({});
    else if (event.key === "ArrowUp" && this.#text === "" && !this.#replyTo) {
      const { messages } = state.timeline(this.#target);
      this.begin({ edit: messages.findLast(({ from, deleted }) => from === user && !deleted) });
    } else return;
    event.preventDefault();
  }

  async #submit() {
    const [app, edit, text] = [this.#app, this.#edit, this.#text.trim()];
    if (text === "") return;
    if (bytesIn(JSON.stringify({ text })) > (app.client.welcome?.limits.body_bytes ?? Infinity)) {
      app.say("That is too long for one message. Send it in parts.");
    } else if (!edit) {
      const fields = { ...this.#target, body: { text }, reply_to_seq: this.#replyTo?.seq };
      app.state.send(fields, this.#draft.bond);
      this.#text = "";
      this.begin({});
      this.#sent();
    } else if (!app.isOnline) {
      app.say("Editing needs a connection.");
    } else {
      const { conversation, seq, body } = edit.message;
      // Another app may have put more than text in the body.
      const rest = typeof body === "object" && !Array.isArray(body) ? body : {};
      const saved = await app.attempt(
        app.client.message.edit({ conversation, seq, body: { ...rest, text } }),
      );
      if (saved && this.#edit === edit) this.#edit = undefined;
      app.redraw();
    }
  }
}
