import { serverUrl } from "./address.js";
import { subscribe } from "./browser-push.js";
import { TidingsError } from "./errors.js";
import { copyForWire } from "./fields.js";
import { resolveOptions } from "./options.js";
import { Session, sessions } from "./session.js";
import { uploadOne } from "./single-upload.js";
import { MessageStream } from "./stream.js";

/** @import { NewFile, SendFields, UploadOptions } from "./file-types.js" */
/** @import { FileUrls } from "./file-urls.js" */
/** @import { Status, Updates } from "./listeners.js" */
/** @import { Options } from "./options.js" */
/** @import { Outgoing } from "./send-types.js" */
/** @import { Attachment, CurrentProfile, Message, MessageSendFields, Refreshed, Requests, Sent, Welcome } from "./protocol.js" */

/**
 * A request as a function. Its fields may be left out if none is required.
 * @template {{ fields: unknown, answer: unknown }} Request
 * @typedef {{} extends Request["fields"]
 *   ? (fields?: Request["fields"]) => Promise<Request["answer"]>
 *   : (fields: Request["fields"]) => Promise<Request["answer"]>} Method
 */

/**
 * One user's connection to Tidings. It connects at once, and reconnects until it is closed.
 * Each request of the protocol is a method of the same name, as in `client.message.send(fields)`.
 * @template [Body=any] The type of the app's message bodies.
 */
export class Client {
  #session;
  #timeoutMs;

