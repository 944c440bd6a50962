const CACHE = "tidings-files";

/**
 * Lets the page open with no connection. Browsers allow that only over HTTPS or on this machine,
 * and some not in a private window. The chat works without it.
 */
export async function keepFilesForOffline() {
  if (!navigator.serviceWorker || navigator.serviceWorker.controller) return;
  const script = "service-worker.js";
  const rules = { createScriptURL: () => script };
  /** @type {any} */
  const { trustedTypes } = globalThis;
  const policy = trustedTypes?.createPolicy("service-worker", rules) ?? rules;
  // This first load did not pass through the worker.
  const code = performance
    .getEntriesByType("resource")
    .map(({ name }) => name)
    .filter((name) => /\/(web|js)\/.*\.(js|css)$/.test(name));
  await (await caches.open(CACHE)).addAll([...new Set(["./", "web/icon.svg", ...code])]);
  await navigator.serviceWorker.register(policy.createScriptURL(script));
}

/** The service worker's registration once it is active, or undefined if there is none. */
export async function activeWorker() {
  const registration = await navigator.serviceWorker?.getRegistration().catch(() => undefined);
  return registration && navigator.serviceWorker.ready;
}
