// The part of the service worker that shows push notifications. It shares its global names with
// `service-worker.js`.

/** @import { PushNotification as Push } from "../js/src/index.js" */

/** A tab that is frozen does not answer, and a click may open a window only for a short time. */
const ANSWER_MS = 500;
/**
 * Pushes take turns, and pages with them. Chromium forgets a notification if anybody lists the
 * notifications while it is being shown.
 */
const LOCK = "tidings-notifications";

/** The service worker's types cannot be loaded beside a page's. @type {any} */
const scope = globalThis;

scope.addEventListener("push", (/** @type {any} */ event) => {
  const push = event.data?.json();
  if (push) event.waitUntil(navigator.locks.request(LOCK, () => receive(push)));
});
scope.addEventListener("notificationclick", (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(openChat(event.notification.data));
});
scope.addEventListener("pushsubscriptionchange", (/** @type {any} */ event) =>
  event.waitUntil(resubscribe(event)),
);

/** @param {Push} push */
async function receive(push) {
  const [shown] = await scope.registration.getNotifications({ tag: tagOf(push) });
  // A browser ends the subscription of a site whose pushes show nothing, unless a page is visible.
  if (push.type === "read" || (push.type === "deleted" && (await isPageVisible()))) {
    shown?.close();
  } else {
    const isRepeat = push.type === "message" && shown?.data.seq === push.seq;
    await show(push, push.silent || isRepeat || push.type === "deleted");
  }
  await navigator.setAppBadge?.(push.badge).catch(() => {});
  await tellPages({ type: "notified" });
}

/**
 * @param {Push} push
 * @param {boolean} silent
 */
function show(push, silent) {
  const [title, body] = wordsOf(push);
  const options = { body, tag: tagOf(push), data: push, silent, renotify: !silent };
  return scope.registration.showNotification(title, options);
}

/** @param {Push} push */
function tagOf({ conversation, type }) {
  return conversation ?? type;
}

/** @param {Push} push */
function wordsOf({ type, user, sender_name = "System", title, text }) {
  if (type === "test") return ["Tidings", "Notifications work on this device."];
  if (type === "deleted") return ["Tidings", "Message deleted"];
  if (user === undefined) return ["Tidings", "New message"];
  const said = text || "New message";
  // The marks keep a name from changing the writing direction of the text after it.
  return title ? [title, `\u2068${sender_name}\u2069: ${said}`] : [sender_name, said];
}

/** @param {Push} push */
async function openChat({ user = "", conversation, thread_seq }) {
  const thread = thread_seq ? `&thread=${thread_seq}` : "";
  const hash = conversation ? `#in=${conversation}${thread}` : "";
  const pages = await openPages();
  // Each tab may be another user's.
  const answers = await Promise.all(pages.map((page) => isPageOf(user, page)));
  const page = pages.find((_, index) => answers[index]);
  if (!page)
    return scope.clients.openWindow(`./?${new URLSearchParams({ notified: user })}${hash}`);
  page.postMessage({ type: "open", hash });
  return page.focus();
}

/**
 * @param {string} user Empty for whoever has switched notifications on.
 * @param {any} page
 * @returns {Promise<boolean>}
 */
function isPageOf(user, page) {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    page.postMessage({ type: "is-user", user }, [port2]);
    setTimeout(resolve, ANSWER_MS, false);
  });
}

/**
 * The worker has no token, so a page has to tell the server: now if one is open, or at its start.
 * @param {{ oldSubscription?: PushSubscription, newSubscription?: PushSubscription }} change
 */
async function resubscribe({ oldSubscription, newSubscription }) {
  if (oldSubscription && !newSubscription)
    await scope.registration.pushManager.subscribe(oldSubscription.options).catch(() => {});
  await tellPages({ type: "subscription-changed" });
}

/** @returns {Promise<any[]>} The one that had the focus last comes first. */
function openPages() {
  return scope.clients.matchAll({ type: "window", includeUncontrolled: true });
}

async function isPageVisible() {
  return (await openPages()).some((page) => page.visibilityState === "visible");
}

/** @param {{ type: string }} message */
async function tellPages(message) {
  for (const page of await openPages()) page.postMessage(message);
}
