import { MAX_TIMER_MS, RECONNECT, reconnectDelay, TOKEN_EXPIRED } from "./backoff.js";
import { isTransient, TidingsError } from "./errors.js";
import { Link } from "./link.js";
import { Tokens } from "./tokens.js";

/** @import { ResolvedOptions } from "./options.js" */
/** @import { Frame, HelloFields, Refreshed, Welcome } from "./protocol.js" */

/**
 * @typedef {object} Callbacks
 * @property {() => Omit<HelloFields, "token">} hello
 * @property {(link: Link, welcome: Welcome) => void} onConnected
 * @property {(frame: Frame, size: number) => void} onFrame
 * @property {(error: TidingsError) => void} onDisconnected Another attempt will follow.
 * @property {(error: TidingsError) => void} onEnded No attempt will follow.
 * @property {(error: TidingsError) => void} onError
 */

/** The backoff is reset only after a link has lasted this long. */
const STABLE_MS = 10_000;

/** Keeps the client connected: it opens a new link when one is lost, and refreshes the token. */
export class Connection {
  #options;
  #callbacks;
  #tokens;
  /** @type {Link | undefined} */
  #link;
  /** @type {"stopped" | "waiting" | "connecting" | "up"} */
  #phase = "stopped";
  /** Numbers the attempts, so that late callbacks of an earlier one are ignored. */
  #attempt = 0;
  #failures = 0;
  #upAt = 0;
  #hasReportedOutage = false;
  #refreshAt = Infinity;
  /** @type {Promise<unknown> | undefined} */
  #ready;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {ResolvedOptions} options
   * @param {Callbacks} callbacks
   */
  constructor(options, callbacks) {
    this.#options = options;
    this.#callbacks = callbacks;
    this.#tokens = new Tokens(options.token, options.timeoutMs);
  }

