import assert from "node:assert/strict";
import { test } from "node:test";
import { TidingsError } from "../../js/src/index.js";
import {
  bodiesOf,
  client,
  online,
  outcomes,
  recordingSocket,
  slowStorage,
} from "../support/clients.js";
import { serverForFile, token, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile();

const sendAll = (sender, to, bodies) =>
  Promise.all(bodies.map((body) => sender.message.send({ to, body })));

/** Leaves sends in storage, as a page does that is closed while offline. */
async function leaveUnsent(t, where, user, options, to, bodies) {
  const earlier = client(t, where, user, options);
  earlier.disconnect();
  const sends = outcomes(bodies.map((body) => earlier.message.send({ to, body })));
  await earlier.close();
  assert.deepEqual(
    await sends,
    bodies.map(() => "closed"),
  );
}

test("sends made offline go out in order, as they were when they were made", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const sender = await online(t, server, alice);
  sender.disconnect();
  const body = { text: "first" };
  const sent = Promise.all([
    sender.message.send({ to: bob, body }),
    sendAll(sender, bob, numbered(40)),
  ]);
  body.text = "changed";
  assert.deepEqual([sender.status.state, sender.outbox.length], ["offline", 41]);
  sender.connect();
  await sent;
  assert.deepEqual(await server.history(bob, { to: alice }), [{ text: "first" }, ...numbered(40)]);
  assert.deepEqual(sender.outbox, []);
});

test("throttled sends keep their order, also between `to`, `conversation` and the app's keys", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const { conversation } = await server.api("message.send", {
    actor: alice,
    to: bob,
    key: "old",
    body: "old",
  });
  await server.setQuota(alice, "send", "40/s", 3);
  const sender = await online(t, server, alice);
  const sends = numbered(60).flatMap((body, index) => [
    sender.message.send({ ...(index % 20 < 15 ? { to: bob } : { conversation }), body }),
    ...(index % 7 === 3 ? [sender.message.send({ to: bob, key: "old", body: "old" })] : []),
  ]);
  await Promise.all(sends);
  assert.deepEqual(await server.history(bob, { to: alice }), ["old", ...numbered(60)]);
  assert.deepEqual(
    sender.seen.status.map(({ throttled }) => throttled),
    [false, true, false],
  );
});

test("no send overtakes one that has to be tried again", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.api("message.send", { actor: alice, to: bob, key: "old", body: "old" });
  const tried = new Set();
  // The first try of each odd one never reaches the server, and gets the answer of an outage.
  const WebSocket = class extends recordingSocket() {
    send(text) {
      const { body, ref } = JSON.parse(text);
      if (body % 2 !== 1 || tried.has(body)) return super.send(text);
      tried.add(body);
      const refusal = { type: "error", ref, code: "unavailable", message: "" };
      setImmediate(() => this.inject(refusal));
    }
  };
  for (const between of [[], [{ key: "old", body: "old" }]]) {
    const sender = client(t, server, alice, { WebSocket });
    const first = 2 * tried.size + 1;
    const sends = [{ body: first }, ...between, { body: first + 1 }];
    await Promise.all(sends.map((fields) => sender.message.send({ to: bob, ...fields })));
  }
  assert.deepEqual(await server.history(bob, { to: alice }), ["old", 1, 2, 3, 4]);
});

test("a send whose answer is lost is stored once", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await server.proxy(t);
  const sender = await online(t, proxy, alice);
  proxy.traffic = "drop answers";
  const sent = sendAll(sender, bob, numbered(5));
  await untilEqual(() => server.history(bob, { to: alice }), numbered(5));
  proxy.cut();
  assert.deepEqual(
    (await sent).map(({ seq }) => seq),
    [1, 2, 3, 4, 5],
  );
  assert.deepEqual(await server.history(bob, { to: alice }), numbered(5));
});

test("a send that is refused fails alone, with a typed error", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const sender = client(t, server, alice);
  const circular = {};
  circular.self = circular;
  const sends = [
    { body: "one", key: "k" },
    { body: "x".repeat(40_000) },
    { body: "two" },
    { body: "é".repeat(40_000) },
    { body: circular },
    { body: 1n },
    { body: undefined },
    { body: "other", key: "k" },
    { body: "three", type: "ack", ref: "mine" },
    { body: "late", after_key: "never" },
    { body: "\ud800" },
  ].map((fields) => sender.message.send({ to: bob, ...fields }));
  const expected = [
    1,
    "too_large",
    2,
    "too_large",
    "bad_request",
    "bad_request",
    "bad_request",
    "conflict",
    3,
    "conflict",
    4,
  ];
  assert.deepEqual(await outcomes(sends), expected);
  await assert.rejects(
    sends[6],
    (error) => error instanceof TidingsError && error.field === "body",
  );
  for (const fields of [
    null,
    "text",
    [],
    {},
    { to: "\ud800", body: 1 },
    { conversation: 5, body: 1 },
  ]) {
    await assert.rejects(sender.message.send(fields), {
      name: "TidingsError",
      code: "bad_request",
    });
  }
  assert.deepEqual(
    sender.seen.status.map(({ state }) => state),
    ["online"],
  );
});

