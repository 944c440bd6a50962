/** @import { TidingsError } from "./errors.js" */
/** @import { Link } from "./link.js" */
/** @import { Event } from "./protocol.js" */

/**
 * @typedef {object} Writer
 * @property {() => void} advance
 * @property {(event: Event) => void} notice
 * @property {(error: TidingsError) => void} end
 */

/** Tells the writers of a client's open messages what happens to its connection. */
export class Streams {
  /** @type {Link | undefined} */
  link;
  /** @type {Set<Writer>} */
  open = new Set();

  /** @param {Link | undefined} link */
  setLink(link) {
    this.link = link;
    for (const writer of this.open) writer.advance();
  }

  /** @param {readonly Event[]} events */
  notice(events) {
    for (const event of events) {
      if (event.type !== "message.edited" && event.type !== "message.deleted") continue;
      for (const writer of this.open) writer.notice(event);
    }
  }

  /** @param {TidingsError} error */
  end(error) {
    for (const writer of this.open) writer.end(error);
  }
}
