// One HTTP request of an upload. Only `XMLHttpRequest` tells a browser's progress, and Node has only
// `fetch`.

import { TidingsError } from "./errors.js";

/**
 * @typedef {object} HttpRequest
 * @property {string} method
 * @property {string} url
 * @property {Record<string, string>} headers
 * @property {Blob} [body]
 * @property {(bytes: number) => void} [onProgress]
 */

/** @typedef {{ status: number, offset: string | null, text: string }} HttpAnswer */

/** The server gives up on a stalled upload after as long. */
const STALL_MS = 60_000;

/**
 * Rejects with `disconnected` if no answer comes, or if one of the signals fires.
 * @param {HttpRequest} request
 * @param {AbortSignal[]} signals
 * @returns {Promise<HttpAnswer>}
 */
export async function exchange(request, signals) {
  const controller = new AbortController();
  const abort = () => controller.abort();
  let timer = setTimeout(abort, STALL_MS);
  /** @param {number} bytes */
  const onProgress = (bytes) => {
    clearTimeout(timer);
    timer = setTimeout(abort, STALL_MS);
    request.onProgress?.(bytes);
  };
  for (const signal of signals) signal.addEventListener("abort", abort);
  try {
    if (signals.some(({ aborted }) => aborted)) throw new Error("aborted");
    const send = "XMLHttpRequest" in globalThis ? withXhr : withFetch;
    return await send({ ...request, onProgress }, controller.signal);
  } catch (cause) {
    throw new TidingsError("disconnected", "the upload was interrupted", { cause });
  } finally {
    clearTimeout(timer);
    for (const signal of signals) signal.removeEventListener("abort", abort);
  }
}

/**
 * @param {HttpRequest} request
 * @param {AbortSignal} signal
 * @returns {Promise<HttpAnswer>}
 */
function withXhr({ method, url, headers, body, onProgress }, signal) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, url);
    for (const [name, value] of Object.entries(headers)) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = ({ loaded }) => onProgress?.(loaded);
    xhr.onerror = xhr.onabort = xhr.ontimeout = reject;
    xhr.onload = () => {
      const { status, responseText: text } = xhr;
      resolve({
        status,
        text,
        offset: status < 300 ? xhr.getResponseHeader("Upload-Offset") : null,
      });
    };
    signal.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}

/**
 * @param {HttpRequest} request
 * @param {AbortSignal} signal
 * @returns {Promise<HttpAnswer>}
 */
async function withFetch({ method, url, headers, body }, signal) {
  // The chunk is read first, so that an unreadable file fails before any request is made.
  const response = await fetch(url, { method, headers, body: await body?.arrayBuffer(), signal });
  const offset = response.headers.get("Upload-Offset");
  return { status: response.status, offset, text: await response.text() };
}
