import { endSubscription, forgetSubscriber, subscriberOf } from "./browser-push.js";
import { Connection } from "./connection.js";
import { ownerKey, StorageQueue } from "./storage-queue.js";

/** @import { TidingsError } from "./errors.js" */
/** @import { Link } from "./link.js" */
/** @import { ResolvedOptions } from "./options.js" */

/** How long signing out, or switching off, waits for the server. */
const ENDING_MS = 3000;

/** The names under which this device may be registered for push notifications, and their end. */
export class PushDevices {
  #options;
  #prefix;
  #queue;
  /** @type {Set<string>} */
  #names = new Set();

  /**
   * @param {ResolvedOptions} options
   * @param {(error: TidingsError) => void} onError
   */
  constructor(options, onError) {
    this.#options = options;
    this.#prefix = `tidings-device:${ownerKey(options)}:`;
    this.#queue = new StorageQueue(options.timeoutMs, onError);
    if (options.device) this.#names.add(options.device);
  }

  /**
   * Call it before `push.register` is sent, which may take effect with no answer.
   * @param {string} device
   */
  note(device) {
    this.#names.add(device);
    this.#queue.add(() => this.#options.storage?.save(this.#prefix + device, device));
  }

  /**
   * Ends the browser's subscription, if it is the user's.
   * @param {string | undefined} user
   * @param {(device: string) => Promise<unknown>} unregister
   */
  async unsubscribe(user, unregister) {
    const subscriber = this.#subscriber(user);
    if (!subscriber) return;
    await endSubscription(this.#options.url, subscriber);
    // A server that is not told learns it from the push service.
    await atMost(ENDING_MS, unregister(subscriber.device));
  }

  /**
   * Ends all of this device's notifications, as far as it can. It never fails.
   * @param {string | undefined} user
   * @param {Link | undefined} link With none, it tries once to connect.
   */
  async end(user, link) {
    const { url } = this.#options;
    const subscriber = this.#subscriber(user);
    if (subscriber) this.#names.add(subscriber.device);
    /** @type {Connection | undefined} */
    let connection;
    let isLate = false;
    const unregister = async () => {
      await this.#takeStored();
      const devices = [...this.#names];
      this.#names.clear();
      if (devices.length === 0 || isLate) return;
      link ??= await new Promise((resolve) => {
        connection = connectOnce(this.#options, user, resolve);
      });
      for (const device of devices)
        await new Promise((done) => link?.request("push.unregister", { device }, done) ?? done(0));
    };
    const work = [unregister(), subscriber && endSubscription(url, subscriber)];
    await atMost(ENDING_MS, Promise.allSettled(work));
    isLate = true;
    connection?.stop();
    if (this.#subscriber(user)) forgetSubscriber(url);
  }

  /** Adds the names that earlier runs and other tabs have registered. */
  #takeStored() {
    const { storage } = this.#options;
    return this.#queue.add(async () => {
      const stored = (await storage?.load(this.#prefix)) ?? [];
      for (const device of stored) this.#names.add(device);
      for (const device of stored) await storage?.remove(this.#prefix + device);
    });
  }

  /** @param {string | undefined} user A client that has never connected may not know its user. */
  #subscriber(user) {
    const subscriber = subscriberOf(this.#options.url);
    return user === undefined || subscriber?.user === user ? subscriber : undefined;
  }
}

/**
 * The client's own connection would also send the messages that signing out is about to remove.
 * @param {ResolvedOptions} options
 * @param {string | undefined} user
 * @param {(link?: Link) => void} done It gets no link if the attempt fails, or is for another user.
 */
function connectOnce(options, user, done) {
  const failed = () => {
    connection.stop();
    done();
  };
  const connection = new Connection(options, {
    hello: () => ({ start: "now" }),
    onConnected: (link, welcome) => done(!user || user === welcome.user ? link : undefined),
    onFrame: () => {},
    onDisconnected: failed,
    onEnded: failed,
    onError: failed,
  });
  connection.start();
  return connection;
}

/**
 * Resolves once `work` has ended in any way, or the time has passed.
 * @param {number} ms
 * @param {Promise<unknown>} work
 */
function atMost(ms, work) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    work.catch(() => {}).then(() => resolve(clearTimeout(timer)));
  });
}
