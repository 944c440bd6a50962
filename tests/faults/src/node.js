import { spawn } from "node:child_process";
import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { sleep, until } from "./wait.js";

/**
 * @typedef {object} Context What all the modules of one run share.
 * @property {string} server the binary
 * @property {string} folder
 * @property {import("./record.js").Recorder} record
 * @property {import("./random.js").Random} random used only to choose faults
 */

export const HEARTBEAT_MS = 2000;
const [SECRET, API_KEY] = [1, 2].map(() => randomBytes(32).toString("hex"));
/** The workload's pace depends on the machine, so no quota that it spends may set a limit. */
const LIFTED_QUOTAS = ["read", "create", "membership", "react", "receipt", "update", "reach"];
const FLAGS = [
  ...["--rate=100000/s", "--burst=100000", "--quota=storage=1TiB/s:4000MiB"],
  ...LIFTED_QUOTAS.map((action) => `--quota=${action}=100000/s:100000`),
  ...[`--heartbeat=${HEARTBEAT_MS}ms`, "--idle-timeout=10s", "--drain-time=1s"],
];

/** @param {string} user */
export function token(user) {
  const claims = { sub: user, exp: Math.floor(Date.now() / 1000) + 7 * 86_400 };
  const parts = [{ alg: "HS256", typ: "JWT" }, claims].map((part) => JSON.stringify(part));
  const signed = parts.map((part) => Buffer.from(part).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", SECRET).update(signed).digest("base64url")}`;
}

/** One Tidings node. It keeps its ports, log and clock across restarts. */
export class Node {
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #child;
  #context;
  #flags;
  #admin;
  #clock;
  #log;

  /** @param {Context} context @param {number} number @param {string[]} flags */
  constructor(context, number, flags) {
    const [clients, admin] = [0, 1].map((port) => `127.0.0.1:${7400 + 10 * number + port}`);
    this.name = `tidings-${number}`;
    /** The process's group id, by which the firewall recognizes its packets. */
    this.group = 7400 + number;
    this.url = `ws://${clients}/v1/ws`;
    this.#context = context;
    this.#admin = `http://${admin}`;
    this.#flags = [...FLAGS, `--listen=${clients}`, `--admin-listen=${admin}`, ...flags];
    this.#clock = `${context.folder}/${this.name}.clock`;
    this.#log = openSync(`${context.folder}/${this.name}.log`, "a");
    this.#writeClock(0);
  }

  /** Starts the process, and does not wait until it is ready. */
  launch() {
    const env = {
      PATH: process.env.PATH,
      TIDINGS_CONFIG: "/dev/null",
      TIDINGS_JWT_SECRET: SECRET,
      TIDINGS_API_KEY: API_KEY,
      LD_PRELOAD: process.env.TIDINGS_TEST_FAKETIME,
      FAKETIME_TIMESTAMP_FILE: this.#clock,
      FAKETIME_CACHE_DURATION: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
      NO_FAKE_STAT: "1",
    };
    const as = [`--regid=${this.group}`, "--clear-groups", "--pdeathsig=KILL"];
    const command = [...as, this.#context.server, "serve", ...this.#flags];
    const child = spawn("setpriv", command, { env, stdio: ["ignore", this.#log, this.#log] });
    this.#child = child.on("exit", (code, signal) => {
      if (this.#child !== child) return;
      this.#child = undefined;
      this.#context.record.add({ t: "trouble", what: `${this.name} ended with ${code ?? signal}` });
    });
  }

  async ready() {
    await until(`${this.name} is ready`, async () => {
      if (!this.#child) throw new Error(`${this.name} is not running`);
      const signal = AbortSignal.timeout(2000);
      const answer = await fetch(`${this.#admin}/readyz`, { signal }).catch(() => undefined);
      await answer?.body?.cancel();
      return answer?.ok;
    });
  }

  /** @param {"SIGKILL" | "SIGTERM"} signal */
  async end(signal = "SIGKILL") {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill(signal)) await once(child, "exit");
  }

  /** @param {"SIGSTOP" | "SIGCONT"} signal */
  signal(signal) {
    this.#child?.kill(signal);
  }

  /** Steps the wall clock of the running process. @param {number} seconds from the true time */
  async setClock(seconds) {
    this.#writeClock(seconds);
    await sleep(1000);
    // The Date header never goes back, so this can confirm only a step forward.
    await until(`${this.name} shows the new time`, async () => {
      const { headers } = await fetch(`${this.#admin}/healthz`, { method: "HEAD" });
      return Date.parse(headers.get("date") ?? "") > Date.now() + (seconds - 2) * 1000;
    });
  }

  /** @param {number} seconds */
  #writeClock(seconds) {
    writeFileSync(`${this.#clock}.new`, `${seconds < 0 ? "" : "+"}${seconds}\n`);
    renameSync(`${this.#clock}.new`, this.#clock);
  }

  recordMemory() {
    const status = readFileSync(`/proc/${this.#child?.pid}/status`, "utf8");
    const mib = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) >> 10;
    this.#context.record.add({ t: "memory", node: this.name, mib });
  }

  /**
   * Calls the admin API, retrying after 503, and throws on any other error.
   * @param {string} route
   * @param {object} fields
   * @returns {Promise<any>}
   */
  async call(route, fields) {
    const headers = { authorization: `Bearer ${API_KEY}` };
    const request = { method: "POST", headers, body: JSON.stringify(fields) };
    let answer = new Response();
    await until(`${route} is answered`, async () => {
      answer = await fetch(`${this.#admin}/v1/${route}`, request);
      return answer.status !== 503;
    });
    if (!answer.ok) throw new Error(`${route} failed: ${await answer.text()}`);
    return answer.json();
  }
}
