import { socketUrl } from "./address.js";
import { TidingsError } from "./errors.js";
import { isStorage } from "./storage.js";

/** @import { Backoff } from "./backoff.js" */
/** @import { StoredFile } from "./file-storage.js" */
/** @import { Socket } from "./link.js" */
/** @import { Storage } from "./storage.js" */
/** @import { TokenSource } from "./tokens.js" */

/**
 * @typedef {object} Options
 * @property {string} url Such as `wss://chat.example.com/v1/ws`. On a page it may be relative.
 * @property {TokenSource} token A JWT, or a function that fetches a fresh one.
 * @property {string | number | bigint} [user] The user whom the tokens are for. `storage` needs it.
 * @property {Storage} [storage] Keeps unsent messages across reloads.
 * @property {Storage<StoredFile>} [fileStorage] Keeps their files too, such as `indexedDbStorage()`.
 * @property {string} [device] Names the cursor that the server saves for the next run.
 * @property {string} [cursor] Start after this `client.cursor` of an earlier run.
 * @property {"now"} [start] Skip the backlog.
 * @property {number} [timeoutMs] The limit for a request, a token and an attempt to connect.
 *   Default 30 s.
 * @property {number} [sendWithinMs] A send that has waited longer fails. Default 7 days.
 * @property {Backoff} [backoff] Between attempts to connect. Default 1 s, doubling to 15 s.
 * @property {new (url: string) => Socket} [WebSocket] For runtimes with no global `WebSocket`.
 */

/**
 * @typedef {Options & Required<Pick<Options, "timeoutMs" | "sendWithinMs" | "WebSocket">>
 *   & { user?: string }} ResolvedOptions
 */

/**
 * Checks the options and fills in the defaults.
 * @param {Options} options
 * @returns {ResolvedOptions}
 */
export function resolveOptions(options) {
  const {
    token,
    storage,
    fileStorage,
    timeoutMs = 30_000,
    sendWithinMs = 7 * 86_400_000,
    WebSocket = globalThis.WebSocket,
  } = options ?? {};
  const url = socketUrl(options?.url) ?? "";
  checkOption(url, "url", "like wss://chat.example.com/v1/ws");
  // The server reads a token's `sub: 42` as the user "42".
  const named = options.user ?? undefined;
  const isInteger = Number.isSafeInteger(named) || typeof named === "bigint";
  checkOption(
    isInteger || ["string", "undefined"].includes(typeof named),
    "user",
    "text or an integer",
  );
  const user = named?.toString();
  checkOption(
    ["string", "function"].includes(typeof token),
    "token",
    "a JWT, or a function that gives one",
  );
  checkOption(
    WebSocket,
    "WebSocket",
    'given where there is no global one, as from the package "ws"',
  );
  checkOption(!storage || user, "user", "given with `storage`, which is kept apart for each user");
  checkOption(
    !storage || isStorage(storage),
    "storage",
    "an object with `load`, `save` and `remove`, such as `webStorage(localStorage)`",
  );
  checkOption(
    !fileStorage || (storage && isStorage(fileStorage)),
    "fileStorage",
    "a storage such as `indexedDbStorage()`, and given with `storage`",
  );
  checkOption(timeoutMs > 0 && timeoutMs < 2 ** 31, "timeoutMs", "above 0 and below 2^31");
  checkOption(sendWithinMs > 0, "sendWithinMs", "above 0");
  return { ...options, url, user, timeoutMs, sendWithinMs, WebSocket };
}

/**
 * @param {unknown} condition
 * @param {keyof Options} field
 * @param {string} what
 */
function checkOption(condition, field, what) {
  if (!condition) throw new TidingsError("bad_request", `\`${field}\` must be ${what}`, { field });
}
