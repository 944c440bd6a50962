import { createHash } from "node:crypto";

/** Seeded choices. Each name has a sequence of its own, so timing does not change the faults. */
export class Random {
  #state;

  /** @param {string} name with the seed in it */
  constructor(name) {
    this.#state = createHash("sha256").update(name).digest().readUInt32BE() || 1;
  }

  /** From 0 up to, but without, `bound`. @param {number} bound */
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

  /** Every item once before any comes again. @template T @param {T[]} items @returns {Generator<T, never>} */
  *deal(items) {
    for (;;) {
      const deck = [...items];
      while (deck.length > 0) yield deck.splice(this.below(deck.length), 1)[0];
    }
  }
}
