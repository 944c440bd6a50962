import { TidingsError } from "./errors.js";

/** @import { Frame, HelloFields, Welcome } from "./protocol.js" */

/**
 * The part of a WebSocket that the client uses. Browsers, Node 22 and the `ws` package all have it.
 * @typedef {object} Socket
 * @property {(text: string) => void} send
 * @property {(code?: number) => void} close
 * @property {(type: any, listener: (event: any) => void) => void} addEventListener
 * @property {() => void} [terminate]
 */

/** @typedef {(error: TidingsError | undefined, answer?: any) => void} AnswerCallback */

/**
 * @typedef {object} Callbacks
 * @property {(welcome: Welcome) => void} onWelcome
 * @property {(frame: Frame, size: number) => void} onFrame
 * @property {(error: TidingsError) => void} onLost Called once, and nothing is called after it.
 */

const MAX_IN_FLIGHT = 128;
const ABNORMAL = 1006;
/**
 * The server closes a socket that causes too many errors. These values pace requests to half of its
 * error rate, and to a part of its burst.
 */
const [ERROR_COST_MS, ERROR_BURST_MS] = [10, 5000];
/**
 * After a sleep a timer may fire before the frames that are waiting, so wait this long for them.
 */
const GRACE_MS = 1000;

/** One socket: sends `hello`, pairs requests with answers, and detects a silent server. */
export class Link {
  #socket;
  #callbacks;
  #isLost = false;
  #nextRef = 1;
  /** @type {Map<number, { text: string, reply: AnswerCallback }>} */
  #unwritten = new Map();
  /** @type {Map<number, AnswerCallback>} */
  #unanswered = new Map();
  /** @type {TidingsError | undefined} */
  #helloError;
  #errorsDrainedAt = 0;
  #lastFrameAt = Date.now();
  #timeoutMs;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #watchdog;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pauseTimer;

