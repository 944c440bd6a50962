/** @import { App } from "./app.js" */

/** What only flies past during a scroll is not loaded. */
const DWELL_MS = 100;
const MAX_PAUSE_MS = 60_000;

/** Loads a preview once it is in view, because each file's URL costs a part of the `read` quota. */
export class FileLoads {
  /** @type {WeakMap<Element, () => Promise<unknown>>} */
  #loads = new WeakMap();
  /** @type {WeakMap<Element, number>} */
  #failures = new WeakMap();
  /** @type {Set<Element>} */
  #inView = new Set();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #observer;
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    const margins = { rootMargin: "200px", scrollMargin: "200px" };
    this.#observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries)
        if (isIntersecting) this.#inView.add(target);
        else this.#inView.delete(target);
      this.#loadSoon();
    }, margins);
    app.client.on("status", () => this.#loadSoon());
  }

  /**
   * @param {Element} element
   * @param {() => Promise<unknown>} load If it fails, it is called again after a pause.
   */
  whenInView(element, load) {
    this.#loads.set(element, load);
    this.#observer.observe(element);
  }

  #loadSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#app.isOnline) for (const element of this.#inView) this.#load(element);
    }, DWELL_MS);
  }

  /** @param {Element} element */
  async #load(element) {
    const load = this.#loads.get(element);
    this.#inView.delete(element);
    this.#observer.unobserve(element);
    if (!load || !element.isConnected) return;
    try {
      await load();
    } catch (error) {
      const { code } = /** @type {{ code?: unknown }} */ (error);
      if (code === "not_found" || code === "forbidden") return;
      const failures = (this.#failures.get(element) ?? 0) + 1;
      this.#failures.set(element, failures);
      setTimeout(
        () => this.#observer.observe(element),
        Math.min(250 * 2 ** failures, MAX_PAUSE_MS),
      );
    }
  }
}
