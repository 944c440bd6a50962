// What the clients sent and saw, as one JSON object per line. It is all that the checker knows.

import { createReadStream, openSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

/**
 * @typedef {[type: string, conversation: string, seq: number, id: string, key: string | null,
 *   body: unknown, membership?: {change: string, users: string[]}]} EventSummary A message or an
 *   event. Keys are unique in the whole run, and a message that was sent without one has it as its
 *   body. The `seq` of a `membership` is its `last_seq`.
 * @typedef {{t: "conversation", conversation: string, members: string[], visitors?: string[]}
 *   | {t: "size", conversation: string, total: number}
 *   | {t: "moved", conversation: string, user: string}
 *   | {t: "device", device: string, user: string}
 *   | {t: "sent", key: string, conversation: string, body: string, after?: string,
 *       keylessBy?: string}
 *   | {t: "accepted", key: string, seq: number, id: string}
 *   | {t: "edit", key: string, body: string}
 *   | {t: "edited", key: string}
 *   | {t: "saw", device: string, events: EventSummary[]}
 *   | {t: "reset", device: string}
 *   | {t: "history", messages: EventSummary[]}
 *   | {t: "presence", expected: string, shown: Record<string, string>, ms: number}
 *   | {t: "budget", rate: number, burst: number, accepted: number, ms: number}
 *   | {t: "memory", node: string, mib: number}
 *   | {t: "fault", name: string, recoveredMs: number, servedMs?: number | void}
 *   | {t: "client fault", name: string}
 *   | {t: "trouble", what: string}
 *   | {t: "end"}} Entry
 */

const BUFFERED_LINES = 1000;

export class Recorder {
  /** @type {string[]} */
  #lines = [];
  #file;

  /** @param {string} path */
  constructor(path) {
    this.#file = openSync(path, "w");
  }

  /** @param {Entry} entry */
  add(entry) {
    if (this.#lines.push(`${JSON.stringify(entry)}\n`) >= BUFFERED_LINES) this.#flush();
  }

  /** Entries that are added after this are dropped. */
  close() {
    this.#flush();
    this.#file = openSync("/dev/null", "w");
  }

  #flush() {
    writeFileSync(this.#file, this.#lines.splice(0).join(""));
  }
}

/** @param {string} path @returns {AsyncGenerator<Entry>} */
export async function* readRecord(path) {
  for await (const line of createInterface({ input: createReadStream(path) })) {
    if (line.trim()) yield JSON.parse(line);
  }
}

/** @param {any} event or a listed message @returns {EventSummary} */
export function summarize(event) {
  const { type = "message", conversation, seq, id, body = null, key = null, change, users } = event;
  if (change) return [type, conversation, event.last_seq, id, null, null, { change, users }];
  return [type, conversation, seq, id, key ?? (type === "message" ? body : null), body];
}
