// Presence and rate limits are soft state, so they are checked once the faults are over.

import { once } from "node:events";
import WebSocket from "ws";
import { token } from "./node.js";
import { sleep, timed, until, waitFor } from "./wait.js";

/** @import { Node } from "./node.js" */
/** @import { Recorder } from "./record.js" */

/**
 * This covers a half-open socket's idle timeout, the 15 s until a gateway counts as dead, and the
 * offline grace period.
 */
const CONVERGENCE_MS = 30_000;
const QUOTA = { rate: 20, burst: 10 };
const SENDS_PER_SOCKET = 150;

/** @param {Node} node @param {string} user @param {(frame: any) => void} onFrame */
async function open(node, user, onFrame) {
  const socket = new WebSocket(node.url).on("message", (data) => onFrame(JSON.parse(String(data))));
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "hello", token: token(user), start: "now" }));
  return socket;
}

/**
 * Records whether a watcher on each gateway sees all users online, and then offline once they
 * leave.
 * @param {Recorder} record @param {Node[]} nodes @param {import("./workload.js").Workload} workload
 */
export async function watchPresence(record, nodes, workload) {
  /** @type {Record<string, string>} */
  const shown = {};
  const watch = async (/** @type {Node} */ node) => {
    for (const user of workload.users) shown[`${user} on ${node.name}`] = "unknown";
    const socket = await open(node, "watcher", ({ users = [] }) => {
      for (const { user, state } of users) shown[`${user} on ${node.name}`] = state;
    });
    socket.send(JSON.stringify({ type: "presence.watch", ref: 1, users: workload.users }));
    return socket;
  };
  const sockets = await Promise.all(nodes.map(watch));
  for (const expected of ["online", "offline"]) {
    const allAgree = () => Object.values(shown).every((state) => state === expected);
    const ms = await timed(() => waitFor(allAgree, CONVERGENCE_MS));
    record.add({ t: "presence", expected, shown, ms });
    workload.leave();
  }
  for (const socket of sockets) socket.terminate();
}

/**
 * One user sends far too fast on two connections to each gateway.
 * @param {Recorder} record
 * @param {Node[]} nodes
 */
export async function exceedRateLimit(record, nodes) {
  const user = "greedy";
  await nodes[0].call("admin/quota.set", { user, rate: `${QUOTA.rate}/s`, burst: QUOTA.burst });
  // The docs say that a changed quota reaches every node within a second.
  await sleep(1000);
  let [accepted, answered] = [0, 0];
  const count = (/** @type {any} */ { type }) => {
    if (type === "ok") accepted++;
    if (type === "ok" || type === "error") answered++;
  };
  const sockets = await Promise.all([...nodes, ...nodes].map((node) => open(node, user, count)));
  const send = JSON.stringify({ type: "message.send", ref: 1, to: "nobody", body: "more" });
  const ms = await timed(async () => {
    for (let sent = 0; sent < SENDS_PER_SOCKET; sent++) {
      for (const socket of sockets) socket.send(send);
      await sleep(20);
    }
    await until("all is answered", () => answered >= SENDS_PER_SOCKET * sockets.length);
  });
  record.add({ t: "budget", ...QUOTA, accepted, ms });
  for (const socket of sockets) socket.terminate();
}
