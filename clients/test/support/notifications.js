// A profile of the full Chromium, whose real service worker gets what the push service receives.

import assert from "node:assert/strict";
import { stubPushManager } from "./push.js";
import { until } from "./wait.js";

/** Chromium forgets a notification if anybody lists the notifications while it is being shown. */
const LOCK = "tidings-notifications";

export class NotifiedBrowser {
  #session;
  #registrationId;

  static async open(context, service, address) {
    const browser = new NotifiedBrowser(context, `http://${address}`);
    browser.push = await stubPushManager(context, service);
    await context.grantPermissions(["notifications"]);
    return browser;
  }

  constructor(context, origin) {
    this.context = context;
    this.origin = origin;
  }

  /** Waits for the next push, hands it to the worker, and returns it. */
  async deliver() {
    const push = JSON.parse(await until(() => this.push.subscription.received.shift()));
    await this.inject(push);
    return push;
  }

  /** Hands the worker a push that the server did not send just now. */
  async inject(push) {
    if (!this.#session) await this.#attach();
    await this.#session.send("ServiceWorker.deliverPushMessage", {
      origin: this.origin,
      registrationId: this.#registrationId,
      data: JSON.stringify(push),
    });
  }

  worker() {
    return until(() => this.context.serviceWorkers().at(-1));
  }

  async notifications() {
    return (await this.worker()).evaluate(async (lock) => {
      const list = () => globalThis.registration.getNotifications();
      return (await navigator.locks.request(lock, list)).map(({ title, body, silent }) => ({
        text: `${title} | ${body.replace(/[\u2068\u2069]/g, "")}`,
        silent,
      }));
    }, LOCK);
  }

  /** For a worker that does not take the lock by itself. */
  async lockWhileShowing() {
    await (await this.worker()).evaluate((lock) => {
      const { registration } = globalThis;
      const show = registration.showNotification.bind(registration);
      registration.showNotification = (...all) => navigator.locks.request(lock, () => show(...all));
    }, LOCK);
  }

  texts = async () => (await this.notifications()).map(({ text }) => text).sort();

  /**
   * Clicks the only notification. A script's click may not focus or open a window, so this returns
   * which of them the worker tried: "focus", or the address.
   */
  async click() {
    const [tried, ...more] = await (await this.worker()).evaluate(async () => {
      const { registration, clients, location, NotificationEvent, WindowClient } = globalThis;
      const [tried, work] = [[], []];
      clients.openWindow = (url) => tried.push(new URL(url, location).href);
      WindowClient.prototype.focus = () => tried.push("focus");
      const [notification] = await registration.getNotifications();
      const event = new NotificationEvent("notificationclick", { notification });
      dispatchEvent(Object.assign(event, { waitUntil: (promise) => work.push(promise) }));
      await Promise.all(work);
      return tried;
    });
    assert.deepEqual(more, []);
    return tried;
  }

  /** The session has a blank tab of its own, so that the site's tabs can be closed. */
  async #attach() {
    this.#session = await this.context.newCDPSession(await this.context.newPage());
    this.#session.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => {
      this.#registrationId ??= registrations[0]?.registrationId;
    });
    await this.#session.send("ServiceWorker.enable");
    await until(() => this.#registrationId);
  }
}
