import { randomInt } from "node:crypto";
import { accessSync, constants, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { cluster } from "./cluster.js";
import { cassandra, postgres } from "./databases.js";
import { embedded } from "./embedded.js";
import { bringUpLoopback } from "./network.js";
import { Random } from "./random.js";
import { Recorder } from "./record.js";
import { report } from "./report.js";
import { exceedRateLimit, watchPresence } from "./soft-state.js";
import { sleep, timed } from "./wait.js";
import { Workload } from "./workload.js";

const USAGE = `Usage: tests/faults/run MODE [OPTIONS]   inject faults into a new deployment
       tests/faults/run check RECORD     check a record again

MODE is embedded, cluster for one on Cassandra, or postgres for one on PostgreSQL.

  --seed TEXT      chooses the faults and their order [default: random]
  --faults N       at least this many [default: 100]
  --messages N     go on until this many were accepted [default: 0]
  --rate N         messages a second, at most [default: 4000 embedded, 200 in a cluster]
  --only NAME,...  only these faults
  --server PATH    the binary [default: a release build of this clone]
  --keep           keep the record and the logs, as after a failure

Exits with 0 if every guarantee held, 1 if not, and 2 if it could not run.`;

/** @type {Map<string, {make: typeof embedded, rate: number}>} */
const MODES = new Map([
  ["embedded", { make: embedded, rate: 4000 }],
  ["cluster", { make: (context) => cluster(context, cassandra(context.folder)), rate: 200 }],
  ["postgres", { make: (context) => cluster(context, postgres(context.folder)), rate: 200 }],
]);
/** A run stops after this long, whatever its options and however slow the server is. */
const MAX_RUN_MS = 6 * 3_600_000;

/** @param {string} name @param {string | number} text @param {number} min */
function parseCount(name, text, min) {
  if (/^\d+$/.test(`${text}`) && Number(text) >= min) return Number(text);
  throw new Error(`--${name} must be a whole number of at least ${min}`);
}

/**
 * @param {import("./node.js").Context} context
 * @param {import("./embedded.js").Deployment} deployment
 * @param {{seed: string, names: string[], faults: number, messages: number, rate: number}} plan
 */
async function runFaults({ record, random }, { nodes, faults, start }, plan) {
  const allReady = () => Promise.all(nodes.map((node) => node.ready()));
  await start();
  await allReady();
  const workload = new Workload(record, nodes, plan.seed);
  await workload.setUp();
  workload.startSending(plan.rate);
  const faultNames = random.shuffledForever(plan.names);
  for (let done = 0; done < plan.faults || workload.count("messages") < plan.messages; done++) {
    await sleep(random.between(500, 3000));
    for (const node of nodes) node.recordMemory();
    const name = faultNames.next().value;
    process.stderr.write(`${new Date().toISOString()} fault ${done + 1}: ${name}`);
    const servedMs = await faults[name](workload);
    const recoveredMs = await timed(() => workload.waitUntilServed());
    record.add({ t: "fault", name, recoveredMs, servedMs });
    console.error(
      `; recovered in ${recoveredMs} ms, ${workload.count("messages")} messages so far`,
    );
    await allReady();
  }
  await workload.finish();
  await watchPresence(record, nodes, workload);
  await exceedRateLimit(record, nodes);
  for (const node of nodes) node.recordMemory();
  record.add({ t: "end" });
}

/** Rejects on a signal, an uncaught exception or the time limit. @returns {Promise<never>} */
function interruption() {
  return new Promise((_, reject) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => reject(new Error(`stopped by ${signal}`)));
    }
    process.on("uncaughtException", reject);
    setTimeout(() => reject(new Error("the run took too long")), MAX_RUN_MS);
  });
}

/** Returns whether every guarantee held. */
async function main() {
  const text = /** @type {const} */ ({ type: "string" });
  const flag = /** @type {const} */ ({ type: "boolean" });
  const texts = { seed: text, faults: text, messages: text, rate: text, only: text, server: text };
  const options = { ...texts, keep: flag, help: flag };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [command, path] = positionals;
  if (values.help) {
    console.log(USAGE);
    return true;
  }
  if (command === "check" && path) return report(path);
  const mode = MODES.get(command);
  if (!mode || path) throw new Error(USAGE);

  const plan = {
    seed: values.seed ?? `${randomInt(1e9)}`,
    faults: parseCount("faults", values.faults ?? 100, 0),
    messages: parseCount("messages", values.messages ?? 0, 0),
    rate: parseCount("rate", values.rate ?? mode.rate, 1),
  };
  const server = resolve(values.server ?? "tidings");
  accessSync(server, constants.X_OK);
  await bringUpLoopback();
  const folder = mkdtempSync(`${tmpdir()}/tidings-faults-`);
  const record = new Recorder(`${folder}/record.jsonl`);
  const context = { server, folder, record, random: new Random(plan.seed) };
  const deployment = mode.make(context);
  const all = Object.keys(deployment.faults);
  const names = values.only?.split(",").map((name) => name.trim()) ?? all;
  if (!names.every((name) => all.includes(name))) {
    rmSync(folder, { recursive: true });
    throw new Error(`--only takes any of: ${all.join(", ")}`);
  }

  console.error(`Seed ${plan.seed}. The record and the logs are in ${folder}.`);
  const run = runFaults(context, deployment, { ...plan, names });
  await Promise.race([run, interruption()]).catch((error) => {
    record.add({ t: "trouble", what: error.message });
  });
  record.close();
  await deployment.stop().catch((error) => console.error(`cannot clear up: ${error.message}`));
  const allHeld = await report(`${folder}/record.jsonl`);
  if (allHeld && !values.keep) rmSync(folder, { recursive: true });
  return allHeld;
}

try {
  process.exit((await main()) ? 0 : 1);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(2);
}
