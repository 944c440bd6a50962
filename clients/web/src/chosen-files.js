import { fileNameLine, iconButton } from "./components.js";
import { h } from "./dom.js";
import { fileName, PICTURE_TYPE, quotedName, sizeText } from "./file-format.js";
import { icon } from "./icons.js";
import { localPicture } from "./pictures.js";
import { linkTo } from "./route.js";

/** @import { Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** @typedef {{ key: number, data: Blob, name: string }} ChosenFile */

/** The server's default, for a page that has not connected yet. */
const USUAL_COUNT = 10;

/** They outlast a visit to another chat, but not the tab. @type {Map<string, ChosenFile[]>} */
const byChat = new Map();
let lastKey = 0;

/** The files that go out with the next message of a conversation or a thread. */
export class ChosenFiles {
  #app;
  #chat;

  /**
   * @param {App} app
   * @param {Target} target
   */
  constructor(app, target) {
    this.#app = app;
    this.#chat = linkTo(target);
  }

  get all() {
    return byChat.get(this.#chat) ?? [];
  }

  set all(files) {
    byChat.set(this.#chat, files);
    this.#app.redraw();
  }

  /** @param {{ data: Blob, name: string }[]} files */
  add(files) {
    const { file_bytes = Infinity, attachments = USUAL_COUNT } =
      this.#app.client.welcome?.limits ?? {};
    const tooLarge = files.filter(({ data }) => data.size > file_bytes);
    const fitting = files.filter((file) => !tooLarge.includes(file));
    const all = [...this.all, ...fitting.map((file) => ({ ...file, key: ++lastKey }))];
    const extra = all.splice(attachments).length;
    const [first] = tooLarge;
    const problems = [
      first &&
        `${tooLarge.length > 1 ? `${tooLarge.length} files are` : `${quotedName(first)} is`} too large. A file can have up to ${sizeText(file_bytes)}.`,
      extra > 0 &&
        `A message can have ${attachments} files, so the last ${extra > 1 ? `${extra} were` : "one was"} left out.`,
    ].filter(Boolean);
    if (problems.length > 0) this.#app.showToast(problems.join(" "));
    this.all = all;
  }

  view() {
    const items = this.all.map((file) => {
      const { key, data } = file;
      const onclick = () => {
        this.all = this.all.filter((one) => one !== file);
      };
      return h(
        "li.file",
        { key },
        h("span.picture", {}, icon("file"), PICTURE_TYPE.test(data.type) && localPicture(data)),
        h("div.about", {}, fileNameLine("p", file), h("p.note", {}, sizeText(data.size))),
        iconButton("close", "Remove", { "aria-label": `Remove ${fileName(file)}`, onclick }),
      );
    });
    return items.length > 0 && h("ul.chosen", { "aria-label": "Files to send" }, items);
  }
}
