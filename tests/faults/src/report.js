import { Checker, GUARANTEES } from "./checker.js";
import { readRecord } from "./record.js";
import { CROWDED, LARGE } from "./spans.js";

/** Formats the median and the maximum, in seconds. @param {number[]} times in milliseconds */
function medianAndMax(times) {
  times.sort((a, b) => a - b);
  const seconds = (/** @type {number} */ at) => (times[at] / 1000).toFixed(1);
  return times.length
    ? `${seconds(times.length >> 1)} s, at most ${seconds(times.length - 1)}`
    : "";
}

/**
 * Checks a record, prints its figures and the verdict, and returns whether every guarantee held.
 * @param {string} path
 */
export async function report(path) {
  const checker = new Checker();
  const accepted = new Set();
  const [large, crowded] = [new Set(), new Set()];
  const counts = { answers: 0, edits: 0, events: 0, clientFaults: 0, mib: 0 };
  /** @type {Extract<import("./record.js").Entry, {t: "fault"}>[]} */
  const faults = [];
  const notes = [];
  for await (const entry of readRecord(path)) {
    checker.add(entry);
    if (entry.t === "accepted") {
      accepted.add(entry.key);
      counts.answers++;
    }
    if (entry.t === "size" && entry.total > LARGE) large.add(entry.conversation);
    if (entry.t === "size" && entry.total > CROWDED) crowded.add(entry.conversation);
    if (entry.t === "edited") counts.edits++;
    if (entry.t === "saw") counts.events += entry.events.length;
    if (entry.t === "client fault") counts.clientFaults++;
    if (entry.t === "memory") counts.mib = Math.max(counts.mib, entry.mib);
    if (entry.t === "presence")
      notes.push(`Waited ${entry.ms} ms for all to show as ${entry.expected}.`);
    if (entry.t === "fault") faults.push(entry);
  }

  console.log("| fault | times | until sends work without the node | until they work afterwards |");
  console.log("|---|---|---|---|");
  for (const name of [...new Set(faults.map(({ name }) => name).sort()), "all"]) {
    const own = faults.filter((fault) => name === "all" || fault.name === name);
    const during = medianAndMax(own.flatMap(({ servedMs }) => servedMs ?? []));
    const after = medianAndMax(own.map(({ recoveredMs }) => recoveredMs));
    console.log(`| ${name} | ${own.length} | ${during} | ${after} |`);
  }
  console.log(`
${accepted.size} messages and ${counts.edits} edits accepted, ${counts.answers - accepted.size} \
of the messages a second time; ${counts.events} events seen.
${faults.length} faults of servers, and ${counts.clientFaults} of clients.
${large.size} groups grew beyond ${LARGE} members, and ${crowded.size} beyond ${CROWDED}.
The largest process had ${counts.mib} MiB. ${notes.join(" ")}
`);
  const broken = checker.finish();
  for (const [guarantee, { count, examples }] of broken) {
    console.log([`BROKEN ${count} times: ${GUARANTEES[guarantee]}`, ...examples].join("\n  "));
  }
  if (broken.size === 0) console.log("All eight guarantees held.");
  return broken.size === 0;
}
