import { serverUrl } from "./address.js";
import { retryDelay } from "./backoff.js";
import { isTransient, TidingsError } from "./errors.js";
import { sendRest, terminate, unreadable } from "./tus.js";

/** @import { QueuedFile } from "./file-types.js" */
/** @import { Link } from "./link.js" */

/**
 * @typedef {object} Steps
 * @property {(link: Link) => Promise<{ attachment: string, upload_url?: string }>} create
 * @property {AbortSignal} [signal]
 * @property {() => void} [changed] The file's `upload` has changed.
 * @property {() => void} progressed The file's `uploaded` has changed.
 * @property {(error: TidingsError) => void} limited A quota makes it wait. This may throw instead.
 */

/** A server that keeps losing an upload would otherwise get the file for ever. */
export const MAX_RESTARTS = 3;
const DELETE_TRIES = 4;

/** Gets files to the server, through outages. It rests while the client has no connection. */
export class Uploader {
  #url;
  /** @type {Link | undefined} */
  #link;
  /** Fires when the link is lost, which shows a dead network sooner than HTTP does. @type {AbortController | undefined} */
  #linkLost;
  /** @type {TidingsError | undefined} */
  #closedError;
  /** @type {Set<() => void>} */
  #sleepers = new Set();

  /** @param {string} url The WebSocket's. */
  constructor(url) {
    this.#url = url;
  }

  /** @param {Link | undefined} link */
  setLink(link) {
    this.#linkLost?.abort();
    [this.#link, this.#linkLost] = [link, undefined];
    for (const wake of this.#sleepers) wake();
  }

  /** @param {TidingsError} error */
  end(error) {
    this.#closedError = error;
    this.setLink(undefined);
  }

  /**
   * Resolves once the file's `upload` is whole.
   * @param {QueuedFile} file
   * @param {Steps} steps
   */
  async upload(file, steps) {
    let [failures, restarts, furthest] = [0, 0, 0];
    while (!file.upload?.isWhole) {
      const link = await this.#untilOnline(steps.signal);
      try {
        await this.#attempt(file, link, steps);
      } catch (thrown) {
        const error = /** @type {TidingsError} */ (thrown);
        if (error.code === "not_found" && file.upload && ++restarts <= MAX_RESTARTS) {
          [file.upload, furthest] = [undefined, 0];
          continue;
        }
        if (!isTransient(error)) throw error;
        if (error.code === "rate_limited") steps.limited(error);
        if (file.uploaded > furthest) [furthest, failures] = [file.uploaded, 0];
        if (this.#link)
          await this.#sleep(steps.signal, retryDelay(error, failures++, Math.random()));
      }
    }
  }

  /**
   * Gives an upload's bytes back to the user's quota. If that fails, the upload expires by itself.
   * @param {QueuedFile} file
   */
  async remove({ upload }) {
    for (let failures = 0; upload?.url && failures < DELETE_TRIES; failures++) {
      try {
        await this.#untilOnline();
        await terminate(serverUrl(this.#url, upload.url));
        return;
      } catch (thrown) {
        const error = /** @type {TidingsError} */ (thrown);
        if (!isTransient(error)) return;
        if (this.#link) await this.#sleep(undefined, retryDelay(error, failures, Math.random()));
      }
    }
  }

  /**
   * @param {QueuedFile} file
   * @param {Link} link
   * @param {Steps} steps
   */
  async #attempt(file, link, { create, signal, changed, progressed }) {
    this.#linkLost ??= new AbortController();
    const signals = [this.#linkLost.signal, signal ?? []].flat();
    const isNew = !file.upload;
    if (!file.upload) {
      if (!file.data && !file.forward) throw unreadable();
      const { attachment, upload_url: url } = await create(link);
      file.upload = { attachment, url };
      changed?.();
    }
    /** @param {number} bytes */
    const onProgress = (bytes) => {
      file.uploaded = bytes;
      progressed();
    };
    const { upload } = file;
    if (upload.url)
      await sendRest(serverUrl(this.#url, upload.url), file, { isNew, signals, onProgress });
    upload.isWhole = true;
    changed?.();
    onProgress(file.size);
  }

  /** @param {AbortSignal} [signal] */
  async #untilOnline(signal) {
    for (;;) {
      if (this.#closedError) throw this.#closedError;
      if (signal?.aborted) throw cancelled();
      if (this.#link) return this.#link;
      await this.#sleep(signal);
    }
  }

  /**
   * Ends early when the link changes or the signal fires.
   * @param {AbortSignal | undefined} signal
   * @param {number} [ms]
   */
  #sleep(signal, ms) {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve(undefined);
      };
      const timer = ms === undefined ? undefined : setTimeout(wake, ms);
      this.#sleepers.add(wake);
      signal?.addEventListener("abort", wake);
      if (signal?.aborted) wake();
    });
  }
}

export const cancelled = () => new TidingsError("withdrawn", "the upload was cancelled");