test("a bad key or field name does not take the next send with it", async (t) => {
  const [alice, bob] = users("alice", "bob");
  for (const [index, bad] of [
    { key: "" },
    { key: 5 },
    { key: "\ud800" },
    { "\ud800": 1 },
  ].entries()) {
    const sender = client(t, server, alice);
    const sends = [bad, {}].map((fields) => sender.message.send({ to: bob, body: 1, ...fields }));
    assert.deepEqual(await outcomes(sends), ["bad_request", index + 1]);
  }
});

test("half an emoji is mended in all that people read, and nothing else is changed", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const sender = client(t, server, alice);
  const [half, other] = "😀".split("");
  const nest = (cut) => ({ [`k${cut}`]: [{ text: `a${cut}` }, 1, null], whole: "😀\\ud83d" });
  const group = await sender.group.create({ members: [bob], title: `T${half}`, data: nest(half) });
  const about = async () => {
    const { title, data } = await sender.conversation.get(group);
    return [title, data];
  };
  assert.deepEqual(await about(), ["T\ufffd", nest("\ufffd")]);
  await sender.conversation.update({ ...group, title: other + half, data: other });
  assert.deepEqual(await about(), ["\ufffd\ufffd", "\ufffd"]);

  for (const body of [nest(other), 1]) await sender.message.send({ ...group, body });
  await sender.message.edit({ ...group, seq: 2, body: `${half}😀${other}` });
  await sender.message.react({ ...group, seq: 1, reaction: half });
  const { messages } = await sender.message.list(group);
  assert.deepEqual(
    [messages[0].body, messages[1].body, messages[0].reactions[0].reaction],
    [nest("\ufffd"), "\ufffd😀\ufffd", "\ufffd"],
  );
});

test("a send that waits for an hour's quota goes out once the quota is lifted", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.setQuota(alice, "send", "1/h", 1);
  const sender = client(t, server, alice);
  sendAll(sender, bob, numbered(2)).catch(() => {});
  await until(() => sender.status.throttled);
  await server.unsetQuota(alice, "send");
  await untilEqual(() => server.history(bob, { to: alice }), numbered(2));
});

test("a send fails in time even with no connection", async (t) => {
  const sender = client(t, server, users("alice")[0], { sendWithinMs: 100 });
  sender.disconnect();
  await assert.rejects(sender.message.send({ to: "bob", body: 1 }), { code: "timeout" });
});

test("a storage that hangs is reported, and sends go on", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const storage = { ...slowStorage(), load: () => new Promise(() => {}) };
  const sender = client(t, server, alice, { storage });
  await sendAll(sender, bob, numbered(3));
  assert.deepEqual(
    sender.seen.error.map(({ message }) => message),
    ["the storage failed: it does not answer"],
  );
});

test("the outbox is bounded", async (t) => {
  const sender = client(t, server, users("alice")[0]);
  sender.disconnect();
  const sends = outcomes(numbered(10_001).map((body) => sender.message.send({ to: "bob", body })));
  await sender.close();
  assert.deepEqual((await sends).slice(-2), ["closed", "limit_reached"]);
});

test("stored sends survive a reload, and go before newer ones even if the clock went back", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  await leaveUnsent(t, where, alice, { storage }, bob, numbered(12));
  const now = Date.now;
  t.mock.method(Date, "now", () => now() - 5000);
  const reloaded = client(t, where, alice, { storage });
  await sendAll(reloaded, bob, numbered(8, "new "));
  assert.deepEqual(await server.history(bob, { to: alice }), [
    ...numbered(12),
    ...numbered(8, "new "),
  ]);
  assert.equal(reloaded.seen.send.filter(({ sent }) => sent).length, 20);
  await reloaded.close();
  assert.equal(storage.values.size, 0);
});

