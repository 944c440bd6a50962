import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../js/src/index.js";
import { client, online, recordingSocket, WebSocket } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until } from "../support/wait.js";

const server = serverForFile();

test("bad options are refused at once, and name the field", () => {
  const good = { url: "ws://127.0.0.1:1/v1/ws", token: "t", WebSocket };
  for (const [field, options] of [
    ["url", undefined],
    ["url", { ...good, url: "localhost:7400" }],
    ["url", { ...good, url: "/v1/ws" }],
    ["token", { ...good, token: Promise.resolve("t") }],
    ["WebSocket", { ...good, WebSocket: null }],
    ["user", { ...good, storage: {} }],
    ["user", { ...good, user: { id: 42 } }],
    ["user", { ...good, user: 2 ** 60 }],
    ["storage", { ...good, user: "alice", storage: { getItem() {} } }],
    ["timeoutMs", { ...good, timeoutMs: Infinity }],
  ]) {
    assert.throws(() => new Client(options), { name: "TidingsError", code: "bad_request", field });
  }
});

test("a hello that the server finds malformed ends the client", async (t) => {
  const confused = client(t, server, users("alice")[0], { cursor: "nonsense" });
  await assert.rejects(confused.connect(), { code: "bad_request", field: "cursor" });
});

test("with no connection, a request times out, and typing is dropped", async (t) => {
  const proxy = await server.proxy(t);
  proxy.cut("refuse");
  const alice = client(t, proxy, users("alice")[0], { timeoutMs: 200 });
  assert.deepEqual(await alice.typing({ to: "bob" }), {});
  await assert.rejects(alice.conversation.list(), { code: "timeout", message: /no connection/ });
  await assert.rejects(alice.connect(), { code: "timeout" });
  await assert.rejects(alice.token.refresh(), { code: "disconnected" });
  const connecting = alice.connect();
  alice.disconnect();
  await assert.rejects(connecting, { code: "disconnected" });
});

test("closing settles every promise, and the number that wait is bounded", async (t) => {
  const alice = client(t, server, users("alice")[0]);
  alice.disconnect();
  const waiting = Promise.allSettled([
    ...numbered(1025).map(() => alice.feed.list()),
    alice.connect(),
  ]);
  await alice.close();
  const codes = (await waiting).map(({ reason }) => reason.code);
  assert.deepEqual(codes, [...Array(1024).fill("closed"), "limit_reached", "closed"]);
  for (const late of [
    alice.settings.get(),
    alice.typing({ to: "bob" }),
    alice.ack(),
    alice.token.refresh(),
  ]) {
    await assert.rejects(late, { code: "closed" });
  }
});

test("when answers are lost, reads and creations are repeated and other changes are not", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await server.proxy(t);
  const asker = await online(t, proxy, alice);
  proxy.traffic = "drop answers";
  const [created, settings] = [asker.group.create({ members: [bob] }), asker.settings.get()];
  const change = assert.rejects(asker.block.add({ user: "spammer" }), { code: "disconnected" });
  await until(async () => (await server.api("block.list", { actor: alice })).users.length === 1);
  proxy.cut();
  await Promise.all([change, settings]);
  const { conversations } = await asker.conversation.list();
  assert.deepEqual(
    conversations.map(({ conversation }) => conversation),
    [(await created).conversation],
  );
});

test("a throttled read waits, unless the wait is longer than its timeout; a change says how long", async (t) => {
  const [user] = users("alice");
  await server.setQuota(user, "read", "20/s", 1);
  await server.setQuota(user, "update", "1/h", 1);
  const alice = await online(t, server, user);
  await Promise.all(numbered(4).map(() => alice.settings.get()));
  await alice.contact.add({ user: "a" });
  await assert.rejects(
    alice.contact.add({ user: "b" }),
    (error) => error.code === "rate_limited" && error.retry_after_ms > 3_000_000,
  );
  await server.setQuota(user, "read", "1/h", 1);
  await until(() =>
    assert.rejects(alice.settings.get(), { code: "rate_limited" }).then(() => true),
  );
});

test("a storm of refused requests is paced below the flood guard", async (t) => {
  const [user] = users("alice");
  await server.setQuota(user, "update", "1/h", 1);
  const RecordingSocket = recordingSocket();
  const alice = await online(t, server, user, { WebSocket: RecordingSocket });
  const began = performance.now();
  await Promise.allSettled(numbered(900).map((name) => alice.contact.add({ user: name })));
  // 500 in a burst and 128 in flight; the rest at 100 a second.
  assert.ok(performance.now() - began > 2500);
  assert.equal(RecordingSocket.received.filter(({ code }) => code === "rate_limited").length, 899);
});
