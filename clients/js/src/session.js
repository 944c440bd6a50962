import { Connection } from "./connection.js";
import { TidingsError } from "./errors.js";
import { copyForWire, newKey } from "./fields.js";
import { FileUrlCache } from "./file-urls.js";
import { Inbox } from "./inbox.js";
import { Listeners } from "./listeners.js";
import { takesKey } from "./order.js";
import { Outbox } from "./outbox.js";
import { ProfileWatches } from "./profile-watches.js";
import { PushDevices } from "./push-devices.js";
import { Requests } from "./requests.js";
import { Shown } from "./shown.js";
import { Streams } from "./streams.js";
import { Uploader } from "./uploader.js";
import { Watches } from "./watches.js";

/** @import { Link } from "./link.js" */
/** @import { Status } from "./listeners.js" */
/** @import { ResolvedOptions } from "./options.js" */
/** @import { Frame, PresenceState, Welcome } from "./protocol.js" */

/** How long closing waits for the last acknowledgement and for the storage. */
const CLOSING_MS = 2000;

/** Lets `ChatState` find the session of a client. @type {WeakMap<object, Session>} */
export const sessions = new WeakMap();

/**
 * Holds the state that survives reconnects, and wires the outbox, inbox and connection together.
 */
export class Session {
  listeners = new Listeners();
  /** @type {Status} */
  status = { state: "connecting", throttled: false };
  /** @type {Welcome | undefined} */
  welcome;
  /** When `welcome` came, by this device's clock. */
  welcomedAt = 0;
  /** What `close` waits for. A listener for the status may add to it. @type {Set<unknown>} */
  closingWork = new Set();
  /** Each may make last requests, if the app closes a connected client. @type {Set<(link: Link) => unknown>} */
  onClosing = new Set();
  /** Each removes something that is stored for the user. @type {Set<() => unknown>} */
  onSignOut = new Set([() => this.outbox.clearStorage()]);
  profileWatches = new ProfileWatches(this.listeners);
  streams = new Streams();
  #requests;
  #shown = new Shown();
  #watches = new Watches(this.listeners);
  /** @type {Link | undefined} */
  #link;
  /** @type {PresenceState | undefined} */
  #presence;
  /** @type {Promise<void> | undefined} */
  #closing;

