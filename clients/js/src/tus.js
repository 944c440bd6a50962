// The requests of tus 1.0, by which an upload goes on from where it was cut.

import { TidingsError } from "./errors.js";
import { exchange } from "./http.js";

/** @import { Code } from "./errors.js" */
/** @import { OutgoingFile } from "./file-types.js" */
/** @import { HttpRequest } from "./http.js" */

/** No more of a file than this is in memory. */
const CHUNK_BYTES = 4 * 2 ** 20;
const HEADERS = { "Tus-Resumable": "1.0.0" };

/**
 * The status decides, because the answer to `HEAD` has no body, and a proxy's has no JSON.
 * @type {Record<number, Code>}
 */
const CODES = {
  403: "forbidden",
  404: "not_found",
  408: "unavailable",
  409: "unavailable",
  410: "not_found",
  413: "too_large",
  429: "unavailable",
  507: "limit_reached",
};

/** @param {unknown} [cause] */
export function unreadable(cause) {
  return new TidingsError("unreadable", "the file can no longer be read", { cause });
}

/**
 * Sends what the server lacks of a file. It rejects with `not_found` if the upload is gone.
 * @param {string} url
 * @param {OutgoingFile} file
 * @param {{ isNew: boolean, signals: AbortSignal[], onProgress: (bytes: number) => void }} how
 */
export async function sendRest(url, { data, size }, { isNew, signals, onProgress }) {
  let offset = isNew ? 0 : await offsetAfter({ method: "HEAD", url, headers: HEADERS }, signals);
  while (offset < size) {
    if (!data) throw unreadable();
    const start = offset;
    onProgress(start);
    /** @type {HttpRequest} */
    const request = {
      method: "PATCH",
      url,
      headers: {
        ...HEADERS,
        "Content-Type": "application/offset+octet-stream",
        "Upload-Offset": `${start}`,
      },
      body: data.slice(start, Math.min(size, start + CHUNK_BYTES)),
      onProgress: (bytes) => onProgress(start + bytes),
    };
    offset = await offsetAfter(request, signals).catch(async (error) => {
      // A file that was changed or removed looks like a network failure, but never heals.
      const byte = data.slice(start, start + 1);
      await byte.arrayBuffer?.().catch((cause) => Promise.reject(unreadable(cause)));
      throw error;
    });
    if (offset <= start) throw new TidingsError("unavailable", "the upload did not advance");
  }
}

/** @param {string} url */
export function terminate(url) {
  return ask({ method: "DELETE", url, headers: HEADERS }, []);
}

/**
 * @param {HttpRequest} request
 * @param {AbortSignal[]} signals
 */
async function offsetAfter(request, signals) {
  const { offset } = await ask(request, signals);
  if (offset === null || !/^\d+$/.test(offset))
    throw new TidingsError("bad_request", "the upload's answer has no `Upload-Offset`");
  return Number(offset);
}

/**
 * @param {HttpRequest} request
 * @param {AbortSignal[]} signals
 */
async function ask(request, signals) {
  const answer = await exchange(request, signals);
  const { status, text } = answer;
  if (status < 300) return answer;
  let message = `the upload got the status ${status}`;
  try {
    message = JSON.parse(text).message ?? message;
  } catch {}
  throw new TidingsError(CODES[status] ?? (status < 500 ? "bad_request" : "unavailable"), message);
}
