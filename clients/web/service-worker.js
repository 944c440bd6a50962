// Serves the page's own files when there is no connection. It never stores a message or a token,
// and leaves attachments alone, which must stop loading when their message is deleted.

const CACHE = "tidings-files";
/** On a network that answers nothing, the page opens from the cache after this long. */
const NETWORK_MS = 4000;

/** The service worker's types cannot be loaded beside a page's. @type {any} */
const worker = globalThis;
/**
 * The pages that opened from the cache. They get all their files from it, so that they wait for the
 * network only once.
 * @type {Set<string>}
 */
const offlinePages = new Set();

// Firefox before 147 cannot run a worker that is a module, so this is not an `import`.
const rules = { createScriptURL: () => "web/notification-worker.js" };
const policy = worker.trustedTypes?.createPolicy("service-worker", rules) ?? rules;
worker.importScripts(policy.createScriptURL(""));

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("fetch", (/** @type {any} */ event) => {
  const { method, url } = event.request;
  const path =
    url.startsWith(worker.registration.scope) && url.slice(worker.registration.scope.length);
  if (method === "GET" && path !== false && /^(web\/|js\/|[?#]|$)/.test(path))
    event.respondWith(respond(event));
});

/**
 * The network comes first, so that a new release shows at the next load.
 * @param {{ request: Request, clientId: string, resultingClientId: string }} event
 */
async function respond({ request, clientId, resultingClientId }) {
  const cache = await caches.open(CACHE);
  // A query or a fragment may name a user.
  const key = request.url.replace(/[?#].*/, "");
  const isPage = request.mode === "navigate";
  const cached = await cache.match(key);
  if (cached && !isPage && offlinePages.has(clientId)) return cached;
  const fetching = fetch(request);
  const late = new Promise((resolve) => cached && isPage && setTimeout(resolve, NETWORK_MS));
  const response = await Promise.race([fetching.catch(() => undefined), late]);
  if (cached && !(response?.status < 500)) {
    if (isPage) offlinePages.add(resultingClientId);
    return cached;
  }
  // A response remembers its address, so a copy is stored. The storage may be full.
  if (response?.ok) cache.put(key, new Response(response.clone().body, response)).catch(() => {});
  return fetching;
}
