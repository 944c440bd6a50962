import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import { reconnectDelay } from "../../js/src/backoff.js";
import {
  bodiesOf,
  client,
  IS_GLOBAL,
  online,
  recordingSocket,
  slowStorage,
} from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--heartbeat 1s --idle-timeout 10s --presence-grace 100ms");

const states = ({ seen }) => seen.status.map(({ state }) => state);

test("the close code decides whether to come back, and the wait is jittered and grows", () => {
  const backoff = { firstMs: 1000, capMs: 15_000 };
  const delay = (error, failures = 0, roll = 1) => reconnectDelay(error, backoff, failures, roll);
  const codes = [1000, 1006, 1012, 1013, 4001, 4003, 4499, 4500, 4777, 4999];
  assert.deepEqual(
    codes.map((close_code) => delay({ close_code })),
    [1000, 1000, 1000, 4000, 1000, 4000, 1000, undefined, undefined, undefined],
  );
  assert.deepEqual(
    [0, 1, 2, 3, 4, 2000].map((failures) => delay({}, failures)),
    [1000, 2000, 4000, 8000, 15_000, 15_000],
  );
  assert.deepEqual(
    [0, 0.25].map((roll) => delay({ retry_after_ms: 3000 }, 0, roll)),
    [3000, 3250],
  );
  assert.equal(delay({ retry_after_ms: 3_600_000 }, 0, 0), 5000);
});

test("a proxy silently discards Bob's traffic, and he gets all 20 once when he is back", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await server.proxy(t);
  const receiver = await online(t, proxy, bob, { timeoutMs: 2000 });
  const bodies = bodiesOf(receiver);
  await until(() => receiver.cursor);
  proxy.traffic = "discard";
  const sender = client(t, server, alice);
  await Promise.all(numbered(20).map((body) => sender.message.send({ to: bob, body })));
  // An attempt to connect hangs too, and is given up.
  await until(() => proxy.connections.length >= 3);
  assert.deepEqual(
    [receiver.status.state, receiver.status.error.code, bodies],
    ["connecting", "timeout", []],
  );
  proxy.traffic = "forward";
  await sender.message.send({ to: bob, body: "last" });
  await untilEqual(() => bodies, [...numbered(20), "last"]);
});

test("a quiet connection outlives a proxy's idle limit", async (t) => {
  const proxy = await server.proxy(t);
  proxy.idleLimitMs = 5000;
  const WebSocket = recordingSocket();
  const quiet = await online(t, proxy, users("bob")[0], { WebSocket });
  await until(() => WebSocket.received.filter(({ type }) => type === "heartbeat").length >= 8);
  assert.deepEqual([states(quiet), proxy.connections.length], [["online"], 1]);
});

test("a tab that stays open sends what a closed one left behind", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  const stays = await online(t, where, alice, { storage });
  await stays.message.send({ to: bob, body: "own" });
  const leaves = client(t, where, alice, { storage });
  leaves.disconnect();
  const unsent = assert.rejects(leaves.message.send({ to: bob, body: "orphan" }), {
    code: "closed",
  });
  await Promise.all([leaves.close(), unsent]);
  await untilEqual(() => server.history(bob, { to: alice }), ["own", "orphan"]);
});

test("watches and the presence state hold on the next connection", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await server.setQuota(alice, "presence", "20/s", 4);
  const proxy = await server.proxy(t);
  const watcher = await online(t, proxy, alice);
  const clients = numbered(400, "nobody ");
  await watcher.presence.watch({ users: [...clients, bob, carol] });
  await watcher.presence.unwatch({ users: [carol] });
  await watcher.presence.set({ state: "away" });
  await assert.rejects(watcher.presence.watch({ users: [""] }), { code: "bad_request" });
  watcher.seen.presence.length = 0;
  proxy.cut();

  await untilEqual(
    () => watcher.seen.presence.map(({ user }) => user).sort(),
    [...clients, bob].sort(),
  );
  const other = await online(t, server, bob);
  await untilEqual(() => watcher.seen.presence.at(-1), { user: bob, state: "online" });
  assert.deepEqual((await other.presence.watch({ users: [alice] })).users, [
    { user: alice, state: "away" },
  ]);
  assert.deepEqual(watcher.seen.error, []);
});

