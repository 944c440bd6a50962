import { Checker, PROMISES } from "./checker.js";
import { readRecord } from "./record.js";

/** Checks a record, prints its figures and the verdict, and says whether all held. @param {string} path */
export async function report(path) {
  const checker = new Checker();
  const accepted = new Set();
  const counts = { answers: 0, edits: 0, events: 0, clientFaults: 0, mib: 0 };
  /** @type {Map<string, number[]>} */
  const recoveries = new Map();
  const notes = [];
  for await (const entry of readRecord(path)) {
    checker.take(entry);
    if (entry.t === "accepted") {
      accepted.add(entry.key);
      counts.answers++;
    }
    if (entry.t === "edited") counts.edits++;
    if (entry.t === "saw") counts.events += entry.events.length;
    if (entry.t === "client fault") counts.clientFaults++;
    if (entry.t === "memory") counts.mib = Math.max(counts.mib, entry.mib);
    if (entry.t === "presence")
      notes.push(`Waited ${entry.ms} ms for all to show as ${entry.expected}.`);
    if (entry.t === "fault") {
      recoveries.set(entry.name, [...(recoveries.get(entry.name) ?? []), entry.recoveredMs]);
    }
  }

  console.log("| fault | times | median recovery, s | longest, s |\n|---|---|---|---|");
  for (const [name, times] of [...recoveries].sort()) {
    times.sort((a, b) => a - b);
    const [median, longest] = [times.length >> 1, times.length - 1].map((at) => times[at] / 1000);
    console.log(`| ${name} | ${times.length} | ${median.toFixed(1)} | ${longest.toFixed(1)} |`);
  }
  console.log(`
${accepted.size} messages and ${counts.edits} edits accepted, ${counts.answers - accepted.size} \
of the messages a second time; ${counts.events} events seen.
${[...recoveries.values()].flat().length} faults of servers, and ${counts.clientFaults} of clients.
The largest process had ${counts.mib} MiB. ${notes.join(" ")}
`);
  const broken = checker.finish();
  for (const [promise, { count, examples }] of broken) {
    console.log([`BROKEN ${count} times: ${PROMISES[promise]}`, ...examples].join("\n  "));
  }
  if (broken.size === 0) console.log("All eight promises held.");
  return broken.size === 0;
}
