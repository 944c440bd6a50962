// The databases that a cluster can run on, as far as the faults need to know them.

import { fileURLToPath } from "node:url";
import { run } from "./shell.js";

/**
 * @typedef {import("./network.js").Host & Record<"kill" | "revive" | "pause" | "resume", () => unknown>} Target
 * @typedef {object} Database
 * @property {string} flag What points a node at it.
 * @property {Target[]} targets
 * @property {boolean} survivesOneTarget Whether it serves while a target is away.
 * @property {Record<string, import("./embedded.js").Fault>} faults Those that only it has.
 * @property {() => Promise<unknown>} start
 * @property {() => Promise<unknown>} stop
 */

const NUMBERS = [1, 2, 3];
/** NATS node N runs with this group id plus N, Cassandra's with ten more, and PostgreSQL with 21. */
const GROUP = 7500;

/** Returns a function that runs one of deploy's scripts. @param {string} name @param {string} folder */
function script(name, folder) {
  const path = fileURLToPath(new URL(`../../../deploy/${name}`, import.meta.url));
  /** @param {(string | number)[]} args */
  return (...args) => run("env", `TIDINGS_SERVERS_GROUP=${GROUP}`, path, ...args, "--dir", folder);
}

/** Three nodes of NATS or of Cassandra. @param {"nats" | "cql"} kind @param {string} folder */
export function threeNodes(kind, folder) {
  const servers = script("servers", `${folder}/${kind}`);
  /** @type {Target[]} */
  const targets = NUMBERS.map((number) => ({
    group: GROUP + number + (kind === "cql" ? 10 : 0),
    listens: { host: `127.0.0.${number}`, ports: kind === "cql" ? "9042-9043" : "4222-4223" },
    kill: () => servers("kill", kind, number),
    revive: () => servers("revive", kind, number),
    pause: () => servers("pause", kind, number),
    resume: () => servers("continue", kind, number),
  }));
  return {
    targets,
    start: () => servers("start", "--only", kind, "--nodes", 3),
    stop: () => servers("stop"),
  };
}

/** @param {string} folder @returns {Database} */
export function cassandra(folder) {
  const flag = `--scylla=${NUMBERS.map((number) => `127.0.0.${number}:9042`)}`;
  return { ...threeNodes("cql", folder), flag, survivesOneTarget: true, faults: {} };
}

/** A primary and a synchronous replica, which swap roles in a failover. @param {string} folder @returns {Database} */
export function postgres(folder) {
  const server = script("postgres", `${folder}/postgres`);
  let [primary, replica] = ["primary", "replica"];
  return {
    flag: "--postgres=postgres://tidings@127.0.0.1:5432,127.0.0.1:5433/tidings",
    targets: [
      {
        group: GROUP + 21,
        listens: { host: "127.0.0.1", ports: "5432-5433" },
        kill: () => server("kill", primary),
        revive: () => server("revive", primary),
        pause: () => server("pause", primary),
        resume: () => server("continue", primary),
      },
    ],
    survivesOneTarget: false,
    faults: {
      async "failover-database"() {
        await server("kill", primary);
        await server("promote", replica);
        [primary, replica] = [replica, primary];
        await server("replica", replica);
      },
    },
    async start() {
      await server("start");
      await server("sql", primary, "ALTER SYSTEM SET synchronous_standby_names = '*'");
      await server("replica", replica);
      await server("sql", primary, "SELECT pg_reload_conf()");
    },
    stop: () => server("stop"),
  };
}
