import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** For a recovery, on a busy machine. */
export const PATIENCE_MS = 120_000;

/** Whether it came to hold in time. @param {() => unknown} holds */
export async function within(holds, ms = PATIENCE_MS) {
  const deadline = performance.now() + ms;
  while (!(await holds())) {
    if (performance.now() > deadline) return false;
    await sleep(10);
  }
  return true;
}

/** @param {string} what @param {() => unknown} holds */
export async function until(what, holds) {
  if (!(await within(holds))) throw new Error(`gave up waiting until ${what}`);
}

/** In milliseconds. @param {() => Promise<unknown>} work */
export async function timed(work) {
  const began = performance.now();
  await work();
  return Math.round(performance.now() - began);
}
