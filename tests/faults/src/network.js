// Partitions and slow links between the processes of this network namespace. A packet's sender or
// receiver is known by the group id of whoever opened the connection, or by the listening address.

import { run } from "./shell.js";

/** @typedef {{group: number, listens?: {host: string, ports: string}}} Member */

const SLOW = "1:1";

/** Also makes sure that this is a new namespace, since the rules would harm a shared one. */
export async function raiseLoopback() {
  if (await run("ip", "-brief", "link", "show", "up")) {
    throw new Error("this needs a network namespace of its own; use tests/faults/run");
  }
  await run("ip", "link", "set", "lo", "mtu", 1500, "up");
}

/** @param {Member[]} members */
export async function prepare(members) {
  const labels = members.map(
    ({ group }) => `meta skgid ${group} ct state new ct mark set ${group}`,
  );
  await run(
    "nft",
    `table ip faults {
      chain label { type filter hook output priority 0; ${labels.join("; ")}; }
      chain slow { type filter hook postrouting priority 0; }
      chain lose { type filter hook input priority 0; }
    }`,
  );
  await run("tc", ..."qdisc add dev lo root handle 1: htb".split(" "));
  await run("tc", ...`class add dev lo parent 1: classid ${SLOW} htb rate 1mbit`.split(" "));
}

/** @param {Member} member @param {"from" | "to"} way */
function packets({ group, listens }, way) {
  const [opened, accepted] = way === "from" ? ["original", "reply"] : ["reply", "original"];
  const end = way === "from" ? "s" : "d";
  const own = `ct mark ${group} ct direction ${opened}`;
  if (!listens) return [own];
  const address = `ip ${end}addr ${listens.host} tcp ${end}port ${listens.ports}`;
  return [own, `${address} ct direction ${accepted}`];
}

/** @param {string} chain @param {string[]} matches @param {string} action */
async function add(chain, matches, action) {
  const rules = matches.map((match) => `add rule ip faults ${chain} ${match} counter ${action}`);
  await run("nft", rules.join("; "));
}

/** @param {Member} member @param {("from" | "to")[]} ways */
export async function lose(member, ways) {
  await add(
    "lose",
    ways.flatMap((way) => packets(member, way)),
    "drop",
  );
}

/** Its packets queue for a link of 1 Mbit/s. @param {Member} member */
export async function slow(member) {
  await add(
    "slow",
    [...packets(member, "from"), ...packets(member, "to")],
    `meta priority set "${SLOW}"`,
  );
}

export async function heal() {
  const rules = await run("nft", "list table ip faults");
  await run("nft", "flush chain ip faults lose; flush chain ip faults slow");
  if (!/counter packets [1-9]/.test(rules)) throw new Error("the fault touched no packet");
}
