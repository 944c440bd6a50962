// The shapes of a send: as the app sees it, and as it is kept in the app's storage.

/** @import { Code, TidingsError } from "./errors.js" */
/** @import { OutgoingFile, QueuedFile } from "./file-types.js" */
/** @import { MessageSendFields, Sent } from "./protocol.js" */

/**
 * Identifies the recipient of a direct message, because someone else may get an erased user's name.
 * @typedef {object} Bond
 * @property {string} conversation The id of a direct conversation.
 * @property {number} at A time by the server's clock. A peer who joined later is a different
 *   person.
 */

/**
 * A send, as the app sees it.
 * @template [Body=any]
 * @typedef {object} Outgoing
 * @property {string} id Identifies the send in this client and in storage. The server never sees
 *   it.
 * @property {number} at When it was queued.
 * @property {MessageSendFields<Body> & { key: string }} fields
 * @property {OutgoingFile[]} [files] With their progress.
 * @property {Bond} [bond] The recipient, if the send is to a direct conversation that existed.
 * @property {{ reason: TidingsError, until: number }} [held] Set when slow mode, the before-send
 *   hook or a file's quota has told it to wait. `until` is by this device's clock.
 * @property {Sent} [sent] Set once the server has stored it.
 * @property {TidingsError} [error] Set once it has failed permanently.
 */

/**
 * A send in the queue. This is a stored format: later releases must read it.
 * @typedef {object} QueuedSend
 * @property {1 | 3} version It is 3 with `files`, which an older release would leave out.
 * @property {string} id
 * @property {number} at When it was queued.
 * @property {number} order Like `at`, but it increases even if the clock goes back.
 * @property {boolean} isOwnKey The app chose the key, so an earlier run may have used it.
 * @property {MessageSendFields & { key: string }} fields
 * @property {QueuedFile[]} [files]
 * @property {Bond} [bond]
 * @property {string} [holder] The last client that was online with it, and so may have sent it.
 *   Empty if none has been.
 * @property {boolean} [keep] If it fails, it stays in storage until it is dismissed.
 */

/**
 * A send that failed or was withdrawn, and that no tab may send any more. A withdrawn one has no
 * `fields`. This is a stored format too.
 * @typedef {object} FailedRecord
 * @property {2} version
 * @property {string} id
 * @property {number} at
 * @property {QueuedSend["fields"]} [fields]
 * @property {OutgoingFile[]} [files]
 * @property {Bond} [bond]
 * @property {{ code: Code, message: string, field?: string }} error
 */

export {};
