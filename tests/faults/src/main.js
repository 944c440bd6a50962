import { randomInt } from "node:crypto";
import { accessSync, constants, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { overspend, watchPresence } from "./aftermath.js";
import { cluster } from "./cluster.js";
import { Crowd } from "./crowd.js";
import { embedded } from "./embedded.js";
import { raiseLoopback } from "./network.js";
import { Random } from "./random.js";
import { Recorder } from "./record.js";
import { report } from "./report.js";
import { sleep, timed } from "./wait.js";

const USAGE = `Usage: tests/faults/run embedded|cluster [OPTIONS]   harm a new deployment, and check the record
       tests/faults/run check RECORD                 check a record again

  --seed TEXT      chooses the faults and their order [default: random]
  --faults N       at least this many [default: 100]
  --messages N     go on until this many were accepted [default: 0]
  --rate N         messages a second, at most [default: 4000 embedded, 200 in a cluster]
  --only NAME,...  only these faults
  --server PATH    the binary [default: a release build of this clone]
  --keep           keep the record and the logs, as after a failure

Exits with 0 if every promise held, 1 if not, and 2 if it could not run.`;

const MODES = { embedded: { make: embedded, rate: 4000 }, cluster: { make: cluster, rate: 200 } };
/** Whatever the options, and however slow the server. */
const LONGEST_RUN_MS = 6 * 3_600_000;

/** @param {string} name @param {string | number} text @param {number} least */
function count(name, text, least) {
  if (/^\d+$/.test(`${text}`) && Number(text) >= least) return Number(text);
  throw new Error(`--${name} must be a whole number of at least ${least}`);
}

/**
 * @param {import("./node.js").Bench} bench
 * @param {import("./embedded.js").Deployment} deployment
 * @param {{seed: string, names: string[], faults: number, messages: number, rate: number}} plan
 */
async function exercise({ record, random }, { nodes, faults, start }, plan) {
  const allReady = () => Promise.all(nodes.map((node) => node.ready()));
  await start();
  await allReady();
  const crowd = new Crowd(record, nodes, plan.seed);
  await crowd.gather();
  crowd.talk(plan.rate);
  const deck = random.deal(plan.names);
  for (let done = 0; done < plan.faults || crowd.count("messages") < plan.messages; done++) {
    await sleep(random.between(500, 3000));
    for (const node of nodes) node.recordMemory();
    const name = deck.next().value;
    process.stderr.write(`${new Date().toISOString()} fault ${done + 1}: ${name}`);
    const servedMs = await faults[name](crowd);
    const recoveredMs = await timed(() => crowd.served());
    record.add({ t: "fault", name, recoveredMs, servedMs });
    console.error(`; recovered in ${recoveredMs} ms, ${crowd.count("messages")} messages so far`);
    await allReady();
  }
  await crowd.settle();
  await watchPresence(record, nodes, crowd);
  await overspend(record, nodes);
  for (const node of nodes) node.recordMemory();
  record.add({ t: "end" });
}

/** What ends a run early. @returns {Promise<never>} */
function interruption() {
  return new Promise((_, reject) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => reject(new Error(`stopped by ${signal}`)));
    }
    process.on("uncaughtException", reject);
    setTimeout(() => reject(new Error("the run took too long")), LONGEST_RUN_MS);
  });
}

/** Returns whether every promise held. */
async function main() {
  const text = /** @type {const} */ ({ type: "string" });
  const flag = /** @type {const} */ ({ type: "boolean" });
  const texts = { seed: text, faults: text, messages: text, rate: text, only: text, server: text };
  const options = { ...texts, keep: flag, help: flag };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [mode, path] = positionals;
  if (values.help) {
    console.log(USAGE);
    return true;
  }
  if (mode === "check" && path) return report(path);
  if ((mode !== "embedded" && mode !== "cluster") || path) throw new Error(USAGE);

  const plan = {
    seed: values.seed ?? `${randomInt(1e9)}`,
    faults: count("faults", values.faults ?? 100, 0),
    messages: count("messages", values.messages ?? 0, 0),
    rate: count("rate", values.rate ?? MODES[mode].rate, 1),
  };
  const server = resolve(values.server ?? "tidings");
  accessSync(server, constants.X_OK);
  await raiseLoopback();
  const folder = mkdtempSync(`${tmpdir()}/tidings-faults-`);
  const record = new Recorder(`${folder}/record.jsonl`);
  const bench = { server, folder, record, random: new Random(plan.seed) };
  const deployment = MODES[mode].make(bench);
  const all = Object.keys(deployment.faults);
  const names = values.only?.split(",").map((name) => name.trim()) ?? all;
  if (!names.every((name) => all.includes(name))) {
    rmSync(folder, { recursive: true });
    throw new Error(`--only takes any of: ${all.join(", ")}`);
  }

  console.error(`Seed ${plan.seed}. The record and the logs are in ${folder}.`);
  const run = exercise(bench, deployment, { ...plan, names });
  await Promise.race([run, interruption()]).catch((error) => {
    record.add({ t: "trouble", what: error.message });
  });
  record.close();
  await deployment.stop().catch((error) => console.error(`cannot clear up: ${error.message}`));
  const held = await report(`${folder}/record.jsonl`);
  if (held && !values.keep) rmSync(folder, { recursive: true });
  return held;
}

try {
  process.exit((await main()) ? 0 : 1);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exit(2);
}
