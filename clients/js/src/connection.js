import { LONGEST_TIMER_MS, RECONNECT, reconnectDelay } from "./backoff.js";
import { isPassing, TidingsError } from "./errors.js";
import { Link } from "./link.js";
import { Tokens } from "./tokens.js";

/** @import { Settled } from "./options.js" */
/** @import { Frame, HelloFields, Refreshed, Welcome } from "./protocol.js" */

/**
 * @typedef {object} Owner
 * @property {() => Omit<HelloFields, "token">} hello
 * @property {(link: Link, welcome: Welcome) => void} up
 * @property {(frame: Frame, size: number) => void} heard
 * @property {(error: TidingsError) => void} down Another attempt will follow.
 * @property {(error: TidingsError) => void} ended None will.
 * @property {(error: TidingsError) => void} troubled
 */

const TOKEN_EXPIRED = 4001;
/** A link that lasted this long starts the back-off afresh; one that flaps does not. */
const STEADY_MS = 10_000;

/** Keeps a link up, with a token that is valid. */
export class Connection {
  #options;
  #owner;
  #tokens;
  /** @type {Link | undefined} */
  #link;
  /** @type {"stopped" | "waiting" | "dialling" | "up"} */
  #phase = "stopped";
  /** Whatever an earlier attempt still reports is ignored. */
  #attempt = 0;
  #failures = 0;
  #upAt = 0;
  #isTroubled = false;
  #refreshAt = Infinity;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {Settled} options
   * @param {Owner} owner
   */
  constructor(options, owner) {
    this.#options = options;
    this.#owner = owner;
    this.#tokens = new Tokens(options.token, options.timeoutMs);
  }

  /** Also cuts a wait short. */
  start() {
    if (this.#phase === "stopped") this.#hearNetwork("addEventListener");
    if (this.#phase === "stopped" || this.#phase === "waiting") this.#dial();
  }

  stop() {
    this.#hearNetwork("removeEventListener");
    this.#tokens.stop();
    this.#enter("stopped");
  }

  /** Starts again from the cursor of the next `hello`. */
  redial() {
    if (this.#phase !== "up") return;
    this.#dial();
    this.#owner.down(new TidingsError("disconnected", "the app fell behind, and is catching up"));
  }

  /** Gives the token that the server accepted a new life. */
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
        link.ask("token.refresh", { token }, (error, ok) => (error ? reject(error) : resolve(ok)));
      });
      this.#tokens.accept(token, answer.expires_in_ms);
      return answer;
    } finally {
      if (link === this.#link) this.#planRefresh();
    }
  }

  /** @param {"stopped" | "waiting" | "dialling"} phase */
  #enter(phase) {
    const link = this.#link;
    this.#phase = phase;
    this.#attempt++;
    this.#link = undefined;
    this.#refreshAt = Infinity;
    clearTimeout(this.#timer);
    link?.drop(new TidingsError("disconnected", "the client closed the connection"));
  }

  async #dial() {
    this.#enter("dialling");
    const attempt = this.#attempt;
    const { url, WebSocket, timeoutMs } = this.#options;
    /** @param {TidingsError} error */
    const lost = (error) => void (attempt === this.#attempt && this.#lost(error));
    try {
      // Not before the constructor has returned, since the callback may use the client.
      await undefined;
      if (attempt !== this.#attempt) return;
      const token = await this.#tokens.forHello();
      if (attempt !== this.#attempt) return;
      const link = new Link(new WebSocket(url), { ...this.#owner.hello(), token }, timeoutMs, {
        lost,
        welcomed: (welcome) => {
          this.#phase = "up";
          this.#upAt = Date.now();
          this.#isTroubled = false;
          this.#tokens.accept(token, welcome.expires_in_ms);
          this.#planRefresh();
          this.#owner.up(link, welcome);
        },
        heard: (frame, size) => {
          // Frames keep coming to a background tab whose timers are held back.
          this.#refreshIfDue();
          this.#owner.heard(frame, size);
        },
      });
      this.#link = link;
    } catch (cause) {
      const refused = `cannot open ${url}: ${cause}`;
      lost(cause instanceof TidingsError ? cause : new TidingsError("bad_request", refused));
    }
  }

  /** @param {TidingsError} error */
  #lost(error) {
    const wasUp = this.#phase === "up";
    if (wasUp && Date.now() - this.#upAt >= STEADY_MS) this.#failures = 0;
    const backoff = this.#options.backoff ?? RECONNECT;
    const delayMs = reconnectDelay(error, backoff, this.#failures++, Math.random());
    const isExpired = error.close_code === TOKEN_EXPIRED;
    const mayPass = isPassing(error) || error.code === "callback" || error.close_code !== undefined;
    if (delayMs === undefined || !mayPass || (isExpired && !this.#tokens.canRenew)) {
      this.#end(error);
      return;
    }
    if (isExpired) this.#tokens.accept(undefined, 0);
    this.#enter("waiting");
    this.#timer = setTimeout(() => this.#dial(), delayMs);
    // Once per outage, so that a wrong address is seen and a tunnel is not a stream of errors.
    const isNews = !wasUp && !this.#isTroubled;
    this.#isTroubled ||= isNews;
    this.#owner.down(error);
    if (isNews) this.#owner.troubled(error);
  }

  /** @param {TidingsError} error */
  #end(error) {
    this.stop();
    this.#owner.ended(error);
  }

  #planRefresh() {
    clearTimeout(this.#timer);
    this.#refreshAt = this.#tokens.refreshAt(Date.now(), Math.random());
    const waitMs = this.#refreshAt - Date.now();
    // A later one is left to the frames.
    if (waitMs < LONGEST_TIMER_MS) this.#timer = setTimeout(() => this.#refreshIfDue(true), waitMs);
  }

  /** @param {boolean} [isTime] */
  #refreshIfDue(isTime = false) {
    if (this.#refreshAt === Infinity || (!isTime && Date.now() < this.#refreshAt)) return;
    this.refresh().catch((error) => {
      if (error.code !== "disconnected" && this.#phase !== "stopped") this.#owner.troubled(error);
    });
  }

  /** @param {"addEventListener" | "removeEventListener"} how */
  #hearNetwork(how) {
    for (const type of ["online", "offline"]) globalThis[how]?.(type, this.#networkChanged);
  }

  /**
   * Only a hint: a browser that calls itself offline may still reach the server.
   * @param {Event} change
   */
  #networkChanged = (change) => {
    this.#failures = 0;
    if (change.type === "offline") {
      this.#link?.drop(new TidingsError("disconnected", "the network is gone"));
    } else if (this.#phase !== "up") {
      this.#dial();
    }
  };
}