  /** Connects now, even during a backoff. */
  start() {
    if (this.#phase === "stopped") this.#listenToNetwork("addEventListener");
    if (this.#phase === "stopped" || this.#phase === "waiting") this.#connect();
  }

  stop() {
    this.#listenToNetwork("removeEventListener");
    this.#tokens.stop();
    this.#enter("stopped");
  }

  /**
   * Says no `hello` until `ready` has resolved. An attempt that is under way starts again.
   * @param {Promise<unknown>} ready
   */
  waitFor(ready) {
    this.#ready = ready;
    if (this.#phase === "connecting") this.#connect();
  }

  /** Opens a new link, so that the server replays from the cursor in its `hello`. */
  reconnect() {
    if (this.#phase !== "up") return;
    this.#connect();
    this.#callbacks.onDisconnected(
      new TidingsError("disconnected", "the app fell behind, and is catching up"),
    );
  }

  /** Fetches a new token, and sends it on the open link. */
  async refresh() {
    const link = this.#link;
    if (!link || this.#phase !== "up") throw new TidingsError("disconnected", "not connected");
    this.#refreshAt = Infinity;
    try {
      const token = await this.#tokens.fetch().catch((error) => {
        if (error.code === "unauthorized") this.#end(error);
        throw error;
      });
      /** @type {Refreshed} */
      const answer = await new Promise((resolve, reject) => {
        link.request("token.refresh", { token }, (error, ok) =>
          error ? reject(error) : resolve(ok),
        );
      });
      this.#tokens.accept(token, answer.expires_in_ms);
      return answer;
    } finally {
      if (link === this.#link) this.#planRefresh();
    }
  }

  /** @param {"stopped" | "waiting" | "connecting"} phase */
  #enter(phase) {
    const link = this.#link;
    this.#phase = phase;
    this.#attempt++;
    this.#link = undefined;
    this.#refreshAt = Infinity;
    clearTimeout(this.#timer);
    link?.drop(new TidingsError("disconnected", "the client closed the connection"));
  }

  async #connect() {
    this.#enter("connecting");
    const attempt = this.#attempt;
    const { url, WebSocket, timeoutMs } = this.#options;
    /** @param {TidingsError} error */
    const onLost = (error) => void (attempt === this.#attempt && this.#onLost(error));
    try {
      // This also lets the constructor return first, because the token callback may use the client.
      await this.#ready;
      if (attempt !== this.#attempt) return;
      const token = await this.#tokens.forHello();
      if (attempt !== this.#attempt) return;
      const link = new Link(new WebSocket(url), { ...this.#callbacks.hello(), token }, timeoutMs, {
        onLost,
        onWelcome: (welcome) => {
          this.#phase = "up";
          this.#upAt = Date.now();
          this.#hasReportedOutage = false;
          this.#tokens.accept(token, welcome.expires_in_ms);
          this.#planRefresh();
          this.#callbacks.onConnected(link, welcome);
        },
        onFrame: (frame, size) => {
          // A background tab's timers are throttled, but its frames still arrive.
          this.#refreshIfDue();
          this.#callbacks.onFrame(frame, size);
        },
      });
      this.#link = link;
    } catch (cause) {
      const refused = `cannot open ${url}: ${cause}`;
      onLost(cause instanceof TidingsError ? cause : new TidingsError("bad_request", refused));
    }
  }

  /** @param {TidingsError} error */
  #onLost(error) {
    const wasUp = this.#phase === "up";
    if (wasUp && Date.now() - this.#upAt >= STABLE_MS) this.#failures = 0;
    const backoff = this.#options.backoff ?? RECONNECT;
    const delayMs = reconnectDelay(error, backoff, this.#failures++, Math.random());
    const isExpired = error.close_code === TOKEN_EXPIRED;
    const mayRetry =
      isTransient(error) || error.code === "callback" || error.close_code !== undefined;
    if (delayMs === undefined || !mayRetry || (isExpired && !this.#tokens.canRenew)) {
      this.#end(error);
      return;
    }
    if (isExpired) this.#tokens.accept(undefined, 0);
    this.#enter("waiting");
    this.#timer = setTimeout(() => this.#connect(), delayMs);
    // Report one error per outage: enough to reveal a wrong URL, without a flood on a bad network.
    const mustReport = !wasUp && !this.#hasReportedOutage;
    this.#hasReportedOutage ||= mustReport;
    this.#callbacks.onDisconnected(error);
    if (mustReport) this.#callbacks.onError(error);
  }

  /** @param {TidingsError} error */
  #end(error) {
    this.stop();
    this.#callbacks.onEnded(error);
  }

  #planRefresh() {
    clearTimeout(this.#timer);
    this.#refreshAt = this.#tokens.refreshAt(Date.now(), Math.random());
    const waitMs = this.#refreshAt - Date.now();
    // If the wait is too long for a timer, the check on each frame starts the refresh.
    if (waitMs < MAX_TIMER_MS) this.#timer = setTimeout(() => this.#refreshIfDue(true), waitMs);
  }

  /** @param {boolean} [isTime] */
  #refreshIfDue(isTime = false) {
    if (this.#refreshAt === Infinity || (!isTime && Date.now() < this.#refreshAt)) return;
    this.refresh().catch((error) => {
      if (error.code !== "disconnected" && this.#phase !== "stopped")
        this.#callbacks.onError(error);
    });
  }

  /** @param {"addEventListener" | "removeEventListener"} how */
  #listenToNetwork(how) {
    for (const type of ["online", "offline"]) globalThis[how]?.(type, this.#networkChanged);
  }

  /**
   * These events are only hints: a browser that calls itself offline may still reach the server.
   * @param {Event} change
   */
  #networkChanged = (change) => {
    this.#failures = 0;
    if (change.type === "offline") {
      this.#link?.drop(new TidingsError("disconnected", "the network is gone"));
    } else if (this.#phase !== "up") {
      this.#connect();
    }
  };
}
