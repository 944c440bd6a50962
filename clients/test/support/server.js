// A real `tidings serve --demo`. With TIDINGS_TEST_MODE=cluster it is two nodes on the servers that
// TIDINGS_TEST_NATS and TIDINGS_TEST_SCYLLA name, in the keyspace `test_clients`. Its files are in
// the S3 service that TIDINGS_TEST_S3 names. TIDINGS_TEST_DATABASE=postgres uses TIDINGS_TEST_POSTGRES.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";
import { BINARY } from "../../tools/paths.js";
import { FaultyProxy } from "./proxy.js";
import { until } from "./wait.js";

export const IS_CLUSTER = process.env.TIDINGS_TEST_MODE === "cluster";

const SECRET = "the-token-secret-of-the-clients-tests";
const API_KEY = "the-admin-api-key-of-the-clients-tests";
const S3_KEYS = {
  TIDINGS_S3_ACCESS_KEY_ID: "tidings",
  TIDINGS_S3_SECRET_ACCESS_KEY: "tidings-secret",
};

export function token(user, seconds = 3600, secret = SECRET) {
  const now = Math.floor(Date.now() / 1000);
  const claims = { sub: user, iat: now, exp: now + seconds };
  const signed = [{ alg: "HS256" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}

/** Names that no other test has used, since tests share a server. */
export function users(...names) {
  const suffix = randomBytes(4).toString("hex");
  return names.map((name) => `${name}-${suffix}`);
}

/** One server for all the tests of a file. */
export function serverForFile(flags, isCluster) {
  const server = new Server(flags, isCluster);
  before(() => server.start());
  after(() => server.remove());
  return server;
}

export class Server {
  folder = mkdtempSync(join(tmpdir(), "tidings-"));
  #flags;
  #isCluster;
  #nextNode = 0;
  #nodes;

  constructor(flags = "", isCluster = IS_CLUSTER) {
    this.#flags = flags.split(" ").filter(Boolean);
    this.#isCluster = isCluster;
    this.#nodes = Array.from({ length: isCluster ? 2 : 1 }, () => ({ port: 0 }));
  }

  /** Successive calls go round the nodes. */
  get port() {
    return this.#nodes[this.#nextNode++ % this.#nodes.length].port;
  }

  get url() {
    return `ws://127.0.0.1:${this.port}/v1/ws`;
  }

  httpUrl(path) {
    return `http://127.0.0.1:${this.port}${path}`;
  }

  /** A proxy in front of one node. It follows the node to its new port after a restart. */
  async proxy(t, index = this.#nextNode++) {
    const node = this.#nodes[index % this.#nodes.length];
    const proxy = await new FaultyProxy(() => node.port).listen();
    t.after(() => proxy.close());
    return proxy;
  }

  async start() {
    await Promise.all(this.#nodes.map((node) => this.#spawn(node)));
    await until(async () => {
      const views = await Promise.all(this.#nodes.map((node) => this.#call(node, "admin/health")));
      return views.every(({ ready, nodes }) => ready && nodes.length === this.#nodes.length);
    });
    return this;
  }

  async kill(signal = "SIGKILL") {
    const running = this.#nodes.filter(
      ({ child }) => child?.exitCode === null && !child.signalCode,
    );
    await Promise.all(running.map(({ child }) => child.kill(signal) && once(child, "exit")));
    for (const node of this.#nodes) node.port = 0;
  }

  async remove() {
    await this.kill("SIGTERM");
    rmSync(this.folder, { recursive: true });
  }

  api(type, fields) {
    return this.#call(this.#nodes[0], `api/${type}`, fields);
  }

  /** A counter of the first node. */
  async counter(name) {
    const text = await (await fetch(`${this.#nodes[0].admin}/metrics`)).text();
    return Number(new RegExp(`^tidings_${name}_total (\\d+)$`, "m").exec(text)[1]);
  }

  /** Resolves once the name is free again, which takes at least ten seconds. */
  async erase(user) {
    await this.api("user.erase", { user });
    await until(async () => !(await this.api("user.get", { user })).erasing);
  }

  async setQuota(user, action, rate, burst) {
    await this.#call(this.#nodes[0], "admin/quota.set", { user, action, rate, burst });
    for (const node of this.#nodes) {
      await until(async () => {
        const quotas = await this.#call(node, "admin/quota.get", { user, action });
        return JSON.stringify(quotas).includes(`"rate":"${rate}","burst":${burst}`);
      });
    }
  }

  unsetQuota(user, action) {
    return this.#call(this.#nodes[0], "admin/quota.unset", { user, action });
  }

  /** The bodies of a conversation's whole history. */
  async history(actor, target) {
    const bodies = [];
    for (let more = true; more; ) {
      const page = await this.api("message.list", {
        actor,
        ...target,
        after_seq: bodies.length,
        limit: 200,
      });
      bodies.push(...page.messages.map(({ body }) => body));
      more = page.more;
    }
    return bodies;
  }

  async #call(node, path, fields) {
    const response = await fetch(`${node.admin}/v1/${path}`, {
      method: fields ? "POST" : "GET",
      headers: { authorization: `Bearer ${API_KEY}`, "content-type": "application/json" },
      body: fields && JSON.stringify(fields),
    });
    const text = await response.text();
    assert.equal(response.status, 200, `${path}: ${text}`);
    return JSON.parse(text);
  }

  async #spawn(node) {
    const { TIDINGS_TEST_NATS, TIDINGS_TEST_S3, TIDINGS_TEST_DATABASE = "scylla" } = process.env;
    const database = process.env[`TIDINGS_TEST_${TIDINGS_TEST_DATABASE.toUpperCase()}`];
    assert.ok(!this.#isCluster || (TIDINGS_TEST_NATS && database), "tests/run names the servers");
    const storageFlags = this.#isCluster
      ? [
          "--nats",
          TIDINGS_TEST_NATS,
          `--${TIDINGS_TEST_DATABASE}=${database}`,
          "--keyspace=test_clients",
          "--lanes=4",
          `--search-cache=${join(this.folder, "search")}`,
        ]
      : ["--data", join(this.folder, "data")];
    const hasS3 = this.#isCluster && TIDINGS_TEST_S3;
    // Servers that share a keyspace must share their files too.
    if (hasS3)
      storageFlags.push("--s3-url=s3://tidings/test_clients", "--s3-endpoint", TIDINGS_TEST_S3);
    const fixed = [
      "--demo",
      "--listen=127.0.0.1:0",
      "--admin-listen=127.0.0.1:0",
      "--drain-time=100ms",
    ];
    node.child = spawn(BINARY, ["serve", ...fixed, ...storageFlags, ...this.#flags], {
      env: {
        TIDINGS_JWT_SECRET: SECRET,
        TIDINGS_API_KEY: API_KEY,
        TIDINGS_CONFIG: "/dev/null",
        ...(hasS3 && S3_KEYS),
      },
    });
    process.once("exit", () => node.child.kill("SIGKILL"));
    let output = "";
    await new Promise((listening, failed) => {
      node.child
        .on("error", failed)
        .on("exit", () => failed(new Error(`the server ended: ${output}`)));
      for (const stream of [node.child.stdout, node.child.stderr]) {
        stream.on("data", (text) => {
          output += text;
          if (/Admin: .*\n/.test(output)) listening();
        });
      }
    });
    node.port = Number(/Web: +http:\/\/127\.0\.0\.1:(\d+)\//.exec(output)[1]);
    node.admin = /Admin: +(\S+)/.exec(output)[1];
  }
}
