// Three nodes each of Tidings and NATS, a database, and the faults that can hit them.

import { threeNodes } from "./databases.js";
import * as network from "./network.js";
import { Node } from "./node.js";
import { sleep, timed } from "./wait.js";

/** @typedef {import("./databases.js").Target} Target */

const NUMBERS = [1, 2, 3];

/**
 * @param {import("./node.js").Context} context
 * @param {import("./databases.js").Database} database
 * @returns {import("./embedded.js").Deployment}
 */
export function cluster(context, database) {
  const { random } = context;
  const nats = threeNodes("nats", context.folder);
  const flags = [
    `--nats=${NUMBERS.map((number) => `nats://127.0.0.${number}:4222`)}`,
    database.flag,
    "--lanes=4",
  ];
  const nodes = NUMBERS.map((number) => {
    const cache = `--search-cache=${context.folder}/search-${number}`;
    return new Node(context, number, [...flags, cache]);
  });

  /** @type {Record<string, Target[]>} */
  const kinds = {
    // These have no `listens`, so clients can still reach a node that is cut off from its peers.
    tidings: nodes.map((node) => ({
      group: node.group,
      kill: () => node.end(),
      revive: () => node.launch(),
      pause: () => node.signal("SIGSTOP"),
      resume: () => node.signal("SIGCONT"),
    })),
    nats: nats.targets,
    database: database.targets,
  };
  /** @type {Record<string, [(target: Target) => unknown, (target: Target) => unknown]>} */
  const actions = {
    kill: [(target) => target.kill(), (target) => target.revive()],
    pause: [(target) => target.pause(), (target) => target.resume()],
    partition: [(target) => network.dropPackets(target, ["from", "to"]), network.heal],
    "one-way": [
      (target) => network.dropPackets(target, [random.pick(["from", "to"])]),
      network.heal,
    ],
    delay: [network.slowDown, network.heal],
  };
  // Some faults end before a lease expires, and some after.
  const waitRandomly = () => sleep(random.between(1500, 7000));

  /** @type {Record<string, import("./embedded.js").Fault>} */
  const faults = {
    ...database.faults,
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
    /** The clocks stay skewed until the next clock fault. */
    async "skewed-clocks"() {
      await Promise.all(nodes.map((node) => node.setClock(random.between(-2, 2))));
    },
    async "clock-step"() {
      const node = random.pick(nodes);
      await node.setClock(random.pick([-1, 1]) * random.between(6, 30));
      await waitRandomly();
      await node.setClock(0);
    },
  };
  for (const [kind, targets] of Object.entries(kinds)) {
    for (const [name, [inject, repair]] of Object.entries(actions)) {
      faults[`${name}-${kind}`] = async (workload) => {
        const target = random.pick(targets);
        const mustServeMeanwhile =
          (kind !== "database" || database.survivesOneTarget) &&
          (name === "kill" || (["pause", "partition"].includes(name) && random.oneIn(2)));
        await inject(target);
        const servedMs = mustServeMeanwhile
          ? await timed(() => workload.waitUntilServed(target.group))
          : undefined;
        await waitRandomly();
        await repair(target);
        return servedMs;
      };
    }
  }

  return {
    nodes,
    faults,
    async start() {
      await network.prepare(Object.values(kinds).flat());
      await Promise.all([nats.start(), database.start()]);
      for (const node of nodes) node.launch();
    },
    async stop() {
      await Promise.all(nodes.map((node) => node.end()));
      await Promise.all([nats.stop(), database.stop()]);
    },
  };
}