  /**
   * @param {Socket} socket A socket that is still opening.
   * @param {HelloFields} hello
   * @param {number} timeoutMs
   * @param {Callbacks} callbacks
   */
  constructor(socket, hello, timeoutMs, callbacks) {
    this.#socket = socket;
    this.#callbacks = callbacks;
    this.#timeoutMs = timeoutMs;
    let detail = "";
    socket.addEventListener("open", () => this.request("hello", hello, this.#onHelloAnswer));
    socket.addEventListener("message", ({ data }) => this.#onMessage(data));
    /** @param {{ code: number, reason?: string }} closing */
    const closed = ({ code, reason }) => {
      const why = this.#helloError?.message || reason || detail || "the connection was lost";
      const kind = this.#helloError?.code ?? CLOSE_CODES[code] ?? "disconnected";
      this.drop(new TidingsError(kind, why, { close_code: code }));
    };
    socket.addEventListener("close", closed);
    socket.addEventListener("error", ({ message }) => {
      detail = message;
      // When it cannot connect, Node 22 fires no `close`. Elsewhere one follows, and has the code.
      if (!this.#isLost) setTimeout(() => closed({ code: ABNORMAL }), 0);
    });
    this.#checkSilence();
  }

  /**
   * `reply` is called once, with `disconnected` if the link is lost first.
   * @param {string} type
   * @param {object} fields
   * @param {AnswerCallback} reply
   * @returns {() => void} Takes the request back, if it has not been written yet.
   */
  request(type, fields, reply) {
    const ref = this.#nextRef++;
    if (this.#isLost) queueMicrotask(() => reply(interrupted()));
    else this.#unwritten.set(ref, { text: JSON.stringify({ ...fields, type, ref }), reply });
    this.#write();
    return () => void this.#unwritten.delete(ref);
  }

  /**
   * Sends an ack with no `ref`. The server stores the cursor within a second, and does not answer.
   * @param {string} cursor
   */
  ack(cursor) {
    if (!this.#isLost) this.#socket.send(JSON.stringify({ type: "ack", cursor }));
  }

  /**
   * Does not wait for the socket, which on a dead network takes minutes to close.
   * @param {TidingsError} error
   */
  drop(error) {
    if (this.#isLost) return;
    this.#isLost = true;
    clearTimeout(this.#watchdog);
    clearTimeout(this.#pauseTimer);
    this.#socket.close(1000);
    if (this.#socket.terminate) {
      // With `ws`, a closing handshake that gets no answer would keep Node running.
      /** @type {any} */ (setTimeout(() => this.#socket.terminate?.(), GRACE_MS)).unref?.();
    }
    const unwritten = [...this.#unwritten.values()].map(({ reply }) => reply);
    const replies = [...this.#unanswered.values(), ...unwritten];
    this.#unwritten.clear();
    this.#unanswered.clear();
    this.#callbacks.onLost(error);
    for (const reply of replies) reply(interrupted(error));
  }

  /** @type {AnswerCallback} */
  #onHelloAnswer = (error, welcome) => {
    if (this.#isLost) return;
    if (!error) {
      this.#timeoutMs = 2 * welcome.heartbeat_ms + GRACE_MS;
      this.#checkSilence();
      this.#callbacks.onWelcome(welcome);
    } else if (["unauthorized", "forbidden", "unavailable"].includes(error.code)) {
      // A close code follows, and says whether to reconnect.
      this.#helloError = error;
    } else {
      this.drop(error);
    }
  };

  /** @param {string} text */
  #onMessage(text) {
    if (this.#isLost) return;
    this.#lastFrameAt = Date.now();
    const frame = parse(text);
    if (!frame) {
      this.drop(new TidingsError("disconnected", "the server does not speak Tidings' protocol"));
      return;
    }
    const { type, ref, ...fields } = frame;
    if (type !== "ok" && type !== "error") {
      this.#callbacks.onFrame(frame, text.length);
      return;
    }
    const reply = this.#unanswered.get(ref);
    this.#unanswered.delete(ref);
    if (type === "ok") {
      reply?.(undefined, fields);
    } else {
      this.#errorsDrainedAt = Math.max(this.#errorsDrainedAt, performance.now()) + ERROR_COST_MS;
      reply?.(new TidingsError(fields.code, fields.message, fields));
    }
    this.#write();
  }

  #write() {
    clearTimeout(this.#pauseTimer);
    for (const [ref, { text, reply }] of this.#unwritten) {
      if (this.#unanswered.size >= MAX_IN_FLIGHT) return;
      const waitMs = this.#errorsDrainedAt - ERROR_BURST_MS - performance.now();
      if (waitMs > 0) {
        this.#pauseTimer = setTimeout(() => this.#write(), waitMs);
        return;
      }
      this.#unwritten.delete(ref);
      this.#unanswered.set(ref, reply);
      this.#socket.send(text);
    }
  }

  /**
   * Drops the link if no frame has come for too long. This reads the wall clock, because timers
   * stop while the device sleeps, and are up to a minute late in a background tab.
   * @param {boolean} [isSecondCheck]
   */
  #checkSilence(isSecondCheck = false) {
    clearTimeout(this.#watchdog);
    this.#lastFrameAt = Math.min(this.#lastFrameAt, Date.now());
    const leftMs = this.#lastFrameAt + this.#timeoutMs - Date.now();
    if (leftMs > 0) {
      this.#watchdog = setTimeout(() => this.#checkSilence(), Math.min(leftMs, 5 * GRACE_MS));
    } else if (isSecondCheck) {
      this.drop(new TidingsError("timeout", "the server has gone silent"));
    } else {
      this.#watchdog = setTimeout(() => this.#checkSilence(true), GRACE_MS);
    }
  }
}

/** @type {Record<number, TidingsError["code"] | undefined>} */
const CLOSE_CODES = { 4001: "unauthorized", 4500: "unauthorized", 4501: "forbidden" };

/** @param {TidingsError} [cause] */
function interrupted(cause) {
  return new TidingsError("disconnected", "the connection was lost before the answer", { cause });
}

/**
 * @param {string} text
 * @returns {any}
 */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
