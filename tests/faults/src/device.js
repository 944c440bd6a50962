import WebSocket from "ws";
import { HEARTBEAT_MS, token } from "./node.js";
import { seen } from "./record.js";

/**
 * @typedef {{type: string, conversation: string, key?: string, body: string, seq?: number,
 *   after_key?: string}} Request A send or an edit. The server ignores an edit's key.
 */

const RETRY_MS = 200;
const SILENCE_MS = 3 * HEARTBEAT_MS;
/** The second follows from the first, for a send that is chained to one that failed. */
const PASSING = ["unavailable", "conflict after_key"];

/** A client, written from the protocol alone. It reconnects, resumes and retries, and records all. */
export class Device {
  /** Unanswered, by `ref` and so in the order asked. @type {Map<number, Request>} */
  pending = new Map();
  /** By conversation. @type {Map<string, number>} */
  lastSeq = new Map();
  /** The latest send that was accepted, with its `seq`. @type {Request | undefined} */
  accepted;
  isSynced = false;
  /** That were accepted. */
  messages = 0;
  refusals = 0;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {string | undefined} */
  #cursor;
  /** @type {Set<number>} */
  #failed = new Set();
  /** By conversation. @type {Map<string, {key: string, ref: number}>} */
  #lastSent = new Map();
  #isWanted = false;
  #isGreeted = false;
  #refs = 0;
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
    const [key, last] = [`${this.name}.${this.#refs}`, this.#lastSent.get(conversation)];
    this.#record.add({ t: "sent", key, conversation, body, after: last?.key });
    const after_key = last && this.pending.has(last.ref) ? last.key : undefined;
    const ref = this.#ask({ type: "message.send", conversation, key, body, after_key });
    this.#lastSent.set(conversation, { key, ref });
  }

  /** Only the gateway can retry it, so it is written once. @param {string} conversation */
  sendWithoutKey(conversation) {
    if (!this.#isGreeted) return;
    const body = `${this.name}.${this.#refs}`;
    this.#record.add({ t: "sent", key: body, conversation, body, keylessBy: this.name });
    this.#ask({ type: "message.send", conversation, body });
  }

  /** As if the `ok` had been lost. @param {Request} accepted */
  sendAgain({ seq: _, ...request }) {
    this.#ask(request);
  }

  /** @param {Request} accepted @param {string} body */
  edit({ conversation, key = "", seq }, body) {
    this.#record.add({ t: "edit", key, body });
    this.#ask({ type: "message.edit", conversation, key, seq, body });
  }

  connect() {
    this.#isWanted = true;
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
      this.#hear(JSON.parse(String(data)));
    });
    socket.on("error", () => {});
    socket.on("close", () => {
      clearTimeout(silence);
      if (this.#socket === socket) this.#letGo();
    });
  }

  /** Stays away until told to connect. */
  leave() {
    this.#isWanted = false;
    this.cut();
  }

  cut() {
    this.#letGo()?.terminate();
  }

  /** The server is not told, and what was written may still take effect. @param {number} ms */
  abandon(ms) {
    const socket = this.#letGo();
    socket?.pause();
    setTimeout(() => socket?.terminate(), ms);
  }

  /** Writes on, but does not read. @param {number} ms */
  stall(ms) {
    const socket = this.#socket;
    socket?.pause();
    setTimeout(() => socket?.resume(), ms);
  }

  #letGo() {
    const socket = this.#socket;
    this.#socket = undefined;
    this.isSynced = this.#isGreeted = false;
    for (const [ref, { key }] of this.pending) if (!key) this.pending.delete(ref);
    setTimeout(() => this.#isWanted && this.connect(), 50 + Math.random() * RETRY_MS);
    return socket;
  }

  /** @param {Request} request */
  #ask(request) {
    const ref = this.#refs++;
    this.pending.set(ref, request);
    this.#write([ref]);
    return ref;
  }

  /** @param {number[]} refs */
  #write(refs) {
    for (const ref of this.#isGreeted ? refs : []) {
      const request = this.pending.get(ref);
      if (request) this.#socket?.send(JSON.stringify({ ...request, ref }));
    }
  }

  /** @param {any} frame */
  #hear(frame) {
    if (frame.type === "events") {
      this.#record.add({ t: "saw", device: this.name, events: frame.events.map(seen) });
      for (const { type, conversation, seq } of frame.events) {
        if (type === "message") this.lastSeq.set(conversation, seq);
      }
    }
    if (frame.type === "reset") this.#record.add({ t: "reset", device: this.name });
    if (frame.type === "synced") this.isSynced = true;
    if (frame.type === "ok") this.#succeed(frame);
    if (frame.type === "error") this.#fail(frame);
    this.#cursor = frame.cursor ?? this.#cursor;
    // Not before all have connected: a new device starts after what its user has acknowledged.
    if (frame.cursor && this.#refs > 0 && Math.random() < 0.1) {
      this.#socket?.send(JSON.stringify({ type: "ack", cursor: frame.cursor }));
    }
  }

  /** @param {any} answer */
  #succeed({ ref, seq, id }) {
    if (ref === "hello") {
      this.#isGreeted = true;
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
  #fail({ ref, code, field, message }) {
    this.refusals++;
    if (!PASSING.includes(field ? `${code} ${field}` : code)) {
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