  /** @param {Options} options */
  constructor(options) {
    const resolved = resolveOptions(options);
    this.#timeoutMs = resolved.timeoutMs;
    this.#session = new Session(resolved);
    sessions.set(this, this.#session);
  }

  message = {
    /**
     * Queues a message, and resolves once it is stored. It waits through outages and rate limits.
     * `read_seq` defaults to the last message of others that the app has been given by now.
     * @param {SendFields<Body>} fields Its `files` are uploaded first, and it keeps its place meanwhile.
     * @param {{ signal?: AbortSignal }} [options] The signal withdraws it, unless it is too late.
     * @returns {Promise<Sent>}
     */
    send: async (fields, options) => this.#session.outbox.add(fields, { signal: options?.signal }),
    list: this.#method("message.list"),
    get: this.#method("message.get"),
    search: this.#method("message.search"),
    edit: this.#method("message.edit"),
    delete: this.#method("message.delete"),
    react: this.#method("message.react"),
    pin: this.#method("message.pin"),
    report: this.#method("message.report"),
    /** `stream` does this for you, and keeps the offsets. */
    append: this.#method("message.append"),
    finish: this.#method("message.finish"),
    stop: this.#method("message.stop"),
  };
  /** `files` in `message.send`, `upload` and `fileUrls` make these requests for you. */
  attachment = {
    create: this.#method("attachment.create"),
    forward: this.#method("attachment.forward"),
    get: this.#method("attachment.get"),
  };
  thread = { follow: this.#method("thread.follow"), list: this.#method("thread.list") };
  mention = { list: this.#method("mention.list") };
  pin = { list: this.#method("pin.list") };
  report = { list: this.#method("report.list"), resolve: this.#method("report.resolve") };
  restriction = { list: this.#method("restriction.list") };
  /** It does not wait for the conversation's sends. */
  signal = this.#method("signal");
  receipt = { mark: this.#method("receipt.mark") };
  /** Does nothing while there is no connection. */
  typing = this.#method("typing");
  conversation = {
    list: this.#method("conversation.list"),
    get: this.#method("conversation.get"),
    mute: this.#method("conversation.mute"),
    update: this.#method("conversation.update"),
    preferences: this.#method("conversation.preferences"),
    mark_unread: this.#method("conversation.mark_unread"),
    clear: this.#method("conversation.clear"),
    join: this.#method("conversation.join"),
    /** A watch is restored after each reconnect, but its events in between are missed. */
    watch: this.#method("conversation.watch"),
    unwatch: this.#method("conversation.unwatch"),
  };
  join_request = {
    list: this.#method("join_request.list"),
    answer: this.#method("join_request.answer"),
  };
  invite = {
    create: this.#method("invite.create"),
    list: this.#method("invite.list"),
    revoke: this.#method("invite.revoke"),
    get: this.#method("invite.get"),
    accept: this.#method("invite.accept"),
  };
  occupancy = { list: this.#method("occupancy.list") };
  directory = { list: this.#method("directory.list") };
  profile = { set: this.#method("profile.set"), get: this.#method("profile.get") };
  suggestion = {
    list: this.#method("suggestion.list"),
    dismiss: this.#method("suggestion.dismiss"),
  };
  /** The protocol's `user.suggest`. The name `user` is taken by the client's own user. */
  users = { suggest: this.#method("user.suggest") };
  invitation = { list: this.#method("invitation.list") };
  group = { create: this.#method("group.create") };
  member = {
    add: this.#method("member.add"),
    remove: this.#method("member.remove"),
    role: this.#method("member.role"),
    list: this.#method("member.list"),
    timeout: this.#method("member.timeout"),
    ban: this.#method("member.ban"),
    unban: this.#method("member.unban"),
  };
  channel = {
    create: this.#method("channel.create"),
    follow: this.#method("channel.follow"),
    unfollow: this.#method("channel.unfollow"),
    list: this.#method("channel.list"),
  };
  feed = { list: this.#method("feed.list") };
  /** The state and the watches are restored after each reconnect. */
  presence = {
    set: this.#method("presence.set"),
    watch: this.#method("presence.watch"),
    unwatch: this.#method("presence.unwatch"),
  };
  contact = {
    add: this.#method("contact.add"),
    remove: this.#method("contact.remove"),
    list: this.#method("contact.list"),
  };
  block = {
    add: this.#method("block.add"),
    remove: this.#method("block.remove"),
    list: this.#method("block.list"),
  };
  /** In a browser, `subscribeToPush` and `unsubscribeFromPush` make these requests for you. */
  push = {
    register: this.#method("push.register"),
    unregister: this.#method("push.unregister"),
    list: this.#method("push.list"),
  };
  settings = { get: this.#method("settings.get"), set: this.#method("settings.set") };
  token = {
    /**
     * Asks the token callback now. The client does so by itself before a token expires.
     * @returns {Promise<Refreshed>}
     */
    refresh: async () => {
      this.#session.throwIfClosed();
      return this.#session.connection.refresh();
    },
  };

  /**
   * Known from the options, or else from the first connection.
   * @returns {string | undefined}
   */
  get user() {
    return this.#session.user;
  }

  /** @returns {Status} */
  get status() {
    return this.#session.status;
  }

  /**
   * The latest answer to `hello`, with the limits.
   * @returns {Welcome | undefined}
   */
  get welcome() {
    return this.#session.welcome;
  }

  /**
   * The app has handled every event up to this cursor.
   * @returns {string | undefined}
   */
  get cursor() {
    return this.#session.inbox.handled;
  }

  /**
   * The sends that are waiting, oldest first.
   * @returns {Outgoing<Body>[]}
   */
  get outbox() {
    return this.#session.outbox.sends;
  }

  /**
   * Sends a message that stays open, and resolves with what writes its text.
   * @param {Omit<MessageSendFields<Body>, "body" | "streaming"> & { body?: Body }} fields As for
   *   `message.send`. The body is an object, by default `{ text: "" }`.
   * @param {{ keepAliveMs?: number }} [options] Keep it below the server's `--stream-timeout`.
   * @returns {Promise<MessageStream<Body>>}
   */
  async stream(fields, { keepAliveMs = 15_000 } = {}) {
    const opening = copyForWire({ ...fields, body: fields.body ?? { text: "" }, streaming: true });
    const sent = await this.#session.request("message.send", opening);
    this.#session.throwIfClosed();
    return new MessageStream(this.#session.streams, sent, opening.body, keepAliveMs);
  }

  /**
   * Uploads a file ahead of its message. It waits through outages, and resumes where it was cut.
   * @param {{ conversation?: string, to?: string }} chat
   * @param {NewFile} file
   * @param {UploadOptions} [options]
   * @returns {Promise<string>} The id for `attachments` in `message.send`.
   */
  async upload({ conversation, to }, file, options = {}) {
    return uploadOne(this.#session, { conversation, to }, file, options);
  }

  /**
   * Uploads a picture, and makes it the user's avatar.
   * @param {NewFile} file
   * @param {UploadOptions} [options]
   * @returns {Promise<CurrentProfile>}
   */
  async setAvatar(file, options = {}) {
    const avatar_attachment = await uploadOne(this.#session, { avatar: true }, file, options);
    return this.profile.set({ avatar_attachment });
  }

  /**
   * Gives absolute URLs for a message's file. They are kept until shortly before they expire, so
   * ask each time that you need one.
   * @param {Pick<Message, "conversation" | "seq">} message
   * @param {Pick<Attachment, "attachment"> | string} file The attachment, or its id.
   * @param {{ fresh?: boolean }} [options] Set `fresh` after a URL has failed.
   * @returns {Promise<FileUrls>}
   */
  async fileUrls({ conversation, seq }, file, { fresh = false } = {}) {
    this.#session.throwIfClosed();
    const attachment = typeof file === "string" ? file : file.attachment;
    return this.#session.fileUrls.get({ conversation, seq, attachment }, fresh);
  }

  /**
   * Makes a path on the server absolute, such as an uploaded avatar. Any other text stays as it is.
   * @param {string} path
   */
  resolveUrl(path) {
    return serverUrl(this.#session.options.url, path);
  }

  /**
   * Gives the `profile` listeners these users' profiles: now, at each change, and after each
   * reconnect. One that is empty or hidden has only `user`. The last 2,000 users stay watched.
   * @param {readonly string[]} users
   * @param {string} [conversation] Where they were seen.
   */
  watchProfiles(users, conversation) {
    this.#session.throwIfClosed();
    this.#session.profileWatches.add(users, conversation);
  }

  /**
   * Has this browser notified of the user's unread messages, in place of any other user's. Get the
   * permission first. Call it again at each start, because subscriptions change.
   * @param {ServiceWorkerRegistration} registration Its worker must be active.
   */
  async subscribeToPush(registration) {
    await subscribe(this.#session, registration);
  }

  /** Ends this browser's notifications, if they are this user's. It needs no connection. */
  async unsubscribeFromPush() {
    this.#session.throwIfClosed();
    await this.#session.pushDevices.unsubscribe(this.user, (device) =>
      this.push.unregister({ device }),
    );
  }

  /**
   * Takes back a send that is waiting. Its promise then rejects with `withdrawn`.
   * @param {Pick<Outgoing, "id">} send One of `outbox`.
   * @returns {Promise<boolean>} False if it is too late, because the server may have it.
   */
  async withdraw({ id }) {
    return this.#session.outbox.withdraw(id);
  }

  /**
   * An event is acknowledged once every listener has returned, and the promise that it returned has
   * resolved. A listener that throws gets the event again. With no listener, events wait.
   * @template {keyof Updates} Name
   * @param {Name} name
   * @param {(update: Updates<Body>[Name]) => unknown} listener
   * @returns {() => void} Removes the listener.
   */
  on(name, listener) {
    const listeners = this.#session.listeners.of(name);
    /** @param {Updates<Body>[Name]} update */
    const entry = (update) => listener(update);
    listeners.add(entry);
    queueMicrotask(() => this.#session.inbox.run());
    return () => void listeners.delete(entry);
  }

  /**
   * Goes online after `disconnect()`, or tries at once. Calling it is otherwise optional. If the
   * promise rejects with `timeout`, the client is still trying.
   * @returns {Promise<Welcome>} The answer to `hello`.
   */
  connect() {
    /** @type {Promise<Welcome>} */
    const online = new Promise((resolve, reject) => {
      this.#session.connect();
      const check = (isLate = false) => {
        const { state, error } = this.status;
        if (state === "connecting" && !isLate) return;
        clearTimeout(timer);
        stop();
        if (state === "online" && this.welcome) resolve(this.welcome);
        else if (isLate)
          reject(new TidingsError("timeout", "no connection in time", { cause: error }));
        else reject(error ?? new TidingsError(state === "closed" ? state : "disconnected", state));
      };
      const timer = setTimeout(() => check(true), this.#timeoutMs);
      const stop = this.on("status", () => check());
      check();
    });
    // A caller may ignore the promise, because the status reports the same failure.
    online.catch(() => {});
    return online;
  }

  /** Stays offline until `connect()`. Sends go on being queued. */
  disconnect() {
    this.#session.disconnect();
  }

  /** Resolves once the server has stored `cursor`. The client acknowledges by itself too. */
  async ack() {
    this.#session.throwIfClosed();
    if (this.cursor) await this.#session.request("ack", { cursor: this.cursor });
  }

  /**
   * Ends the client, and acknowledges what was handled. Promises that are still open reject with
   * `closed`; sends that are in storage go out in the next run.
   */
  async close() {
    await this.#session.close();
  }

  /** How many sends `signOut` would remove: those that wait or have failed, in any tab. */
  countUnsent() {
    return this.#session.outbox.countUnsent();
  }

  /**
   * Closes the client, and removes all that it and its `ChatState` have stored for the user: the
   * cache, and the sends that are waiting or have failed. It also ends this device's push
   * notifications.
   */
  async signOut() {
    await this.#session.signOut();
  }

  /**
   * @template {keyof Requests} Type
   * @param {Type} type
   * @returns {Method<Requests<Body>[Type]>}
   */
  #method(type) {
    /** @type {any} */
    const method = (/** @type {unknown} */ fields) => this.#session.request(type, fields);
    return method;
  }
}
