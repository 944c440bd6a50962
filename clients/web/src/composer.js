import { messageAt } from "./bubble.js";
import { form, iconButton, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { bytesIn, textOf } from "./format.js";
import { icon } from "./icons.js";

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
  /**
   * An edit is kept apart from the draft, so that the draft returns afterwards.
   * @type {{ message: Message, text: string } | undefined}
   */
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

  /** @param {{ replyTo?: Message, edit?: Message }} about Empty for a plain message. */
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
              this.#edit ? "Editing" : ["Replying to ", isolatedText(about.from ?? "the app")],
            ),
            isolatedText(textOf(about)),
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
          onkeydown: (event) => this.#onKeyDown(event),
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
  #onKeyDown(event) {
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
      app.showToast("That is too long for one message. Send it in parts.");
    } else if (!edit) {
      const fields = { ...this.#target, body: { text }, reply_to_seq: this.#replyTo?.seq };
      app.state.send(fields, this.#draft.bond);
      this.#text = "";
      this.begin({});
      this.#sent();
    } else if (!app.isOnline) {
      app.showToast("Editing needs a connection.");
    } else {
      const { conversation, seq, body } = edit.message;
      // Another app may have put more than text in the body.
      const rest = typeof body === "object" && !Array.isArray(body) ? body : {};
      const saved = await app.reportFailure(
        app.client.message.edit({ conversation, seq, body: { ...rest, text } }),
      );
      if (saved && this.#edit === edit) this.#edit = undefined;
      app.redraw();
    }
  }
}
