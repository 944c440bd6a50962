// The requests of one conversation take effect in the order in which the app made them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { client, online, outcomes, recordingSocket, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until } from "../support/wait.js";

const server = serverForFile();

async function groupOfThree() {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  return { alice, bob, carol, group };
}

for (const when of ["online", "offline", "throttled"]) {
  test(`sends, an edit and changes of members keep their order when ${when}`, async (t) => {
    const { alice, bob, carol, group } = await groupOfThree();
    if (when === "throttled") await server.setQuota(alice, "send", "10/s", 1);
    const own = await online(t, server, alice, { storage: slowStorage() });
    if (when === "offline") own.disconnect();
    const all = outcomes([
      own.message.send({ ...group, body: "before" }),
      own.message.send({ ...group, body: "oops" }),
      own.message.delete({ ...group, seq: 2 }),
      own.member.add({ ...group, users: [carol] }),
      own.message.send({ ...group, body: "after" }),
      own.member.remove({ conversation: group.conversation.toUpperCase(), users: [alice] }),
      own.message.send({ ...group, body: "too late" }),
    ]);
    own.connect();
    assert.deepEqual(await all, [1, 2, "ok", "ok", 3, "ok", "not_found"]);
    assert.deepEqual(await server.history(bob, group), ["before", undefined, "after"]);
    const { messages } = await server.api("message.list", { actor: carol, ...group });
    assert.deepEqual(
      messages.map(({ body }) => body),
      ["after"],
    );
  });
}

test("a direct conversation keeps its order under both of its names, for reads too", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const own = await online(t, server, alice);
  const { conversation } = await own.message.send({ to: bob, body: "one" });
  own.message.send({ to: bob, body: "two" });
  own.message.edit({ conversation, seq: 2, body: "first edit" });
  own.message.edit({ to: bob, seq: 2, body: "second edit" });
  const { messages } = await own.message.list({ conversation });
  assert.deepEqual(
    messages.map(({ body }) => body),
    ["one", "second edit"],
  );
});

test("leaving waits for what an earlier run left unsent", async (t) => {
  const { alice, bob, group } = await groupOfThree();
  const [storage, where] = [slowStorage(), { url: server.url }];
  const earlier = client(t, where, alice, { storage });
  earlier.disconnect();
  const unsent = outcomes(numbered(3).map((body) => earlier.message.send({ ...group, body })));
  await Promise.all([earlier.close(), unsent]);
  await client(t, where, alice, { storage }).member.remove({ ...group, users: [alice] });
  assert.deepEqual(await server.history(bob, group), numbered(3));
});

test("leaving waits for a read that has to be repeated", async (t) => {
  const { alice, group } = await groupOfThree();
  await server.setQuota(alice, "read", "10/s", 1);
  const own = await online(t, server, alice);
  const reads = numbered(3).map(() => own.message.list(group));
  const left = own.member.remove({ ...group, users: [alice] });
  assert.deepEqual(await outcomes([...reads, left]), ["ok", "ok", "ok", "ok"]);
});

test("a throttled send holds back only its own conversation's changes, which then time out unwritten", async (t) => {
  const { alice, bob, group } = await groupOfThree();
  const other = await server.api("group.create", { actor: bob, members: [alice] });
  await server.setQuota(alice, "send", "1/h", 1);
  const WebSocket = recordingSocket();
  const own = await online(t, server, alice, { WebSocket, timeoutMs: 4000 });
  outcomes([group, group, { to: bob }].map((chat) => own.message.send({ ...chat, body: 1 })));
  await until(() => own.status.throttled);
  const left = own.member.remove({ ...group, users: [alice] });
  const free = [own.message.list(group), own.typing(group), own.conversation.mute(other)];
  assert.deepEqual(await outcomes([left, ...free]), ["timeout", "ok", "ok", "ok"]);
  assert.ok(!WebSocket.sent.some(({ type }) => type === "member.remove"));
});
