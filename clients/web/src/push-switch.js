import { subscribedUser } from "../../js/src/index.js";
import { SERVER_URL } from "./login.js";

/** @import { TidingsError } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** These say nothing about the subscription, so it is registered again at the next connection. */
const PASSING = ["timeout", "disconnected", "unavailable", "rate_limited", "closed"];

/** Whether this browser notifies this user. It has one subscription for all its tabs and users. */
export class PushSwitch {
  isSupported = "PushManager" in globalThis && "Notification" in globalThis;
  isBusy = false;
  /** Why the last attempt to subscribe or unsubscribe failed. @type {TidingsError | undefined} */
  error;
  #app;
  #worker;
  /** The browser may have changed the subscription, and the server may have dropped it. */
  #mustRenew = true;

  /**
   * @param {App} app
   * @param {Promise<ServiceWorkerRegistration | undefined>} worker
   */
  constructor(app, worker) {
    this.#app = app;
    this.#worker = worker;
    worker.then((registration) => {
      this.isSupported &&= registration !== undefined;
      app.redraw();
    });
    app.client.on("status", () => this.#renew());
    navigator.serviceWorker?.addEventListener("message", ({ data }) => {
      if (data.type !== "subscription-changed") return;
      this.#mustRenew = true;
      this.#renew();
    });
    // The user comes back from the browser's settings, where they may have changed the permission.
    addEventListener("focus", app.redraw);
  }

  /** The user whom this browser notifies. */
  get owner() {
    return subscribedUser(SERVER_URL);
  }

  get isOn() {
    return this.owner === this.#app.user;
  }

  get isOffered() {
    return this.#app.may("push.register") && this.#app.may("push.list");
  }

  get isBlocked() {
    return Notification.permission === "denied";
  }

  turnOn() {
    return this.#attempt(async () => {
      // A browser asks only in answer to a click, so nothing may be awaited before this.
      if ((await Notification.requestPermission()) !== "granted") return;
      await this.#subscribe();
      // What is on show is the last owner's.
      await this.#app.notifications.clear();
    });
  }

  turnOff() {
    return this.#attempt(async () => {
      await this.#app.client.unsubscribeFromPush();
      await this.#app.notifications.clear();
    });
  }

  async #renew() {
    if (!this.#mustRenew || !this.#app.isOnline || !this.isOn || !this.isSupported) return;
    this.#mustRenew = false;
    if (Notification.permission !== "granted") await this.turnOff();
    else if (this.isOffered) await this.#attempt(() => this.#subscribe());
    this.#mustRenew ||= PASSING.includes(this.error?.code ?? "");
  }

  async #subscribe() {
    const registration = await this.#worker;
    if (registration) await this.#app.client.subscribeToPush(registration);
  }

  /** @param {() => Promise<void>} change */
  async #attempt(change) {
    [this.isBusy, this.error] = [true, undefined];
    this.#app.redraw();
    try {
      await change();
    } catch (error) {
      this.error = /** @type {TidingsError} */ (error);
    }
    this.isBusy = false;
    this.#app.redraw();
  }
}
