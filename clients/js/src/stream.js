import { retryDelay } from "./backoff.js";
import { isTransient, TidingsError } from "./errors.js";
import { bytesIn, copyForWire, wellFormed } from "./fields.js";

/** @import { Event, Message, Sent, StopReason } from "./protocol.js" */
/** @import { Streams, Writer } from "./streams.js" */

/** This many characters fit an empty body, even if JSON escapes each of them. */
const MAX_APPENDED = 5000;
const HALF_A_PAIR = /[\ud800-\udbff]$/;

/**
 * Writes the text of an open message. One request is under way at a time, and the text that comes
 * meanwhile joins the next. So it goes as fast as the connection and the quota allow.
 * @template [Body=any]
 */
export class MessageStream {
  /** Why others closed the message, if they did. @type {StopReason | undefined} */
  stopped;
  #streams;
  #keepAliveMs;
  #aborter = new AbortController();
  /** How many UTF-8 bytes the server has confirmed. */
  #offset;
  #unsent = "";
  /** The fields of `message.finish`, once it is wanted. @type {{ body?: Body } | undefined} */
  #finishing;
  /** What did not fit. The message is finished without it. @type {TidingsError | undefined} */
  #overflow;
  /** The server says that the message is closed, but not why. */
  #isInDoubt = false;
  /** @type {string | undefined} */
  #requestUnderWay;
  #isPaused = false;
  #isEnded = false;
  #failures = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {(error: TidingsError | undefined) => void} */
  #resolveEnded = () => {};
  /** @type {Promise<TidingsError | undefined>} */
  #ended = new Promise((resolve) => {
    this.#resolveEnded = resolve;
  });
  /** @type {Writer} */
  #writer = {
    // A new link may be the first for a while, so it starts with a sign of life.
    advance: () => this.#advance(true),
    notice: (event) => this.#notice(event),
    end: (error) => this.#end(error),
  };

  /**
   * @param {Streams} streams
   * @param {Sent} sent
   * @param {any} body What the message was opened with.
   * @param {number} keepAliveMs
   */
  constructor(streams, { conversation, seq }, body, keepAliveMs) {
    /** @readonly */
    this.conversation = conversation;
    /** @readonly */
    this.seq = seq;
    this.#streams = streams;
    this.#keepAliveMs = keepAliveMs;
    this.#offset = bytesIn(body.text ?? "");
    streams.open.add(this.#writer);
    this.#advance();
  }

  /** Fires when the message takes no more text, unless `finish` is why. Pass it to your model. */
  get signal() {
    return this.#aborter.signal;
  }

  /** The text that the server has not confirmed. */
  get unsent() {
    return this.#unsent;
  }

  /**
   * Adds text, and returns at once. It does nothing after `finish`.
   * @param {string} text It may end in the middle of an emoji.
   */
  append(text) {
    if (this.#finishing && !this.#overflow) return;
    this.#unsent += text;
    if (text) this.#advance();
  }

  /**
   * Closes the message once all its text is stored. It waits through outages and rate limits.
   * @param {Body} [body] Replaces what was streamed.
   * @returns {Promise<{ stopped: StopReason | undefined }>} Being stopped is no error.
   */
  async finish(body) {
    this.#finishing ??= copyForWire({ body });
    this.#advance();
    const error = await this.#ended;
    if (error && !this.stopped) throw error;
    return { stopped: this.stopped };
  }

  /** @param {boolean} [isKeepAliveDue] */
  #advance(isKeepAliveDue = false) {
    if (this.#isEnded || this.#requestUnderWay || this.#isPaused) return;
    clearTimeout(this.#timer);
    const { seq } = this;
    const text = this.#nextText();
    if (this.#isInDoubt) {
      this.#request("message.get", { seqs: [seq] }, ({ messages }) => this.#closed(messages[0]));
    } else if (this.#finishing && (!text || this.#overflow || "body" in this.#finishing)) {
      this.#request("message.finish", { seq, ...this.#finishing }, () => this.#end(this.#overflow));
    } else if (text || isKeepAliveDue) {
      this.#request("message.append", { seq, offset: this.#offset, text }, () => {
        this.#offset += bytesIn(text);
        this.#unsent = this.#unsent.slice(text.length);
      });
    } else {
      this.#timer = setTimeout(() => this.#advance(true), this.#keepAliveMs);
    }
  }

  /** Half a surrogate pair waits for its other half, unless none can come. */
  #nextText() {
    const text = this.#unsent.slice(0, MAX_APPENDED);
    const isLast = this.#finishing && text.length === this.#unsent.length;
    return /** @type {string} */ (wellFormed(isLast ? text : text.replace(HALF_A_PAIR, "")));
  }

  /**
   * @param {string} type
   * @param {object} fields
   * @param {(answer: any) => void} accepted
   */
  #request(type, fields, accepted) {
    const { link } = this.#streams;
    if (!link) return;
    this.#requestUnderWay = type;
    link.request(type, { conversation: this.conversation, ...fields }, (error, answer) => {
      this.#requestUnderWay = undefined;
      if (this.#isEnded) return;
      this.#failures = error ? this.#failures + 1 : 0;
      if (error) this.#refused(error);
      else accepted(answer);
      this.#advance();
    });
  }

  /** @param {TidingsError} error */
  #refused(error) {
    if (error.code === "disconnected") return;
    if (isTransient(error)) {
      const again = () => {
        this.#isPaused = false;
        this.#advance(true);
      };
      this.#isPaused = true;
      this.#timer = setTimeout(again, retryDelay(error, this.#failures - 1, Math.random()));
    } else if (error.code === "conflict" && error.field === "seq") {
      this.#isInDoubt = true;
    } else if (error.code === "too_large" && !this.#overflow) {
      [this.#overflow, this.#finishing] = [error, {}];
      this.#aborter.abort(error);
    } else {
      this.#end(error);
    }
  }

  /** @param {Event} event An edit or a deletion. */
  #notice(event) {
    if (!("seq" in event) || event.seq !== this.seq) return;
    // The answer to a finish says more, such as why the hook has rejected it.
    if (event.conversation !== this.conversation || this.#requestUnderWay === "message.finish")
      return;
    this.#closed(event.type === "message.edited" ? event : undefined);
  }

  /** @param {Pick<Message, "deleted" | "stopped"> | undefined} message */
  #closed(message) {
    this.stopped = message?.stopped;
    if (!message || message.deleted) this.#end(new TidingsError("not_found", "it was deleted"));
    // The answer to the finish was lost with the connection.
    else if (this.#finishing && !this.stopped) this.#end(this.#overflow);
    else this.#end(new TidingsError("stopped", "the message was closed"));
  }

  /** @param {TidingsError | undefined} error */
  #end(error) {
    this.#isEnded = true;
    this.#streams.open.delete(this.#writer);
    clearTimeout(this.#timer);
    this.#resolveEnded(error);
    if (error) this.#aborter.abort(error);
  }
}
