import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../../js/src/index.js";
import { bodiesOf, client, foreignCursor, online, recordingSocket } from "../support/clients.js";
import { serverForFile, token, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

/** Sends the messages one at a time, so that each arrives in a frame of its own. */
async function write(from, to, bodies) {
  for (const body of bodies) await server.api("message.send", { actor: from, to, body });
}

async function backlogOf(t, user, options) {
  const next = client(t, server, user, options);
  const bodies = bodiesOf(next);
  await until(() => next.seen.synced.length > 0);
  await next.close();
  return bodies;
}

const messagesIn = ({ received }) => received.flatMap(({ events = [] }) => events).length;

test("an event is acknowledged only once the app has handled it", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const WebSocket = recordingSocket();
  const first = await online(t, server, bob, { device: "phone", WebSocket });
  const handled = [];
  first.on("event", async ({ body }) => {
    if (body === "stuck") await new Promise(() => {});
    // A listener may make requests.
    await first.settings.get();
    handled.push(body);
  });
  await write(alice, bob, ["one"]);
  await untilEqual(() => handled, ["one"]);
  await write(alice, bob, ["stuck", "behind"]);
  await until(() => messagesIn(WebSocket) === 3);
  await first.close();

  assert.deepEqual(handled, ["one"]);
  assert.deepEqual(await backlogOf(t, bob, { device: "phone" }), ["stuck", "behind"]);
  assert.deepEqual(await backlogOf(t, bob, { device: "phone" }), []);
  assert.deepEqual(await backlogOf(t, bob, { cursor: first.cursor }), ["stuck", "behind"]);
});

test("what was handled is acknowledged with no call from the app", async (t) => {
  const [alice, bob] = users("alice", "bob");
  bodiesOf(await online(t, server, bob, { device: "phone" }));
  await write(alice, bob, ["one"]);
  await until(async () => {
    const WebSocket = recordingSocket();
    const onlooker = client(t, server, bob, { device: "phone", WebSocket });
    await until(() => WebSocket.received.some(({ type }) => type === "synced"));
    await onlooker.close();
    return messagesIn(WebSocket) === 0;
  });
});

test("a client with no listener acknowledges nothing, and one that closes in a listener does", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await write(alice, bob, ["waiting"]);
  const deaf = client(t, server, bob);
  await deaf.settings.get();
  await deaf.close();

  const brief = await online(t, server, bob);
  const body = await new Promise((resolve) => {
    brief.on("event", (event) => void brief.close().then(() => resolve(event.body)));
  });
  assert.equal(body, "waiting");
  assert.deepEqual(await backlogOf(t, bob), []);
});

test("a listener that throws gets the event again, and the other listeners do not", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await write(alice, bob, ["one", "two"]);
  const receiver = client(t, server, bob);
  const [steady, tries] = [bodiesOf(receiver), []];
  receiver.on("event", ({ body }) => {
    if (tries.push(body) < 3) throw new Error("the database is down");
  });
  receiver.on("status", () => assert.fail("this must disturb nothing"));
  await untilEqual(() => tries, ["one", "one", "one", "two"]);
  assert.deepEqual(steady, ["one", "two"]);
  const problems = receiver.seen.error.map(({ code, message }) => `${code}: ${message}`);
  // The backlog may be handled before or after the status changes.
  assert.deepEqual(problems.sort(), [
    ...Array(2).fill('callback: a "event" listener failed: the database is down'),
    'callback: a "status" listener failed: this must disturb nothing',
  ]);
});

test("an app that falls far behind holds a bounded backlog, can still send, and misses nothing", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const WebSocket = recordingSocket();
  const slow = await online(t, server, bob, { WebSocket });
  const sender = client(t, server, alice);
  await Promise.all(
    numbered(200).map((name) => sender.message.send({ to: bob, body: [name, "x".repeat(30_000)] })),
  );
  await until(() => messagesIn(WebSocket) === 200);
  await slow.message.send({ to: alice, body: ["reply"] });

  const bodies = bodiesOf(slow);
  await untilEqual(() => bodies.map(([name]) => name), [...numbered(200), "reply"]);
  assert.ok(messagesIn(WebSocket) > 240, "what did not fit was fetched again");
});

test("frames and events from a newer server do no harm", async (t) => {
  const [bob] = users("bob");
  let socket;
  const WebSocket = class extends recordingSocket() {
    constructor(url) {
      super(url);
      socket = this;
    }
  };
  const receiver = await online(t, server, bob, { WebSocket });
  const types = [];
  receiver.on("event", ({ type }) => void types.push(type));
  await until(() => receiver.cursor);
  for (const frame of [
    { type: "later" },
    { type: "events", cursor: receiver.cursor, events: [{ type: "poll" }] },
  ]) {
    socket.inject(frame);
  }
  await receiver.message.send({ to: bob, body: 1 });
  await untilEqual(() => types, ["poll", "message"]);
  assert.deepEqual([receiver.seen.error, receiver.seen.status.length], [[], 1]);
});

test("a reset waits for a listener, and is an error if the app listens only for events", async (t) => {
  const [bob] = users("bob");
  const cursor = await foreignCursor(t, bob);
  for (const [name, expected] of [
    ["reset", "rewound"],
    ["error", "reset"],
  ]) {
    const WebSocket = recordingSocket();
    const late = new Client({ url: server.url, token: token(bob), cursor, WebSocket });
    t.after(() => late.close());
    await until(() => WebSocket.received.some(({ type }) => type === "synced"));
    late.on("event", () => {});
    assert.equal(
      await new Promise((heard) => late.on(name, ({ reason, code }) => heard(reason ?? code))),
      expected,
    );
  }
});