test("two tabs that share a storage send everything once, in the order in which it was written", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  const tabs = [0, 1].map(() => client(t, where, alice, { storage }));
  for (const tab of tabs) tab.disconnect();
  const sends = [];
  for (const body of numbered(20)) {
    sends.push(tabs[Number(body % 3 === 0)].message.send({ to: bob, body }));
    await until(() => storage.values.size === sends.length);
  }
  for (const tab of tabs) tab.connect();
  assert.deepEqual(
    await outcomes(sends),
    numbered(20).map((index) => Number(index) + 1),
  );
  await untilEqual(
    () => [storage.values.size, ...tabs.map(({ outbox }) => outbox.length)],
    [0, 0, 0],
  );
  assert.deepEqual(await server.history(bob, { to: alice }), numbered(20));
});

test("one user's stored sends never go out as another, or to another server", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  await leaveUnsent(t, where, alice, { storage }, bob, ["secret"]);

  for (const [user, at] of [
    [`${alice}"]:`, where],
    [alice.slice(0, -1), where],
    [alice, await server.proxy(t)],
  ]) {
    const other = client(t, at, user, { storage });
    await other.message.send({ to: user, body: "own" });
    assert.deepEqual(
      other.seen.send.map(({ fields }) => fields.body),
      ["own", "own"],
    );
  }
  const WebSocket = recordingSocket();
  const switched = client(t, where, alice, { storage, token: token(bob), WebSocket });
  await assert.rejects(switched.connect(), { code: "unauthorized", message: /the token is for/ });
  assert.deepEqual(
    WebSocket.sent.map(({ type }) => type),
    ["hello"],
  );
  await untilEqual(() => storage.values.size, 1);
});

test("a storage that fails or holds junk is reported, and sends go on", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  await leaveUnsent(t, where, alice, { storage }, bob, ["kept"]);
  const [key] = storage.values.keys();
  for (const junk of ["{", "null", '{"version":1}', '{"version":3}'])
    storage.values.set(key + junk, junk);
  storage.save = () => Promise.reject(new Error("the disk is full"));

  const sender = client(t, where, alice, { storage });
  await until(() => sender.seen.send.some(({ sent }) => sent));
  await sendAll(sender, bob, ["a", "b"]);
  await sender.close();
  assert.deepEqual(await server.history(bob, { to: alice }), ["kept", "a", "b"]);
  const problems = sender.seen.error.map(
    ({ code, cause }) => `${code}: ${cause.message.replace(/.* is damaged.*/, "junk")}`,
  );
  assert.deepEqual(problems, ["callback: junk", "callback: the disk is full"]);
  assert.equal(storage.values.size, 4);
});

test("the stored format of this release is read", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, url] = [slowStorage(), server.url];
  storage.values.set(
    `tidings:["${new URL(url).host}/v1/ws","${alice}"]:0abc`,
    `{"version":1,"id":"0abc","at":${Date.now()},"order":1.5,"isOwnKey":false,"fields":{"to":"${bob}","body":"hi\\ud83d","key":"0abc"}}`,
  );
  client(t, { url }, alice, { storage });
  await untilEqual(() => server.history(bob, { to: alice }), ["hi\ufffd"]);
});

test("a send that has waited too long fails, since the server may have forgotten its key", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  const now = Date.now;
  const past = t.mock.method(Date, "now", () => now() - 8 * 86_400_000);
  await leaveUnsent(t, where, alice, { storage }, bob, ["stale"]);
  past.mock.restore();
  const sender = client(t, where, alice, { storage });
  await sender.message.send({ to: bob, body: "fresh" });
  assert.deepEqual(await server.history(bob, { to: alice }), ["fresh"]);
  assert.deepEqual(
    sender.seen.send.flatMap(({ fields, error }) => (error ? [fields.body, error.code] : [])),
    ["stale", "timeout"],
  );
});

test("an id above 2^53 comes through unchanged", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const ids = [];
  client(t, server, bob).on("event", ({ id }) => void ids.push(id));
  const sent = await sendAll(client(t, server, alice), bob, numbered(3));
  const { messages } = await server.api("message.list", { actor: bob, to: alice });
  await untilEqual(
    () => ids,
    sent.map(({ id }) => id),
  );
  assert.deepEqual(
    messages.map(({ id }) => id),
    ids,
  );
  assert.ok(BigInt(ids[0]) > 2n ** 53n && new Set(ids).size === 3);
});

test("the server is killed in mid-stream, and each message still arrives once and in order", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.setQuota(alice, "send", "1000/s", 1000);
  const received = bodiesOf(await online(t, await server.proxy(t), bob));
  const sender = client(t, await server.proxy(t), alice);
  const killed = new Promise((resolve) => {
    sender.on("send", ({ sent }) => sent?.seq === 100 && resolve(server.kill()));
  });
  const sent = sendAll(sender, bob, numbered(400));
  await killed;
  assert.ok(sender.outbox.length > 0);
  await server.start();
  await sent;
  await untilEqual(() => received, numbered(400));
});
