// Slow mode and the hook's `retry_after_ms` hold back one conversation, and not the outbox.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { online, outcomes, recordingSocket } from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { until } from "../support/wait.js";

const server = serverForFile();

const refusalsOf = ({ received }) => received.filter(({ code }) => code === "rate_limited");

test("each slow group waits for its own time, and other sends, reads and signals pass", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const slowGroup = async (slow_mode_ms) => {
    const group = await server.api("group.create", { actor: bob, members: [alice] });
    await server.api("conversation.update", { ...group, slow_mode_ms });
    return group;
  };
  const [long, short] = [await slowGroup(3_600_000), await slowGroup(300)];
  const WebSocket = recordingSocket();
  const own = await online(t, server, alice, { WebSocket });
  const send = (chat, body) => own.message.send({ ...chat, body });
  await send(long, "first");
  const held = send(long, "second");
  await until(() => refusalsOf(WebSocket).length > 0);
  const others = [send(short, "a"), send(short, "b"), send(short, "c"), send({ to: bob }, "d")];
  assert.deepEqual(await outcomes([...others, own.signal({ ...long, data: 1 })]), [
    1,
    2,
    3,
    1,
    "ok",
  ]);
  assert.equal((await own.message.list(long)).messages.length, 1);
  assert.deepEqual(await server.history(bob, short), ["a", "b", "c"]);
  assert.ok(own.seen.status.every(({ throttled }) => !throttled));
  const outcome = outcomes([held]);
  assert.equal(await own.withdraw(own.outbox[0]), true);
  assert.deepEqual(await outcome, ["withdrawn"]);
});

test("a hook that asks for a wait holds back only that conversation", async (t) => {
  const asked = [];
  const hook = createServer(async (request, response) => {
    const [word] = /held|free/.exec(await text(request));
    const isFirst = asked.push(word) === 1;
    const verdict = isFirst ? { action: "reject", retry_after_ms: 900 } : { action: "allow" };
    response.setHeader("content-type", "application/json").end(JSON.stringify(verdict));
  });
  await once(hook.listen(0, "127.0.0.1"), "listening");
  t.after(() => hook.close().closeAllConnections());
  const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
  const url = `http://127.0.0.1:${hook.address().port}/`;
  const hooked = await new Server(
    `--before-send-url ${url} --webhook-secret ${secret}`,
    false,
  ).start();
  t.after(() => hooked.remove());
  const WebSocket = recordingSocket();
  const own = await online(t, hooked, "alice", { WebSocket });
  const held = own.message.send({ to: "bob", body: "held" });
  await until(() => refusalsOf(WebSocket).length > 0);
  await Promise.all([held, own.message.send({ to: "carol", body: "free" })]);
  assert.deepEqual(asked, ["held", "free", "held"]);
});
