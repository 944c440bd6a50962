/** @import { Event, PushNotification as Push } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** The service worker holds it while it shows a notification, and says why. */
const LOCK = "tidings-notifications";

/**
 * Keeps the browser's notifications and the app's badge up to date, and follows a click on one. No
 * push tells a browser that a message was read, so only an open page can close its notification.
 */
export class ShownNotifications {
  #app;
  #worker;
  /** What was on show at the last look. Most changes of the state then need no other. @type {Push[]} */
  #shown = [];
  /** @type {number | undefined} */
  #badge;

  /**
   * @param {App} app
   * @param {Promise<ServiceWorkerRegistration | undefined>} worker
   */
  constructor(app, worker) {
    this.#app = app;
    this.#worker = worker;
    app.state.subscribe(() => {
      this.#updateBadge();
      if (this.#shown.some(this.#isOver)) this.#closeOwn(this.#isOver);
    });
    app.client.on("event", (event) => {
      /** @param {Push} push */
      const isEnded = (push) => endsNotification(event, push, app.user);
      if (this.#shown.some(isEnded)) this.#closeOwn(isEnded);
    });
    navigator.serviceWorker?.addEventListener("message", (message) => this.#onMessage(message));
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden) this.#closeOwn(this.#isOver);
    });
    this.#closeOwn(this.#isOver);
  }

  /** Removes all notifications and the badge, whoever they were for. */
  async clear() {
    this.#badge = undefined;
    navigator.clearAppBadge?.().catch(() => {});
    await this.#close(() => true);
    this.#updateBadge();
  }

  /** @param {MessageEvent} message From the service worker. */
  #onMessage({ data, ports }) {
    const app = this.#app;
    if (data.type === "is-user")
      ports[0]?.postMessage((data.user || app.pushSwitch.owner) === app.user);
    if (data.type === "open" && data.hash) {
      app.closeDialogs();
      location.hash = data.hash;
    }
    if (data.type === "notified") {
      // The worker has set the badge too.
      this.#badge = undefined;
      this.#closeOwn(this.#isOver);
    }
  }

  #updateBadge() {
    const { loaded, unread } = this.#app.state.getSnapshot();
    if (!loaded || unread === this.#badge || !this.#app.pushSwitch.isOn) return;
    this.#badge = unread;
    navigator.setAppBadge?.(unread).catch(() => {});
  }

  /** @param {Push} push */
  #isOver = ({ type, conversation, seq = 0, thread_seq }) => {
    // The browser has to see that the push showed something, unless a page is visible.
    if (type === "deleted") return !document.hidden;
    if (conversation === undefined) return false;
    const { state } = this.#app;
    const entry = state.entry({ conversation });
    if (entry?.last?.deleted && entry.last.seq === seq) return true;
    const marks = thread_seq
      ? state
          .threads()
          .items.find((one) => one.conversation === conversation && one.thread_seq === thread_seq)
      : entry;
    return marks !== undefined && marks.read_seq >= seq;
  };

  /** @param {(push: Push) => boolean} isOver */
  #closeOwn(isOver) {
    if (this.#app.pushSwitch.isOn) this.#close(isOver);
  }

  /** @param {(push: Push) => boolean} isOver */
  async #close(isOver) {
    const registration = await this.#worker;
    if (!registration) return;
    await navigator.locks.request(LOCK, async () => {
      const all = await registration.getNotifications().catch(() => []);
      this.#shown = [];
      for (const notification of all) {
        if (isOver(notification.data)) notification.close();
        else this.#shown.push(notification.data);
      }
    });
  }
}

/**
 * The state holds only the latest messages, conversations and threads, and events tell of the rest.
 * @param {Event} event
 * @param {Push} push
 * @param {string} me
 */
function endsNotification(event, { type, conversation, seq = 0, thread_seq }, me) {
  if (type !== "message" || !("conversation" in event) || event.conversation !== conversation)
    return false;
  switch (event.type) {
    case "receipt":
      return event.user === me && !thread_seq && (event.read_seq ?? 0) >= seq;
    case "thread.marked":
      return event.thread_seq === thread_seq && event.read_seq >= seq;
    case "message.deleted":
      return event.seq === seq;
    case "conversation.cleared":
      return event.last_seq >= seq;
    case "membership":
      return event.change === "removed" && event.users.includes(me);
    default:
      return event.type === "conversation.deleted";
  }
}
