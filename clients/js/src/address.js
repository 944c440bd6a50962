// The server's URL. React Native's `URL` is incomplete and adds slashes, so `URL` is used only in a
// browser.

const URL_PARTS = /^ws(s?):\/\/(?:[^/?#]*@)?([^/?#\s]+)(\/[^?#]*)?(?:[?#]|$)/i;

/**
 * Returns `text` as a WebSocket URL, or undefined if it is not one.
 * @param {unknown} text
 */
export function socketUrl(text) {
  if (typeof text !== "string") return undefined;
  const base = globalThis.location?.href;
  try {
    const url = (base ? new URL(text, base).href : text.trim()).replace(/^http/i, "ws");
    return URL_PARTS.test(url) ? url : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns the host and path, normalized as `URL` does.
 * @param {string} url A result of `socketUrl`.
 */
export function hostAndPath(url) {
  const [, secure, host = "", path = "/"] = URL_PARTS.exec(url) ?? [];
  return host.toLowerCase().replace(secure ? /:443$/ : /:80$/, "") + path;
}

/**
 * Makes a path that the server gave absolute. A proxy's prefix before `/v1/ws` is kept.
 * @param {string} url A result of `socketUrl`.
 * @param {string} path Anything that does not begin with `/` is returned as it is.
 */
export function serverUrl(url, path) {
  if (!path.startsWith("/")) return path;
  const [, secure = "", host, socketPath = ""] = URL_PARTS.exec(url) ?? [];
  const prefix = /^(.*)\/v1\/ws$/.exec(socketPath)?.[1] ?? "";
  return `http${secure.toLowerCase()}://${host}${prefix}${path}`;
}
