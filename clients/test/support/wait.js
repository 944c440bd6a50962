import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const TIMEOUT_MS = Number(process.env.TIDINGS_TEST_TIMEOUT_MS ?? 60_000);

/** Waits until `check` neither throws nor returns false or undefined, and returns its result. */
export async function until(check) {
  const deadline = Date.now() + TIMEOUT_MS;
  for (let pause = 5; ; pause = Math.min(pause * 2, 100)) {
    try {
      const result = await check();
      assert.ok(result !== false && result !== undefined, `still not so: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}

export function untilEqual(actual, expected) {
  return until(async () => assert.deepEqual(await actual(), expected) ?? true);
}

export function numbered(count, prefix = "") {
  return Array.from({ length: count }, (_, index) => `${prefix}${index}`);
}
