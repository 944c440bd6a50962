// The files in a message, and in a send that waits.

import { fileNameLine } from "./components.js";
import { h } from "./dom.js";
import { fileActions } from "./file-actions.js";
import { fileName, isPicture, PICTURE_TYPE, sizeText } from "./file-format.js";
import { icon } from "./icons.js";
import { localPicture, localShapes, pictureGrid, pictureTile, placeholder } from "./pictures.js";
import { player } from "./player.js";
import { showViewer } from "./viewer.js";

/** @import { Message, Outgoing, OutgoingFile } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */
/** @import { Child } from "./dom.js" */
/** @import { FileFacts } from "./file-format.js" */

/**
 * @param {App} app
 * @param {Message} message
 * @param {() => readonly Message[]} neighbours The messages whose pictures the viewer steps through.
 * @param {boolean} [isTabbable]
 */
export function attachmentsOf(app, message, neighbours, isTabbable = true) {
  const { attachments = [] } = message;
  if (attachments.length === 0) return undefined;
  const tabindex = isTabbable ? 0 : -1;
  const mayLoad = app.may("attachment.get");
  const pictures = attachments.filter((file) => mayLoad && isPicture(file));
  const tiles = pictures.map((file) =>
    pictureTile(app, message, file, { tabindex, onclick: () => showViewer(app, neighbours, file) }),
  );
  const others = attachments
    .filter((file) => !pictures.includes(file))
    .map((file) => [
      mayLoad && player(app, message, file, tabindex),
      fileCard(file, fileActions(app, message, file, tabindex)),
    ]);
  return h("div.files", {}, pictureGrid(pictures, tiles), others);
}

/** @param {Outgoing} send */
export function pendingFiles({ files }) {
  if (!files) return undefined;
  /** @param {OutgoingFile} file */
  const isShown = ({ data, forward, content_type }) =>
    forward ? isPicture(forward) : data && PICTURE_TYPE.test(content_type);
  const pictures = files.filter(isShown);
  const shapes = pictures.map(
    ({ data, forward }) => (data && localShapes.get(data)) ?? forward ?? {},
  );
  const tiles = pictures.map((file) =>
    h(
      "div.picture",
      { key: file.id, role: "img", "aria-label": fileName(file) },
      file.data ? localPicture(file.data) : placeholder(file.forward),
    ),
  );
  const cards = files.filter((file) => !isShown(file)).map((file) => fileCard(file));
  return h("div.files", {}, pictureGrid(shapes, tiles), cards);
}

/** @param {readonly OutgoingFile[]} files */
export function uploadProgress(files) {
  /** @param {"size" | "uploaded"} field */
  const sum = (field) => files.reduce((total, file) => total + file[field], 0);
  const value = Math.floor((100 * sum("uploaded")) / Math.max(1, sum("size")));
  return h(
    "span.upload",
    {},
    h("progress", { max: 100, value, "aria-label": "Upload" }),
    h("span", { "aria-hidden": true }, `${value}%`),
  );
}

/**
 * @param {FileFacts} file
 * @param {Child} [actions]
 */
function fileCard(file, actions) {
  return h(
    "div.file",
    {},
    icon("file"),
    h("div.about", {}, fileNameLine("p", file), h("p.note", {}, sizeText(file.size))),
    actions,
  );
}

/**
 * If the server could not decode a picture of this send, gives its files with that one as a plain
 * file, which is not decoded.
 * @param {Outgoing} send
 * @param {{ file_bytes: number } | undefined} limits
 */
export function withPlainFile({ error, files = [] }, limits) {
  const refused = files.find((_, index) => error?.field === `files[${index}]`);
  if (!refused || refused.forward || !/^(image\/|$)/.test(refused.content_type)) return undefined;
  const isBomb = error?.code === "too_large" && refused.size <= (limits?.file_bytes ?? 0);
  if (error?.code !== "bad_request" && !isBomb) return undefined;
  return files.map((file) =>
    file === refused ? { ...file, content_type: "application/octet-stream" } : file,
  );
}
