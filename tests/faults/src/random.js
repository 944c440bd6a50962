import { createHash } from "node:crypto";

/** Seeded choices. Each name has a sequence of its own, so timing does not change the faults. */
export class Random {
  #state;

  /** @param {string} name which includes the seed */
  constructor(name) {
    this.#state = createHash("sha256").update(name).digest().readUInt32BE() || 1;
  }

  /** Returns an integer from 0 to `bound` - 1. @param {number} bound */
  below(bound) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * bound);
  }

  /** @param {number} low @param {number} high */
  between(low, high) {
    return low + this.below(high - low + 1);
  }

  /** @param {number} times */
  oneIn(times) {
    return this.below(times) === 0;
  }

  /** @template T @param {T[]} items */
  pick(items) {
    return items[this.below(items.length)];
  }

  /**
   * Yields every item once, in random order, and then starts again.
   * @template T
   * @param {T[]} items
   * @returns {Generator<T, never>}
   */
  *shuffledForever(items) {
    for (;;) {
      const remaining = [...items];
      while (remaining.length > 0) yield remaining.splice(this.below(remaining.length), 1)[0];
    }
  }
}
