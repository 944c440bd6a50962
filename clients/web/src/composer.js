import { messageAt } from "../../js/src/index.js";
import { ChosenFiles } from "./chosen-files.js";
import { form, iconButton, isolatedText } from "./components.js";
import { h } from "./dom.js";
import { dropZone, filePicker, openPicker, pastedFiles } from "./file-input.js";
import { authorOf, bytesIn, captionOf, textOf } from "./format.js";
import { icon } from "./icons.js";
import { MentionPicker } from "./mention-picker.js";
import { idsIn, mentionsIn } from "./mentions.js";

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
  #picker;
  #files;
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
    this.#files = new ChosenFiles(app, target);
    this.#picker = new MentionPicker(app, target, (user, replaced) =>
      this.#mention(user, replaced),
    );
    this.#keepAbout();
  }

  /** For the element that files can be dropped on. */
  dropProps = dropZone(
    () => this.#input?.isConnected === true && this.#mayAttach,
    (files) => this.#attach(files),
    () => this.#app.showToast("A folder cannot be sent. Choose its files, or pack it first."),
  );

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

  get #mayAttach() {
    return !this.#isEditing && this.#app.mayAddFiles("attachment.create");
  }

  /** A message with files needs no text. */
  get #isEmpty() {
    const files = this.#isEditing ? this.#about?.attachments : this.#files.all;
    return this.#text.trim() === "" && !files?.length;
  }

  get #mustWait() {
    return !this.#isEditing && this.#app.slowMode.waitMs(this.#target) > 0;
  }

  /** The message that is being answered or edited, once it is loaded. */
  get #about() {
    return messageAt(this.#app.state.timeline(this.#target), this.#draft.context.seq);
  }

  /** @param {{ replyTo?: Message, edit?: Message }} about Empty for a plain message. */
  begin({ replyTo, edit }) {
    const edited = this.#isEditing && this.#about;
    if ((replyTo ?? edit) && edited && captionOf(edited) !== this.#text) {
      this.#app.showToast("Save or cancel your edit first.");
      return;
    }
    this.#draft.context = { seq: (edit ?? replyTo)?.seq, editText: edit && captionOf(edit) };
    this.#picker.close();
    this.#keepAbout();
    this.#input?.focus();
    this.#app.redraw();
  }

  /** @param {Outgoing} send One that was not sent after all. */
  takeBack({ fields, files = [] }) {
    const text = captionOf({ ...fields, attachments: files });
    this.#files.add(files.flatMap(({ data, name }) => (data ? { data, name } : [])));
    if (!this.#draft.context.seq) this.#draft.context = { seq: fields.reply_to_seq };
    this.#draft.picked = [...this.#draft.picked, ...idsIn(fields.mentions)];
    this.#draft.text = [text, this.#draft.text].filter(Boolean).join("\n");
    this.#input?.focus();
    this.#app.redraw();
  }

  view() {
    const [isEditing, isThread] = [this.#isEditing, this.#target.thread_seq !== undefined];
    return form(
      "form.composer",
      () => this.#submit(),
      this.#picker.view(),
      this.#picker.hint(this.#text),
      this.#app.slowMode.notice(this.#target),
      this.#draft.context.seq !== undefined && this.#context(),
      !isEditing && this.#files.view(),
      h(
        "div.entry",
        {},
        h("textarea", {
          // For browsers without `field-sizing`.
          rows: this.#text.split("\n").length,
          dir: "auto",
          placeholder: isThread ? "Reply in the thread" : "Write a message",
          "aria-label": isThread ? "Reply in the thread" : "Message",
          ...this.#picker.props,
          value: this.#text,
          mounted: (input) => {
            this.#input = input;
            // On a phone, the keyboard would cover what the user came to read.
            if (!isTouch()) input.focus();
          },
          oninput: ({ target }) => {
            this.#text = target.value;
            this.#picker.follow(target);
            if (target.value && !isEditing) this.#app.state.typing(this.#target);
          },
          onkeydown: (event) => this.#onKeyDown(event),
          onpaste: (event) => {
            const files = this.#mayAttach ? pastedFiles(event) : [];
            if (files.length === 0) return;
            event.preventDefault();
            this.#attach(files);
          },
          onclick: () => this.#picker.close(),
          onblur: () => this.#picker.close(),
        }),
        // It comes after the draft, so that Shift+Tab still leads from there to the messages.
        this.#mayAttach && [
          iconButton("attach", "Attach files", { onclick: openPicker }),
          filePicker({ multiple: true }, (files) => this.#attach(files)),
        ],
        iconButton(isEditing ? "sent" : "send", isEditing ? "Save" : "Send", {
          type: "submit",
          class: "primary",
          disabled: this.#isEmpty || this.#mustWait,
        }),
      ),
    );
  }

  /** @param {File[]} files */
  #attach(files) {
    this.#files.add(files.map((data) => ({ data, name: data.name })));
    if (!isTouch()) this.#input?.focus();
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

  /**
   * @param {string} user
   * @param {number} replaced How many characters before the caret it replaces.
   */
  #mention(user, replaced) {
    const input = this.#input;
    if (!input) return;
    const end = input.selectionStart;
    input.setRangeText(`@${user} `, end - replaced, end, "end");
    this.#text = input.value;
    this.#draft.picked = [...this.#draft.picked, user];
  }

  /**
   * Returns undefined if the text changes no mention.
   * @param {string} text
   * @param {Message} [edited]
   */
  #mentionsIn(text, edited) {
    const mentions = mentionsIn(text, [...this.#picker.known, ...this.#draft.picked], edited);
    const [now, before] = [mentions, edited?.mentions].map((one) => `${idsIn(one).toSorted()}`);
    return now === before ? undefined : mentions;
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
    if (this.#picker.onKeyDown(event)) return event.preventDefault();
    if (event.key === "Enter" && !event.shiftKey && !isTouch()) this.#submit();
    else if (event.key === "Escape") this.begin({});
    else if (event.key === "ArrowUp" && this.#text === "" && !this.#draft.context.seq) {
      const { messages, pending, moreAfter } = state.timeline(this.#target);
      // The user's last message is then not among those that can be edited.
      if (moreAfter || pending.length > 0) return;
      const edit = messages.findLast(({ from, deleted }) => from === user && !deleted);
      if (!edit?.streaming) this.begin({ edit });
    } else return;
    event.preventDefault();
  }

  async #submit() {
    const [app, about, text] = [this.#app, this.#about, this.#text.trim()];
    if (this.#isEmpty || this.#mustWait) return;
    if (bytesIn(JSON.stringify({ text })) > (app.client.welcome?.limits.body_bytes ?? Infinity)) {
      app.showToast("That is too long for one message. Send it in parts.");
    } else if (!this.#isEditing) {
      const fields = { ...this.#target, body: { text }, reply_to_seq: this.#draft.context.seq };
      app.state.send(
        { ...fields, mentions: this.#mentionsIn(text), files: this.#files.all },
        this.#draft.bond,
      );
      this.#files.all = [];
      this.#draft.picked = [];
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
      const mentions = this.#mentionsIn(text, about);
      const { context } = this.#draft;
      // The user may go on typing while the answer is on its way.
      this.begin({});
      const saved = await app.reportFailure(
        app.client.message.edit({ conversation, seq, body: { ...rest, text }, mentions }),
      );
      if (!saved && !this.#isEditing) this.#draft.context = context;
      app.redraw();
    }
  }
}
