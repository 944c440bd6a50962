// Partitions and slow links between the processes of this network namespace. The firewall
// recognizes a process by its group id if it opened the connection, and otherwise by its address.

import { run } from "./shell.js";

/** @typedef {{group: number, listens?: {host: string, ports: string}}} Host */

const SLOW = "1:1";

/** Fails unless this namespace is new, because the firewall rules would break a shared one. */
export async function bringUpLoopback() {
  if (await run("ip", "-brief", "link", "show", "up")) {
    throw new Error("this needs a network namespace of its own; use tests/faults/run");
  }
  await run("ip", "link", "set", "lo", "mtu", 1500, "up");
}

/** @param {Host[]} hosts */
export async function prepare(hosts) {
  const labels = hosts.map(({ group }) => `meta skgid ${group} ct state new ct mark set ${group}`);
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

/** @param {Host} host @param {"from" | "to"} direction */
function packets({ group, listens }, direction) {
  const [opened, accepted] = direction === "from" ? ["original", "reply"] : ["reply", "original"];
  const end = direction === "from" ? "s" : "d";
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

/** @param {Host} host @param {("from" | "to")[]} directions */
export async function dropPackets(host, directions) {
  await add(
    "lose",
    directions.flatMap((direction) => packets(host, direction)),
    "drop",
  );
}

/** Sends the host's packets through a link of 1 Mbit/s. @param {Host} host */
export async function slowDown(host) {
  await add(
    "slow",
    [...packets(host, "from"), ...packets(host, "to")],
    `meta priority set "${SLOW}"`,
  );
}

export async function heal() {
  const rules = await run("nft", "list table ip faults");
  await run("nft", "flush chain ip faults lose; flush chain ip faults slow");
  if (!/counter packets [1-9]/.test(rules)) throw new Error("the fault touched no packet");
}