  /** @param {ResolvedOptions} options */
  constructor(options) {
    this.options = options;
    this.user = options.user;
    this.pushDevices = new PushDevices(options, (error) => this.listeners.emit("error", error));
    this.uploader = new Uploader(options.url);
    this.fileUrls = new FileUrlCache(options.url, (fields) =>
      this.request("attachment.get", fields),
    );
    /** @type {Outbox} */
    this.outbox = new Outbox(options, this.listeners, this.uploader, {
      throttleChanged: () => this.#setStatus(this.status.state, this.status.error),
      blocks: (send) => this.#requests.blocks(send),
      advanced: () => this.#requests.advance(),
      peerOf: (id) => this.#shown.peerOf(id),
      shownSeq: (chat) => this.#shown.seqIn(chat),
      limits: () => this.welcome?.limits,
    });
    this.#requests = new Requests(options.timeoutMs, this.outbox);
    this.inbox = new Inbox(options.cursor, this.listeners, {
      ack: (cursor) => this.#link?.ack(cursor),
      replay: () => this.connection.reconnect(),
      showing: (name, update) => {
        if (name === "event") this.#shown.noteEvent(update, this.user);
        else if (name === "reset") this.#shown.reset();
      },
    });
    /** @type {Connection} */
    this.connection = new Connection(options, {
      hello: () => {
        const { device, start } = options;
        return { device, start, cursor: this.inbox.resume(), presence: this.#presence };
      },
      onConnected: (link, welcome) => this.#onConnected(link, welcome),
      onFrame: (frame, size) => this.#onFrame(frame, size),
      onDisconnected: (error) => {
        this.#setLink(undefined);
        this.#setStatus("connecting", error);
      },
      onEnded: (error) => void this.close(error),
      onError: (error) => this.listeners.emit("error", error),
    });
    this.connection.start();
  }

  /**
   * @param {string} type
   * @param {any} fields
   * @param {boolean} [failsFast] It is not repeated after `unavailable`.
   * @returns {Promise<any>}
   */
  async request(type, fields = {}, failsFast = false) {
    this.throwIfClosed();
    if (type === "message.send") return this.outbox.add(fields);
    // A typing signal would be stale by the time there is a link.
    if (type === "typing" && !this.#link) return {};
    const copy = copyForWire(fields);
    if (takesKey(type)) copy.key ??= newKey();
    if (type === "presence.set" && ["online", "away"].includes(copy.state))
      this.#presence = copy.state;
    if (type === "push.register" && typeof copy.device === "string")
      this.pushDevices.note(copy.device);
    const answered = this.#watches.note(type, copy);
    return new Promise((resolve, reject) => {
      this.#requests.add(
        type,
        copy,
        (error, answer) => {
          answered?.(error, answer);
          if (error) return reject(error);
          if (type === "profile.get") this.profileWatches.note(copy);
          this.#shown.noteAnswer(answer, this.user);
          resolve(answer);
        },
        failsFast,
      );
    });
  }

  connect() {
    this.throwIfClosed();
    this.connection.start();
    if (this.status.state === "offline") this.#setStatus("connecting");
  }

  async signOut() {
    const ending = this.pushDevices.end(this.user, this.#link);
    if (this.#link) this.closingWork.add(ending);
    await this.close();
    await Promise.all([ending, ...[...this.onSignOut].map((clear) => clear())]);
  }

  disconnect() {
    if (this.status.state === "closed") return;
    this.#setLink(undefined);
    this.connection.stop();
    this.#setStatus("offline");
  }

  /** @param {TidingsError} [cause] Why the client cannot go on, unless the app has closed it. */
  close(cause) {
    if (this.status.state === "closed") return this.#closing;
    const link = cause ? undefined : this.#link;
    this.status = { state: "closed", throttled: false, error: cause };
    const error = this.#closedError();
    this.#setLink(undefined);
    if (link) for (const work of this.onClosing) this.closingWork.add(work(link));
    this.inbox.end();
    this.#requests.end(error);
    this.streams.end(error);
    this.uploader.end(error);
    this.closingWork.add(this.outbox.end(error));
    this.#closing = this.#finishClosing(link);
    this.listeners.emit("status", this.status);
    if (cause) this.listeners.emit("error", cause);
    return this.#closing;
  }

  throwIfClosed() {
    if (this.status.state === "closed") throw this.#closedError();
  }

  #closedError() {
    const cause = this.status.error;
    const message = cause ? `the client has ended: ${cause.message}` : "the client was closed";
    return new TidingsError("closed", message, { cause, close_code: cause?.close_code });
  }

  /** @param {Link | undefined} link */
  async #finishClosing(link) {
    if (!link) this.connection.stop();
    // A listener that closes the client gets to finish its event first.
    await undefined;
    const cursor = this.inbox.handled;
    const acked = link && cursor && new Promise((done) => link.request("ack", { cursor }, done));
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, CLOSING_MS);
      Promise.all([acked, ...this.closingWork]).then(() => resolve(clearTimeout(timer)));
    });
    this.connection.stop();
  }

  /**
   * @param {Link} link
   * @param {Welcome} welcome
   */
  #onConnected(link, welcome) {
    this.user ??= welcome.user;
    // Someone else may have signed in since, and must not send this user's messages.
    if (welcome.user !== this.user) {
      const [theirs, ours] = [welcome.user, this.user].map((user) => JSON.stringify(user));
      this.close(new TidingsError("unauthorized", `the token is for ${theirs}, not ${ours}`));
      return;
    }
    [this.welcome, this.welcomedAt] = [welcome, Date.now()];
    this.#setLink(link);
    this.#setStatus("online");
  }

  /** @param {Link | undefined} link */
  #setLink(link) {
    this.#link = link;
    this.uploader.setLink(link);
    for (const part of [this.#watches, this.outbox, this.#requests, this.profileWatches])
      part.setLink(link);
    this.streams.setLink(link);
  }

  /**
   * @param {Frame} frame
   * @param {number} size
   */
  #onFrame(frame, size) {
    if (!this.#link) return;
    switch (frame.type) {
      case "events":
        // A listener may be waiting for a stream to end, so the streams cannot wait for the listeners.
        this.streams.notice(frame.events);
        return this.inbox.add({
          name: "event",
          updates: frame.events,
          cursor: frame.cursor,
          size,
        });
      case "reset":
        return this.inbox.add({ name: "reset", updates: [frame], cursor: frame.cursor, size });
      case "synced":
        return this.inbox.add({
          name: "synced",
          updates: [undefined],
          cursor: frame.cursor,
          size,
        });
      case "heartbeat":
        if (this.options.storage) this.outbox.reloadStorage();
        return this.inbox.add({ name: "event", updates: [], cursor: frame.cursor, size });
      case "message.delta":
        if (this.listeners.of("delta").size === 0) return;
        return this.inbox.add({ name: "delta", updates: [withoutType(frame)], size });
      case "signal":
        return this.listeners.emit("signal", withoutType(frame));
      case "presence":
        for (const presence of frame.users) this.listeners.emit("presence", presence);
        return;
      case "typing":
        return this.listeners.emit("typing", frame);
      case "profile":
        return this.listeners.emit("profile", withoutType(frame));
      case "occupancy":
        return this.listeners.emit("occupancy", withoutType(frame));
    }
  }

  /**
   * @param {Status["state"]} state
   * @param {TidingsError} [error]
   */
  #setStatus(state, error) {
    if (this.status.state === "closed") return;
    this.status = { state, throttled: this.outbox.isThrottled, error };
    this.listeners.emit("status", this.status);
  }
}

/**
 * Gives a frame the shape of the answer that tells the same.
 * @template {Frame} Typed
 * @param {Typed} frame
 */
function withoutType({ type, ...fields }) {
  return fields;
}
