// One process on a disk of its own, and the faults that can hit the two.

import { Disk } from "./disk.js";
import { Node } from "./node.js";
import { sleep, timed, until } from "./wait.js";

/**
 * @typedef {(workload: import("./workload.js").Workload) => Promise<number | void>} Fault Injects a
 *   fault and removes it. If sends had to work meanwhile, it returns the milliseconds until they
 * did.
 * @typedef {object} Deployment
 * @property {Node[]} nodes
 * @property {() => Promise<void>} start
 * @property {() => Promise<void>} stop
 * @property {Record<string, Fault>} faults
 */

const DISK_MIB = 4096;

/** @param {import("./node.js").Context} context @returns {Deployment} */
export function embedded(context) {
  const { random } = context;
  const disk = new Disk(context.folder);
  const node = new Node(context, 1, [`--data=${disk.path}/data`, "--compact-every=1m"]);
  const waitRandomly = () => sleep(random.between(200, 2000));
  /** @param {import("./workload.js").Workload} workload */
  const untilRefused = async (workload) => {
    const before = workload.count("refusals");
    await until("sends are refused", () => workload.count("refusals") > before);
    await waitRandomly();
  };

  /**
   * Crashes the node several times while it starts. Starts get slower as the log grows, so one is
   * timed first.
   * @param {() => Promise<void>} crash
   */
  const duringRecovery = async (crash) => {
    await node.end();
    node.launch();
    const startMs = await timed(() => node.ready());
    for (let times = random.between(2, 4); times > 0; times--) {
      await crash();
      node.launch();
      await sleep((startMs * random.below(100)) / 100);
    }
    await crash();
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
      async "failing-disk"(workload) {
        await disk.breakWrites();
        await untilRefused(workload);
        await losePower();
        node.launch();
      },
      async "full-disk"(workload) {
        await disk.fill();
        await untilRefused(workload);
        disk.free();
      },
      "clock-step": () => node.setClock(random.between(-30, 30)),
      async pause() {
        node.signal("SIGSTOP");
        await waitRandomly();
        node.signal("SIGCONT");
      },
    },
  };
}
