export { Client } from "./client.js";
export { TidingsError } from "./errors.js";
export * from "./protocol.js";
export { ChatState } from "./state/chat-state.js";
export { webStorage } from "./storage.js";

/** @typedef {import("./send-types.js").Bond} Bond */
/** @typedef {import("./errors.js").Code} Code */
/** @typedef {import("./listeners.js").Status} Status */
/** @typedef {import("./listeners.js").Updates} Updates */
/** @typedef {import("./options.js").Options} Options */
/** @typedef {import("./send-types.js").Outgoing} Outgoing */
/** @typedef {import("./storage.js").Storage} Storage */
/** @typedef {import("./state/chat-state.js").Snapshot} Snapshot */
/** @typedef {import("./state/conversation-list.js").Target} Target */
/** @typedef {import("./state/list-windows.js").Filter} Filter */
/** @typedef {import("./state/list-windows.js").List} List */
/** @typedef {import("./state/timeline.js").Timeline} Timeline */
