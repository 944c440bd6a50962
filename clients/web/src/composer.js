import { messageAt } from "../../js/src/index.js";
import { form, iconButton, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { authorOf, bytesIn, textOf } from "./format.js";
import { icon } from "./icons.js";

/** @import { Message, Outgoing, Target } from "../../js/src/index.js" */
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
    this.#keepAbout();
  }

  get #text() {
    return this.#draft.context.editText ?? this.#draft.text;
  }

  set #text(text) {
    const { context } = this.#draft;
    if (context.editText === undefined) this.#draft.text = text;
    else this.#draft.context = { ...context, editText: text };
    this.#app.redraw();
  }

  get #isEditing() {
    return this.#draft.context.editText !== undefined;
  }

  /** The message that is being answered or edited, once it is loaded. */
  get #about() {
    return messageAt(this.#app.state.timeline(this.#target), this.#draft.context.seq);
  }

  /** @param {{ replyTo?: Message, edit?: Message }} about Empty for a plain message. */
  begin({ replyTo, edit }) {
    const edited = this.#isEditing && this.#about;
    if ((replyTo ?? edit) && edited && textOf(edited) !== this.#text) {
      this.#app.showToast("Save or cancel your edit first.");
      return;
    }
    this.#draft.context = { seq: (edit ?? replyTo)?.seq, editText: edit && textOf(edit) };
    this.#keepAbout();
    this.#input?.focus();
    this.#app.redraw();
  }

  /** @param {Outgoing} send One that was not sent after all. */
  takeBack({ fields }) {
    const text = textOf(fields);
    if (!this.#draft.context.seq) this.#draft.context = { seq: fields.reply_to_seq };
    this.#draft.text = [text, this.#draft.text].filter(Boolean).join("\n");
    this.#input?.focus();
    this.#app.redraw();
  }

  view() {
    const isEditing = this.#isEditing;
    return form(
      "form.composer",
      () => this.#submit(),
      this.#draft.context.seq !== undefined && this.#context(),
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
            if (target.value && !isEditing) this.#app.state.typing(this.#target);
          },
          onkeydown: (event) => this.#onKeyDown(event),
        }),
        iconButton(isEditing ? "sent" : "send", isEditing ? "Save" : "Send", {
          type: "submit",
          class: "primary",
          disabled: this.#text.trim() === "",
        }),
      ),
    );
  }

  #context() {
    const about = this.#about;
    const whom = about ? isolatedText(authorOf(about, this.#app.profiles)) : "an earlier message";
    return h(
      "div.context",
      {},
      icon(this.#isEditing ? "edit" : "reply"),
      h(
        "p",
        {},
        h("strong", {}, this.#isEditing ? "Editing" : ["Replying to ", whom]),
        about && isolatedText(textOf(about)),
      ),
      iconButton("close", "Cancel", { onclick: () => this.begin({}) }),
    );
  }

  #keepAbout() {
    const { seq } = this.#draft.context;
    if (seq !== undefined) this.#app.state.loadQuote(this.#target, seq);
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    // Safari reports the Enter that ends a composition only by this code.
    if (event.isComposing || event.keyCode === 229) return;
    const { state, user } = this.#app;
    if (event.key === "Enter" && !event.shiftKey && !isTouch()) this.#submit();
    else if (event.key === "Escape") this.begin({});
    else if (event.key === "ArrowUp" && this.#text === "" && !this.#draft.context.seq) {
      const { messages, pending, moreAfter } = state.timeline(this.#target);
      // The user's last message is then not among those that can be edited.
      if (moreAfter || pending.length > 0) return;
      this.begin({ edit: messages.findLast(({ from, deleted }) => from === user && !deleted) });
    } else return;
    event.preventDefault();
  }

  async #submit() {
    const [app, about, text] = [this.#app, this.#about, this.#text.trim()];
    if (text === "") return;
    if (bytesIn(JSON.stringify({ text })) > (app.client.welcome?.limits.body_bytes ?? Infinity)) {
      app.showToast("That is too long for one message. Send it in parts.");
    } else if (!this.#isEditing) {
      const fields = { ...this.#target, body: { text }, reply_to_seq: this.#draft.context.seq };
      app.state.send(fields, this.#draft.bond);
      this.#text = "";
      this.begin({});
      this.#sent();
    } else if (!app.isOnline) {
      app.showToast("Editing needs a connection.");
    } else if (!about || about.deleted) {
      app.showToast("That message is gone, so it cannot be edited.");
    } else {
      const { conversation, seq, body } = about;
      // Another app may have put more than text in the body.
      const rest = typeof body === "object" && !Array.isArray(body) ? body : {};
      const { context } = this.#draft;
      // The user may go on typing while the answer is on its way.
      this.begin({});
      const saved = await app.reportFailure(
        app.client.message.edit({ conversation, seq, body: { ...rest, text } }),
      );
      if (!saved && !this.#isEditing) this.#draft.context = context;
      app.redraw();
    }
  }
}
