// Presence and rate limits are soft state, so they are tried once the faults are over.

import { once } from "node:events";
import WebSocket from "ws";
import { token } from "./node.js";
import { sleep, timed, until, within } from "./wait.js";

/** @import { Node } from "./node.js" */
/** @import { Recorder } from "./record.js" */

/** A half-open socket's idle timeout, a dead gateway's 15 s, and the grace period. */
const CONVERGENCE_MS = 30_000;
const QUOTA = { rate: 20, burst: 10 };
const GREEDY_ROUNDS = 150;

/** @param {Node} node @param {string} user @param {(frame: any) => void} hear */
async function open(node, user, hear) {
  const socket = new WebSocket(node.url).on("message", (data) => hear(JSON.parse(String(data))));
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "hello", token: token(user), start: "now" }));
  return socket;
}

/** A watcher on each gateway sees the crowd online, and offline once it has left.
 * @param {Recorder} record @param {Node[]} nodes @param {import("./crowd.js").Crowd} crowd */
export async function watchPresence(record, nodes, crowd) {
  /** @type {Record<string, string>} */
  const shown = {};
  const watch = async (/** @type {Node} */ node) => {
    for (const user of crowd.users) shown[`${user} on ${node.name}`] = "unknown";
    const socket = await open(node, "watcher", ({ users = [] }) => {
      for (const { user, state } of users) shown[`${user} on ${node.name}`] = state;
    });
    socket.send(JSON.stringify({ type: "presence.watch", ref: 1, users: crowd.users }));
    return socket;
  };
  const sockets = await Promise.all(nodes.map(watch));
  for (const expected of ["online", "offline"]) {
    const allAgree = () => Object.values(shown).every((state) => state === expected);
    const ms = await timed(() => within(allAgree, CONVERGENCE_MS));
    record.add({ t: "presence", expected, shown, ms });
    crowd.leave();
  }
  for (const socket of sockets) socket.terminate();
}

/** One user sends far too fast on two connections to each gateway. @param {Recorder} record @param {Node[]} nodes */
export async function overspend(record, nodes) {
  const user = "greedy";
  await nodes[0].call("admin/quota.set", { user, rate: `${QUOTA.rate}/s`, burst: QUOTA.burst });
  // What the docs give a changed quota to reach every node.
  await sleep(1000);
  let [accepted, answered] = [0, 0];
  const count = (/** @type {any} */ { type }) => {
    if (type === "ok") accepted++;
    if (type === "ok" || type === "error") answered++;
  };
  const sockets = await Promise.all([...nodes, ...nodes].map((node) => open(node, user, count)));
  const send = JSON.stringify({ type: "message.send", ref: 1, to: "nobody", body: "more" });
  const ms = await timed(async () => {
    for (let round = 0; round < GREEDY_ROUNDS; round++) {
      for (const socket of sockets) socket.send(send);
      await sleep(20);
    }
    await until("all is answered", () => answered >= GREEDY_ROUNDS * sockets.length);
  });
  record.add({ t: "budget", ...QUOTA, accepted, ms });
  for (const socket of sockets) socket.terminate();
}
