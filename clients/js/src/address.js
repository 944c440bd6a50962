// The server's URL. React Native's `URL` is incomplete and adds slashes, so only a page uses `URL`.

const PARTS = /^ws(s?):\/\/(?:[^/?#]*@)?([^/?#\s]+)(\/[^?#]*)?(?:[?#]|$)/i;

/**
 * Gives nothing if `text` is not the address of a WebSocket.
 * @param {unknown} text
 */
export function socketUrl(text) {
  if (typeof text !== "string") return undefined;
  const base = globalThis.location?.href;
  try {
    const url = (base ? new URL(text, base).href : text.trim()).replace(/^http/i, "ws");
    return PARTS.test(url) ? url : undefined;
  } catch {
    return undefined;
  }
}

/**
 * The host and path, as `URL` writes them.
 * @param {string} url One from `socketUrl`.
 */
export function hostAndPath(url) {
  const [, secure, host = "", path = "/"] = PARTS.exec(url) ?? [];
  return host.toLowerCase().replace(secure ? /:443$/ : /:80$/, "") + path;
}
