// One process on a disk of its own, and what can happen to them.

import { Disk } from "./disk.js";
import { Node } from "./node.js";
import { sleep, timed, until } from "./wait.js";

/**
 * @typedef {(crowd: import("./crowd.js").Crowd) => Promise<number | void>} Fault Returns when its
 *   cause has ended. If sends had to work before that, it gives the milliseconds until they did.
 * @typedef {object} Deployment
 * @property {Node[]} nodes
 * @property {() => Promise<void>} start
 * @property {() => Promise<void>} stop
 * @property {Record<string, Fault>} faults
 */

const DISK_MIB = 4096;

/** @param {import("./node.js").Bench} bench @returns {Deployment} */
export function embedded(bench) {
  const { random } = bench;
  const disk = new Disk(bench.folder);
  const node = new Node(bench, 1, [`--data=${disk.path}/data`, "--compact-every=1m"]);
  const aWhile = () => sleep(random.between(200, 2000));
  /** @param {import("./crowd.js").Crowd} crowd */
  const untilRefused = async (crowd) => {
    const before = crowd.count("refusals");
    await until("sends are refused", () => crowd.count("refusals") > before);
    await aWhile();
  };

  /** How long a start takes grows with the log, so it is tried first. @param {() => Promise<void>} harm */
  const duringRecovery = async (harm) => {
    await node.end();
    node.launch();
    const startMs = await timed(() => node.ready());
    for (let times = random.between(2, 4); times > 0; times--) {
      await harm();
      node.launch();
      await sleep((startMs * random.below(100)) / 100);
    }
    await harm();
    node.launch();
  };
  const losePower = async () => {
    await node.end();
    await disk.cutPower();
  };

  return {
    nodes: [node],
    async start() {
      await disk.create(DISK_MIB);
      node.launch();
    },
    stop: () => node.end().then(() => disk.remove()),
    faults: {
      kill: () => node.end().then(() => node.launch()),
      "kill-in-recovery": () => duringRecovery(() => node.end()),
      "power-cut": () => losePower().then(() => node.launch()),
      "power-cut-in-recovery": () => duringRecovery(losePower),
      restart: () => node.end("SIGTERM").then(() => node.launch()),
      async "failing-disk"(crowd) {
        await disk.breakWrites();
        await untilRefused(crowd);
        await losePower();
        node.launch();
      },
      async "full-disk"(crowd) {
        await disk.fill();
        await untilRefused(crowd);
        disk.free();
      },
      "clock-step": () => node.setClock(random.between(-30, 30)),
      async pause() {
        node.signal("SIGSTOP");
        await aWhile();
        node.signal("SIGCONT");
      },
    },
  };
}
