// The shapes of a file: as the app gives it, and as it waits in a send.

/** @import { Attachment, Message, MessageSendFields } from "./protocol.js" */

/**
 * A file to upload. Only a `File` has a name of its own.
 * @typedef {File | { data: Blob, name: string, content_type?: string }} NewFile
 */

/**
 * A file of another message.
 * @typedef {{ forward: Attachment, from: Pick<Message, "conversation" | "seq"> }} ForwardedFile
 */

/**
 * A file of a send. All but `data` is a stored format too.
 * @typedef {object} OutgoingFile
 * @property {string} id Identifies it in this client and in storage.
 * @property {string} name
 * @property {number} size
 * @property {string} content_type If it is empty, the server goes by the bytes.
 * @property {number} uploaded How many of its bytes have left.
 * @property {Blob} [data] After a reload it is absent until `fileStorage` has given it back.
 * @property {ForwardedFile["forward"]} [forward]
 * @property {ForwardedFile["from"]} [from]
 */

/**
 * @typedef {OutgoingFile & { upload?: { attachment: string, url?: string, isWhole?: boolean } }}
 *   QueuedFile
 */

/**
 * @template [Body=any]
 * @typedef {MessageSendFields<Body> & { files?: readonly (NewFile | ForwardedFile | OutgoingFile)[] }}
 *   SendFields
 */

/**
 * @typedef {object} UploadOptions
 * @property {AbortSignal} [signal] Cancels the upload, which then rejects with `withdrawn`.
 * @property {(uploaded: number, size: number) => void} [onProgress] In bytes.
 */

export {};
