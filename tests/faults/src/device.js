import WebSocket from "ws";
import { HEARTBEAT_MS, token } from "./node.js";
import { summarize } from "./record.js";

/**
 * @typedef {{type: string, conversation: string, key?: string, body: string, seq?: number,
 *   after_key?: string}} Request A send or an edit. The server ignores an edit's key.
 */

const RETRY_MS = 200;
const SILENCE_MS = 3 * HEARTBEAT_MS;
/** A send gets `conflict after_key` if the send that it follows got `unavailable`. */
const TRANSIENT_ERRORS = ["unavailable", "conflict after_key"];

/**
 * A client, written from the protocol alone. It reconnects, resumes and retries, and records what
 * it sends and sees.
 */
export class Device {
  /** The unanswered requests by `ref`, oldest first. @type {Map<number, Request>} */
  pending = new Map();
  /** The last `seq` seen in each conversation. @type {Map<string, number>} */
  lastSeq = new Map();
  /** The latest send that was accepted, with its `seq`. @type {Request | undefined} */
  accepted;
  isSynced = false;
  /** How many of its messages were accepted. */
  messages = 0;
  refusals = 0;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {string | undefined} */
  #cursor;
  /** @type {Set<number>} */
  #failed = new Set();
  /** The last send in each conversation. @type {Map<string, {key: string, ref: number}>} */
  #lastSent = new Map();
  #shouldConnect = false;
  #isWelcomed = false;
  #nextRef = 0;
  #record;
  #url;

  /**
   * @param {import("./record.js").Recorder} record
   * @param {string} user
   * @param {string} name
   * @param {() => string} url of the next gateway to try
   */
  constructor(record, user, name, url) {
    this.user = user;
    this.name = `${user}.${name}`;
    this.#record = record;
    this.#url = url;
    record.add({ t: "device", device: this.name, user });
  }

  /** @param {string} conversation @param {string} body */
  send(conversation, body) {
    const [key, last] = [`${this.name}.${this.#nextRef}`, this.#lastSent.get(conversation)];
    this.#record.add({ t: "sent", key, conversation, body, after: last?.key });
    const after_key = last && this.pending.has(last.ref) ? last.key : undefined;
    const ref = this.#request({ type: "message.send", conversation, key, body, after_key });
    this.#lastSent.set(conversation, { key, ref });
  }

  /**
   * Without a key a retry could double the message, so it is sent only once.
   * @param {string} conversation
   */
  sendWithoutKey(conversation) {
    if (!this.#isWelcomed) return;
    const body = `${this.name}.${this.#nextRef}`;
    this.#record.add({ t: "sent", key: body, conversation, body, keylessBy: this.name });
    this.#request({ type: "message.send", conversation, body });
  }

  /** Repeats an accepted send, as if its `ok` had been lost. @param {Request} accepted */
  sendAgain({ seq: _, ...request }) {
    this.#request(request);
  }

  /** @param {Request} accepted @param {string} body */
  edit({ conversation, key = "", seq }, body) {
    this.#record.add({ t: "edit", key, body });
    this.#request({ type: "message.edit", conversation, key, seq, body });
  }

  connect() {
    this.#shouldConnect = true;
    if (this.#socket) return;
    const socket = new WebSocket(this.#url(), { perMessageDeflate: false });
    const silence = setTimeout(() => this.#socket === socket && socket.terminate(), SILENCE_MS);
    this.#socket = socket;
    socket.on("open", () => {
      const hello = { type: "hello", ref: "hello", token: token(this.user), device: this.name };
      socket.send(JSON.stringify({ ...hello, cursor: this.#cursor }));
    });
    socket.on("message", (data) => {
      if (this.#socket !== socket) return;
      silence.refresh();
      this.#onFrame(JSON.parse(String(data)));
    });
    socket.on("error", () => {});
    socket.on("close", () => {
      clearTimeout(silence);
      if (this.#socket === socket) this.#detachSocket();
    });
  }

  /** Disconnects, and stays offline until `connect()`. */
  leave() {
    this.#shouldConnect = false;
    this.cut();
  }

  cut() {
    this.#detachSocket()?.terminate();
  }

  /**
   * Leaves the socket half-open for a time. Requests that were sent may still take effect.
   * @param {number} ms
   */
  abandon(ms) {
    const socket = this.#detachSocket();
    socket?.pause();
    setTimeout(() => socket?.terminate(), ms);
  }

  /** Stops reading for a time, and goes on writing. @param {number} ms */
  stall(ms) {
    const socket = this.#socket;
    socket?.pause();
    setTimeout(() => socket?.resume(), ms);
  }

  #detachSocket() {
    const socket = this.#socket;
    this.#socket = undefined;
    this.isSynced = this.#isWelcomed = false;
    for (const [ref, { key }] of this.pending) if (!key) this.pending.delete(ref);
    setTimeout(() => this.#shouldConnect && this.connect(), 50 + Math.random() * RETRY_MS);
    return socket;
  }

  /** @param {Request} request */
  #request(request) {
    const ref = this.#nextRef++;
    this.pending.set(ref, request);
    this.#write([ref]);
    return ref;
  }

  /** @param {number[]} refs */
  #write(refs) {
    for (const ref of this.#isWelcomed ? refs : []) {
      const request = this.pending.get(ref);
      if (request) this.#socket?.send(JSON.stringify({ ...request, ref }));
    }
  }

  /** @param {any} frame */
  #onFrame(frame) {
    if (frame.type === "events") {
      this.#record.add({ t: "saw", device: this.name, events: frame.events.map(summarize) });
      for (const { type, conversation, seq } of frame.events) {
        if (type === "message") this.lastSeq.set(conversation, seq);
      }
    }
    if (frame.type === "reset") this.#record.add({ t: "reset", device: this.name });
    if (frame.type === "synced") this.isSynced = true;
    if (frame.type === "ok") this.#onOk(frame);
    if (frame.type === "error") this.#onError(frame);
    this.#cursor = frame.cursor ?? this.#cursor;
    // Acks wait until sending has begun, by when all devices have connected. A new device would
    // start after its user's last ack.
    if (frame.cursor && this.#nextRef > 0 && Math.random() < 0.1) {
      this.#socket?.send(JSON.stringify({ type: "ack", cursor: frame.cursor }));
    }
  }

  /** @param {any} answer */
  #onOk({ ref, seq, id }) {
    if (ref === "hello") {
      this.#isWelcomed = true;
      this.#failed.clear();
      return this.#write([...this.pending.keys()]);
    }
    const request = this.pending.get(ref);
    this.pending.delete(ref);
    if (!request) return;
    const key = request.key ?? request.body;
    if (request.type === "message.edit") return this.#record.add({ t: "edited", key });
    this.#record.add({ t: "accepted", key, seq, id });
    if (key.endsWith(`.${ref}`)) this.messages++;
    if (request.key?.endsWith(`.${ref}`)) this.accepted = { ...request, seq };
  }

  /** @param {any} error */
  #onError({ ref, code, field, message }) {
    this.refusals++;
    if (!TRANSIENT_ERRORS.includes(field ? `${code} ${field}` : code)) {
      const what = `${this.name} got ${code} for ${this.pending.get(ref)?.key ?? ref}: ${message}`;
      this.#record.add({ t: "trouble", what });
      this.pending.delete(ref);
    } else if (!this.pending.get(ref)?.key) {
      this.pending.delete(ref);
    } else if (this.#failed.add(ref).size === 1) {
      setTimeout(() => {
        this.#write([...this.#failed].sort((a, b) => a - b));
        this.#failed.clear();
      }, RETRY_MS);
    }
  }
}
