// Turns what the app gives into the files of a send, and refuses early what the server would.

import { TidingsError } from "./errors.js";
import { newKey, wellFormed } from "./fields.js";

/** @import { OutgoingFile, QueuedFile } from "./file-types.js" */
/** @import { Limits } from "./protocol.js" */

/**
 * It never throws, because a failed send must show its files too. `checkFiles` finds what is no file.
 * @param {unknown} files
 * @returns {QueuedFile[] | undefined} Undefined if there are none.
 */
export function describeFiles(files) {
  const described = [files ?? []].flat().map(describeFile);
  return described.length > 0 ? described : undefined;
}

/**
 * @param {any} given
 * @returns {QueuedFile}
 */
export function describeFile(given) {
  const file = isBlob(given) ? { data: given, name: /** @type {File} */ (given).name } : given;
  const { id, data, forward, from } = file ?? {};
  const { name, size, content_type } = forward ?? file ?? {};
  return {
    // A file of a failed send keeps its id, and so its bytes in the storage.
    id: id && "uploaded" in file ? id : newKey(),
    name: wellFormed(String(name ?? "file")),
    size: isBlob(data) ? data.size : forward || id ? size : NaN,
    content_type: content_type || data?.type || "",
    uploaded: 0,
    ...(isBlob(data) && { data }),
    ...(forward && { forward, from: { conversation: from?.conversation, seq: from?.seq } }),
  };
}

/**
 * @param {readonly OutgoingFile[]} files
 * @param {Limits | undefined} limits Unknown before the first connection.
 * @param {number} [others] How many attachments the message has besides.
 */
export function checkFiles(files, limits, others = 0) {
  const field = "files";
  if (limits && !limits.file_bytes)
    throw new TidingsError("forbidden", "this server stores no files", { field });
  if (limits && files.length + others > limits.attachments) {
    const message = `a message may have at most ${limits.attachments} files`;
    throw new TidingsError("too_large", message, { field });
  }
  for (const [index, { size, forward }] of files.entries()) {
    const field = fieldOfFile(index);
    if (!Number.isInteger(size))
      throw new TidingsError("bad_request", "a file must be a `File`, or have a `Blob` as `data`", {
        field,
      });
    if (limits && !forward && size > limits.file_bytes)
      throw new TidingsError("too_large", `a file may have at most ${limits.file_bytes} bytes`, {
        field,
      });
  }
}

/** @param {number} index */
export const fieldOfFile = (index) => `files[${index}]`;

/**
 * Whether the server has all of a send's files, as far as this client knows.
 * @param {{ files?: QueuedFile[] }} send
 */
export function isUploaded({ files }) {
  return !files || files.every(({ upload }) => upload?.isWhole);
}

/**
 * A storage for sends holds only text.
 * @template {OutgoingFile} File
 * @param {readonly File[] | undefined} files
 */
export function withoutData(files) {
  return files?.map((file) => ({ ...file, data: undefined }));
}

/**
 * `instanceof` would miss a `Blob` of another frame.
 * @param {any} value
 * @returns {value is Blob}
 */
function isBlob(value) {
  return typeof value?.size === "number" && typeof value.slice === "function";
}
