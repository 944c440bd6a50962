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

/** @typedef {(error: TidingsError | undefined, answer?: any) => void} Reply */

/**
 * @typedef {object} Owner
 * @property {(welcome: Welcome) => void} welcomed
 * @property {(frame: Frame, size: number) => void} heard
 * @property {(error: TidingsError) => void} lost Called once, and nothing is called after it.
 */

const IN_FLIGHT = 128;
const ABNORMAL = 1006;
/** The server's flood guard counts refusals. These keep to half its rate and part of its burst. */
const [REFUSAL_COST_MS, REFUSAL_CREDIT_MS] = [10, 5000];
/** After a sleep a timer may fire before the frames that are waiting, so they get this long. */
const GRACE_MS = 1000;

/** One socket: says `hello`, pairs requests with answers, and notices when it has gone silent. */
export class Link {
  #socket;
  #owner;
  #isLost = false;
  #nextRef = 1;
  /** @type {Map<number, { text: string, reply: Reply }>} */
  #unwritten = new Map();
  /** @type {Map<number, Reply>} */
  #unanswered = new Map();
  /** @type {TidingsError | undefined} */
  #refusal;
  #refusalsRepaidAt = 0;
  #heardAt = Date.now();
  #patienceMs;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #watchdog;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;

  /**
   * @param {Socket} socket One that is still opening.
   * @param {HelloFields} hello
   * @param {number} timeoutMs
   * @param {Owner} owner
   */
  constructor(socket, hello, timeoutMs, owner) {
    this.#socket = socket;
    this.#owner = owner;
    this.#patienceMs = timeoutMs;
    let detail = "";
    socket.addEventListener("open", () => this.ask("hello", hello, this.#greeted));
    socket.addEventListener("message", ({ data }) => this.#hear(data));
    /** @param {{ code: number, reason?: string }} closing */
    const closed = ({ code, reason }) => {
      const why = this.#refusal?.message || reason || detail || "the connection was lost";
      const kind = this.#refusal?.code ?? CLOSE_CODES[code] ?? "disconnected";
      this.drop(new TidingsError(kind, why, { close_code: code }));
    };
    socket.addEventListener("close", closed);
    socket.addEventListener("error", ({ message }) => {
      detail = message;
      // When it cannot connect, Node 22 fires no `close`. Elsewhere one follows, and has the code.
      if (!this.#isLost) setTimeout(() => closed({ code: ABNORMAL }), 0);
    });
    this.#watch();
  }

  /**
   * `reply` is called once, with `disconnected` if the link is lost first.
   * @param {string} type
   * @param {object} fields
   * @param {Reply} reply
   * @returns {() => void} Takes the request back, if it has not been written yet.
   */
  ask(type, fields, reply) {
    const ref = this.#nextRef++;
    if (this.#isLost) queueMicrotask(() => reply(interrupted()));
    else this.#unwritten.set(ref, { text: JSON.stringify({ ...fields, type, ref }), reply });
    this.#write();
    return () => void this.#unwritten.delete(ref);
  }

  /**
   * Without a `ref`, the server stores it within a second and does not answer.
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
    clearTimeout(this.#pause);
    this.#socket.close(1000);
    if (this.#socket.terminate) {
      // With `ws`, a closing handshake that gets no answer would keep Node running.
      /** @type {any} */ (setTimeout(() => this.#socket.terminate?.(), GRACE_MS)).unref?.();
    }
    const unwritten = [...this.#unwritten.values()].map(({ reply }) => reply);
    const replies = [...this.#unanswered.values(), ...unwritten];
    this.#unwritten.clear();
    this.#unanswered.clear();
    this.#owner.lost(error);
    for (const reply of replies) reply(interrupted(error));
  }

  /** @type {Reply} */
  #greeted = (error, welcome) => {
    if (this.#isLost) return;
    if (!error) {
      this.#patienceMs = 2 * welcome.heartbeat_ms + GRACE_MS;
      this.#watch();
      this.#owner.welcomed(welcome);
    } else if (["unauthorized", "forbidden", "unavailable"].includes(error.code)) {
      // A close code follows, and says whether to come back.
      this.#refusal = error;
    } else {
      this.drop(error);
    }
  };

  /** @param {string} text */
  #hear(text) {
    if (this.#isLost) return;
    this.#heardAt = Date.now();
    const frame = parse(text);
    if (!frame) {
      this.drop(new TidingsError("disconnected", "the server does not speak Tidings' protocol"));
      return;
    }
    const { type, ref, ...fields } = frame;
    if (type !== "ok" && type !== "error") {
      this.#owner.heard(frame, text.length);
      return;
    }
    const reply = this.#unanswered.get(ref);
    this.#unanswered.delete(ref);
    if (type === "ok") {
      reply?.(undefined, fields);
    } else {
      this.#refusalsRepaidAt =
        Math.max(this.#refusalsRepaidAt, performance.now()) + REFUSAL_COST_MS;
      reply?.(new TidingsError(fields.code, fields.message, fields));
    }
    this.#write();
  }

  #write() {
    clearTimeout(this.#pause);
    for (const [ref, { text, reply }] of this.#unwritten) {
      if (this.#unanswered.size >= IN_FLIGHT) return;
      const waitMs = this.#refusalsRepaidAt - REFUSAL_CREDIT_MS - performance.now();
      if (waitMs > 0) {
        this.#pause = setTimeout(() => this.#write(), waitMs);
        return;
      }
      this.#unwritten.delete(ref);
      this.#unanswered.set(ref, reply);
      this.#socket.send(text);
    }
  }

  /**
   * Goes by the wall clock, which runs on in sleep, and not by when the timer fires, which in a
   * background tab is up to a minute late.
   * @param {boolean} [isSuspect]
   */
  #watch(isSuspect = false) {
    clearTimeout(this.#watchdog);
    this.#heardAt = Math.min(this.#heardAt, Date.now());
    const leftMs = this.#heardAt + this.#patienceMs - Date.now();
    if (leftMs > 0) {
      this.#watchdog = setTimeout(() => this.#watch(), Math.min(leftMs, 5 * GRACE_MS));
    } else if (isSuspect) {
      this.drop(new TidingsError("timeout", "the server has gone silent"));
    } else {
      this.#watchdog = setTimeout(() => this.#watch(true), GRACE_MS);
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
