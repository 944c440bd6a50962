export { subscribedUser } from "./browser-push.js";
export { Client } from "./client.js";
export { TidingsError } from "./errors.js";
export { onScreen } from "./on-screen.js";
export * from "./protocol.js";
export { ChatState } from "./state/chat-state.js";
export { mentionsUser } from "./state/revisions.js";
export { indexOfSeq, messageAt } from "./state/timeline.js";
export { indexedDbStorage, webStorage } from "./storage.js";

/** @typedef {import("./send-types.js").Bond} Bond */
/** @typedef {import("./errors.js").Code} Code */
/** @typedef {import("./state/list-windows.js").Filter} Filter */
/** @typedef {import("./file-urls.js").FileUrls} FileUrls */
/** @typedef {import("./file-types.js").ForwardedFile} ForwardedFile */
/** @typedef {import("./file-types.js").NewFile} NewFile */
/** @typedef {import("./file-types.js").OutgoingFile} OutgoingFile */
/** @typedef {import("./file-types.js").UploadOptions} UploadOptions */
/** @typedef {import("./options.js").Options} Options */
/** @typedef {import("./state/timeline.js").Place} Place */
/** @typedef {import("./state/chat-state.js").StateOptions} StateOptions */
/** @typedef {import("./listeners.js").Status} Status */
/** @typedef {import("./state/conversation-list.js").Target} Target */

/**
 * @template [Value=string]
 * @typedef {import("./storage.js").Storage<Value>} Storage
 */
/**
 * @template [Body=any]
 * @typedef {import("./file-types.js").SendFields<Body>} SendFields
 */
/**
 * @template Item
 * @typedef {import("./state/live-list.js").Items<Item>} Items
 */
/**
 * @template [Body=any]
 * @typedef {import("./state/list-windows.js").List<Body>} List
 */
/**
 * @template [Body=any]
 * @typedef {import("./stream.js").MessageStream<Body>} MessageStream
 */
/**
 * @template [Body=any]
 * @typedef {import("./send-types.js").Outgoing<Body>} Outgoing
 */
/**
 * @template [Body=any]
 * @typedef {import("./state/snapshot.js").Snapshot<Body>} Snapshot
 */
/**
 * @template [Body=any]
 * @typedef {import("./state/timeline.js").Timeline<Body>} Timeline
 */
/**
 * @template [Body=any]
 * @typedef {import("./listeners.js").Updates<Body>} Updates
 */
