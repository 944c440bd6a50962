// Three nodes each of Tidings, NATS and the database, and what can happen to one of them.

import { fileURLToPath } from "node:url";
import * as network from "./network.js";
import { Node } from "./node.js";
import { run } from "./shell.js";
import { sleep, timed } from "./wait.js";

/**
 * @typedef {network.Member & Record<"kill" | "revive" | "pause" | "resume", () => unknown>} Victim
 */

const SERVERS = fileURLToPath(new URL("../../../deploy/servers", import.meta.url));
const NUMBERS = [1, 2, 3];
/** The first group id of deploy/servers, which gives the database's nodes ten more. */
const GROUP = 7500;

/** @param {import("./node.js").Bench} bench @returns {import("./embedded.js").Deployment} */
export function cluster(bench) {
  const { random } = bench;
  /** @param {(string | number)[]} words */
  const servers = (...words) =>
    run(
      "env",
      `TIDINGS_SERVERS_GROUP=${GROUP}`,
      SERVERS,
      ...words,
      "--dir",
      `${bench.folder}/servers`,
    );
  const flags = [
    `--nats=${NUMBERS.map((number) => `nats://127.0.0.${number}:4222`)}`,
    `--scylla=${NUMBERS.map((number) => `127.0.0.${number}:9042`)}`,
    "--lanes=4",
  ];
  const nodes = NUMBERS.map((number) => new Node(bench, number, flags));

  /** @param {"nats" | "cql"} kind @returns {Victim[]} */
  const others = (kind) =>
    NUMBERS.map((number) => ({
      group: GROUP + number + (kind === "cql" ? 10 : 0),
      listens: { host: `127.0.0.${number}`, ports: kind === "cql" ? "9042-9043" : "4222-4223" },
      kill: () => servers("kill", kind, number),
      revive: () => servers("revive", kind, number),
      pause: () => servers("pause", kind, number),
      resume: () => servers("continue", kind, number),
    }));
  /** @type {Record<string, Victim[]>} */
  const kinds = {
    // Without its listener, so clients stay on a node that is cut off from the others.
    tidings: nodes.map((node) => ({
      group: node.group,
      kill: () => node.end(),
      revive: () => node.launch(),
      pause: () => node.signal("SIGSTOP"),
      resume: () => node.signal("SIGCONT"),
    })),
    nats: others("nats"),
    database: others("cql"),
  };
  /** @type {Record<string, [(victim: Victim) => unknown, (victim: Victim) => unknown]>} */
  const harms = {
    kill: [(victim) => victim.kill(), (victim) => victim.revive()],
    pause: [(victim) => victim.pause(), (victim) => victim.resume()],
    partition: [(victim) => network.lose(victim, ["from", "to"]), network.heal],
    "one-way": [(victim) => network.lose(victim, [random.pick(["from", "to"])]), network.heal],
    delay: [network.slow, network.heal],
  };
  // Both shorter and longer than a lease.
  const aWhile = () => sleep(random.between(1500, 7000));

  /** @type {Record<string, import("./embedded.js").Fault>} */
  const faults = {
    async "rolling-restart"() {
      for (const node of nodes) {
        await node.ready();
        await node.end("SIGTERM");
        node.launch();
        await node.ready();
      }
    },
    async "kill-all-tidings"() {
      await Promise.all(nodes.map((node) => node.end()));
      for (const node of nodes) node.launch();
    },
    /** The nodes stay this far apart until the next. */
    async "skewed-clocks"() {
      await Promise.all(nodes.map((node) => node.setClock(random.between(-2, 2))));
    },
    async "clock-step"() {
      const node = random.pick(nodes);
      await node.setClock(random.pick([-1, 1]) * random.between(6, 30));
      await aWhile();
      await node.setClock(0);
    },
  };
  for (const [kind, victims] of Object.entries(kinds)) {
    for (const [name, [harm, mend]] of Object.entries(harms)) {
      faults[`${name}-${kind}`] = async (crowd) => {
        const victim = random.pick(victims);
        const lasts = name === "kill" || (["pause", "partition"].includes(name) && random.oneIn(2));
        await harm(victim);
        const servedMs = lasts ? await timed(() => crowd.served(victim.group)) : undefined;
        await aWhile();
        await mend(victim);
        return servedMs;
      };
    }
  }

  return {
    nodes,
    faults,
    async start() {
      await network.prepare(Object.values(kinds).flat());
      await servers("start", "--nodes", 3);
      for (const node of nodes) node.launch();
    },
    async stop() {
      await Promise.all(nodes.map((node) => node.end()));
      await servers("stop");
    },
  };
}