test("a kick, a ban and a revocation end the client, and settle what was waiting", async (t) => {
  for (const [type, close_code] of [
    ["user.kick", 4502],
    ["user.ban", 4501],
    ["user.revoke", 4500],
  ]) {
    const [user] = users("mallory");
    await server.setQuota(user, "send", "1/h", 1);
    const proxy = await server.proxy(t);
    const ended = await online(t, proxy, user);
    await ended.message.send({ to: user, body: 1 });
    const waiting = assert.rejects(ended.message.send({ to: user, body: 2 }), {
      code: "closed",
      close_code,
    });
    await Promise.all([server.api(type, { user }), waiting]);
    assert.deepEqual([ended.status.state, ended.status.error.close_code], ["closed", close_code]);
    await assert.rejects(ended.connect(), { code: "closed" });
    assert.deepEqual([proxy.connections.length, ended.seen.error.length], [1, 1]);
  }
});

test("an address with no Tidings is reported once, and tried until it has one", async (t) => {
  const stranger = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  t.after(() => stranger.close());
  stranger.on("connection", (socket) => socket.send("<html>"));
  await once(stranger, "listening");
  const confused = client(t, { url: `http://127.0.0.1:${stranger.address().port}` }, "alice");
  await until(() => confused.seen.status.length > 2);
  assert.match(confused.seen.error[0].message, /does not speak/);

  const proxy = await server.proxy(t);
  proxy.cut("refuse");
  const early = client(t, proxy, users("alice")[0]);
  await until(() => proxy.connections.length > 3);
  proxy.cut();
  await early.connect();
  assert.deepEqual(
    early.seen.error.map(({ code }) => code),
    ["disconnected"],
  );
});

test("an attempt that finds no server fails at once, and does not wait for its timeout", async (t) => {
  const proxy = await server.proxy(t);
  const patient = await online(t, proxy, users("bob")[0], { timeoutMs: 3_600_000 });
  proxy.close();
  await until(() => patient.seen.status.length > 4);
  await proxy.listen();
  await until(() => patient.status.state === "online");
});

test("switching off and on in any rhythm leaves one connection", async (t) => {
  const [bob] = users("bob");
  const WebSocket = recordingSocket();
  const restless = client(t, server, bob, { WebSocket });
  const bodies = bodiesOf(restless);
  for (const body of numbered(12)) {
    restless.message.send({ to: bob, body });
    restless.disconnect();
    restless.connect();
    restless.connect();
    // Stops before the socket opens, during `hello`, and once online.
    const frames = WebSocket.sent.length;
    await [() => {}, () => until(() => WebSocket.sent.length > frames), () => restless.connect()][
      body % 3
    ]();
  }
  await untilEqual(() => [bodies, restless.outbox], [numbered(12), []]);
  assert.deepEqual(restless.seen.error, []);
});

test("clients that are cut off together come back spread out", async (t) => {
  const proxy = await server.proxy(t);
  const clients = users(...numbered(40)).map((user) =>
    client(t, proxy, user, { backoff: undefined }),
  );
  await Promise.all(clients.map((one) => one.connect()));
  const waits = [];
  const { setTimeout } = globalThis;
  t.mock.method(globalThis, "setTimeout", (work, ms) => {
    if (`${work}`.includes("#connect")) waits.push(ms);
    return setTimeout(work, ms);
  });
  proxy.cut();
  await until(() => clients.every((one) => states(one).join() === "online,connecting,online"));
  const tenths = new Set(waits.map((ms) => Math.floor(ms / 100)));
  assert.ok(waits.length === 40 && tenths.size >= 5 && Math.max(...waits) < 1000, `${waits}`);
});

test("what a listener causes reaches the other listeners in order", async (t) => {
  const fickle = client(t, server, users("bob")[0]);
  const heard = [];
  fickle.on("status", ({ state }) => state === "online" && fickle.disconnect());
  fickle.on("status", ({ state }) => heard.push(state));
  await untilEqual(() => heard, ["online", "offline"]);
});

test("closing on a dead link ends the socket, so that Node can exit", {
  skip: IS_GLOBAL && "only `ws` can end a socket",
}, async (t) => {
  const proxy = await server.proxy(t);
  const ends = [];
  const WebSocket = class extends recordingSocket() {
    terminate() {
      ends.push(once(this, "close"));
      super.terminate();
    }
  };
  const stranded = await online(t, proxy, users("bob")[0], { WebSocket });
  proxy.traffic = "discard";
  await stranded.close();
  await until(() => ends[0]);
});
