import { serverUrl } from "./address.js";

/** @import { AttachmentGetFields, Download } from "./protocol.js" */

/** @typedef {Pick<Download, "url" | "thumbnail_url">} FileUrls */

const MAX_KEPT = 2000;
/** A URL is not handed out in its last minute, or in the last quarter of a shorter life. */
const MARGIN_MS = 60_000;

/** The URLs of files. Callers share them, since each costs a request. */
export class FileUrlCache {
  #url;
  #request;
  /** Oldest first. @type {Map<string, { urls: Promise<FileUrls>, until: number }>} */
  #known = new Map();

  /**
   * @param {string} url The WebSocket's.
   * @param {(fields: AttachmentGetFields) => Promise<Download>} request
   */
  constructor(url, request) {
    this.#url = url;
    this.#request = request;
  }

  /**
   * @param {AttachmentGetFields} fields
   * @param {boolean} isFresh Only an answer that is still to come will do.
   */
  get(fields, isFresh) {
    const key = JSON.stringify(fields);
    const known = this.#known.get(key);
    // This reads the wall clock, which goes on while the device sleeps.
    if (known && (isFresh ? known.until === Infinity : Date.now() < known.until)) return known.urls;
    const askedAt = Date.now();
    const urls = this.#request(fields).then(
      ({ url, thumbnail_url, expires_in_ms }) => {
        entry.until = askedAt + expires_in_ms - Math.min(MARGIN_MS, expires_in_ms / 4);
        return {
          url: serverUrl(this.#url, url),
          thumbnail_url: thumbnail_url && serverUrl(this.#url, thumbnail_url),
        };
      },
      (error) => {
        entry.until = 0;
        throw error;
      },
    );
    const entry = { urls, until: Infinity };
    this.#known.delete(key);
    this.#known.set(key, entry);
    if (this.#known.size > MAX_KEPT) this.#known.delete(this.#known.keys().next().value ?? "");
    return urls;
  }
}
