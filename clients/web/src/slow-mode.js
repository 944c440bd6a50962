import { serverNow } from "./clock.js";
import { h } from "./dom.js";
import { duration } from "./format.js";
import { icon } from "./icons.js";

/** @import { Target } from "../../js/src/index.js" */
/** @import { App } from "./app.js" */

/** How long the user has to wait before they write again. The server decides, and this foretells. */
export class SlowMode {
  #app;
  /** When the user last wrote, by conversation. @type {Map<string, number>} */
  #wroteAt = new Map();

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    app.client.on("event", (event) => {
      if (event.type === "message" && event.from === app.user)
        this.#wroteAt.set(event.conversation, event.at);
    });
  }

  /** @param {Target} target */
  waitMs(target) {
    const { state, user } = this.#app;
    const { entry, messages } = state.timeline(target);
    if (!entry?.slow_mode_ms || entry.role !== "member") return 0;
    const loaded = [...messages, entry.last].findLast((message) => message?.from === user);
    const at = Math.max(loaded?.at ?? 0, this.#wroteAt.get(entry.conversation) ?? 0);
    return Math.min(entry.slow_mode_ms, Math.max(0, at + entry.slow_mode_ms - serverNow()));
  }

  /** @param {Target} target */
  notice(target) {
    const { slow_mode_ms, role } = this.#app.state.entry(target) ?? {};
    if (!slow_mode_ms || role !== "member") return undefined;
    const waitMs = this.waitMs(target);
    if (waitMs > 0) this.#app.redrawIn(waitMs % 1000 || 1000);
    const text =
      waitMs > 0
        ? `you can write again in ${duration(waitMs)}`
        : `one message every ${duration(slow_mode_ms)}`;
    return h("p.remark", { role: "timer" }, icon("clock"), `Slow mode: ${text}.`);
  }
}
