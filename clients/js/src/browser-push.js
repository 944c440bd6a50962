// This browser's Web Push subscription. All tabs share it, and it notifies one user at a time.

import { hostAndPath, socketUrl } from "./address.js";
import { TidingsError } from "./errors.js";
import { newKey } from "./fields.js";

/** @import { Session } from "./session.js" */

/**
 * Whose the subscription is. It is kept in `localStorage`, so that any tab can end it with no
 * connection, and leaves alone one that is another user's, or that the app has made for itself.
 * @typedef {object} Subscriber
 * @property {string} user
 * @property {string} device It is not the client's `device`, which may differ from tab to tab, or
 *   be the same in every browser.
 * @property {string} scope That of the service worker.
 */

/** @param {string} url */
const storageKey = (url) => `tidings-push:${hostAndPath(url)}`;

/**
 * @param {string} url
 * @returns {Subscriber | undefined}
 */
export function subscriberOf(url) {
  try {
    // Node warns of any use of its `localStorage`.
    if (!globalThis.navigator?.serviceWorker) return undefined;
    return JSON.parse(localStorage.getItem(storageKey(url)) ?? "");
  } catch {
    return undefined;
  }
}

/**
 * The user for whom `subscribeToPush` was last called in this browser, unless that has been ended.
 * @param {string} url As in the client's options.
 */
export function subscribedUser(url) {
  return subscriberOf(socketUrl(url) ?? "")?.user;
}

/**
 * @param {Session} session
 * @param {ServiceWorkerRegistration} registration
 */
export async function subscribe(session, { pushManager, scope }) {
  const { url } = session.options;
  const { vapid_key } = await session.request("push.list");
  /** @type {PushSubscription | undefined} */
  let made;
  try {
    let subscription = await pushManager.getSubscription();
    if (!subscription || keyOf(subscription) !== vapid_key) {
      await subscription?.unsubscribe();
      const options = { userVisibleOnly: true, applicationServerKey: vapid_key };
      subscription = made = await pushManager.subscribe(options);
    }
    const { user } = session;
    const last = subscriberOf(url);
    const device = last && last.user === user ? last.device : `web-${newKey()}`;
    const { endpoint, keys } = subscription.toJSON();
    const fields = { device, provider: "webpush", subscription: { endpoint, keys } };
    await session.request("push.register", fields);
    localStorage.setItem(storageKey(url), JSON.stringify({ user, device, scope }));
  } catch (error) {
    await made?.unsubscribe().catch(() => {});
    throw asTidingsError(error);
  }
}

/**
 * Ends the subscription in the browser, which needs no connection.
 * @param {string} url
 * @param {Subscriber} subscriber
 */
export async function endSubscription(url, { scope }) {
  try {
    const registration = await navigator.serviceWorker.getRegistration(scope);
    if (registration?.scope === scope)
      await (await registration.pushManager.getSubscription())?.unsubscribe();
  } catch (error) {
    throw asTidingsError(error);
  }
  forgetSubscriber(url);
}

/** @param {string} url */
export function forgetSubscriber(url) {
  localStorage.removeItem(storageKey(url));
}

/**
 * The server's key with which a subscription was made, in base64url.
 * @param {PushSubscription} subscription
 */
function keyOf({ options }) {
  const bytes = new Uint8Array(options.applicationServerKey ?? new ArrayBuffer(0));
  const base64 = btoa(String.fromCharCode(...bytes));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {unknown} cause */
function asTidingsError(cause) {
  if (cause instanceof TidingsError) return cause;
  return new TidingsError("browser", `the push subscription failed: ${cause}`, { cause });
}
