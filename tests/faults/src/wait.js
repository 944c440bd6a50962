import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** This is long enough for a recovery on a busy machine. */
export const TIMEOUT_MS = 120_000;

/** Returns whether the condition became true in time. @param {() => unknown} condition */
export async function waitFor(condition, ms = TIMEOUT_MS) {
  const deadline = performance.now() + ms;
  while (!(await condition())) {
    if (performance.now() > deadline) return false;
    await sleep(10);
  }
  return true;
}

/** @param {string} what @param {() => unknown} condition */
export async function until(what, condition) {
  if (!(await waitFor(condition))) throw new Error(`gave up waiting until ${what}`);
}

/** Returns how many milliseconds the work took. @param {() => Promise<unknown>} work */
export async function timed(work) {
  const began = performance.now();
  await work();
  return Math.round(performance.now() - began);
}
