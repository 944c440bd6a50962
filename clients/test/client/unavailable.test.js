// A damaged record makes one conversation unavailable for as long as it lasts. The others go on.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  foreignCursor,
  loadedState,
  online,
  outcomes,
  recordingSocket,
} from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile();

/** A WebSocket class whose requests get `unavailable` while `isDamaged` says so. */
function unavailableSocket(isDamaged, rewrite) {
  return class extends recordingSocket(rewrite) {
    send(text) {
      const frame = JSON.parse(text);
      if (!isDamaged(frame)) return super.send(text);
      const refusal = { type: "error", ref: frame.ref, code: "unavailable", message: "damaged" };
      setImmediate(() => this.inject(refusal));
    }
  };
}

test("a send that stays unavailable holds up only its own conversation, under both its names", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  const { conversation } = await server.api("message.send", { actor: alice, to: bob, body: "old" });
  let isDamaged = true;
  const WebSocket = unavailableSocket(({ body }) => isDamaged && body === "stuck");
  const own = await online(t, server, alice, { WebSocket });
  const send = (chat, body = 1) => own.message.send({ ...chat, body });
  const held = [send({ to: bob }, "stuck")];
  const free = [send(group), send({ to: carol })];
  held.push(...numbered(70).map((body) => send({ conversation }, body)));
  free.push(
    send(group),
    own.member.remove({ ...group, users: [alice] }),
    own.message.list({ to: bob }),
  );
  assert.deepEqual(await outcomes(free), [1, 1, 2, "ok", "ok"]);
  assert.deepEqual(await server.history(bob, { to: alice }), ["old"]);
  isDamaged = false;
  await Promise.all(held);
  assert.deepEqual(await server.history(bob, { to: alice }), ["old", "stuck", ...numbered(70)]);
});

test("once a send has been stuck for longer than a request may wait, its user can delete and leave", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: bob, members: [alice] });
  await server.api("message.send", { actor: alice, ...group, body: "old" });
  const WebSocket = unavailableSocket(({ type }) => type === "message.send");
  const own = await online(t, server, alice, { WebSocket, timeoutMs: 3000 });
  outcomes(numbered(2).map((body) => own.message.send({ ...group, body })));
  const leave = () => own.member.remove({ ...group, users: [alice] });
  await assert.rejects(leave(), { code: "timeout" });
  await until(() => own.message.delete({ ...group, seq: 1 }));
  await leave();
  assert.deepEqual(await server.history(bob, group), [undefined]);
});

test("after a reset, a conversation that cannot be read says so, while the others stay live", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const say = (actor, body) => server.api("message.send", { actor, to: alice, body });
  const foreign = await foreignCursor(t, alice);
  const { conversation } = await say(bob, "b1");
  await say(carol, "c1");
  let isDamaged = false;
  const WebSocket = unavailableSocket(
    (frame) => isDamaged && (frame.to === bob || frame.conversation === conversation),
    (frame) => (frame.type === "hello" && frame.cursor ? { ...frame, cursor: foreign } : frame),
  );
  // A request that was repeated until its timeout would outlast the test.
  const [state, own] = await loadedState(t, server, alice, { WebSocket, timeoutMs: 3_600_000 });
  const view = (to) => {
    const { messages, error, entry } = state.timeline({ to });
    return [messages.map(({ body }) => body), error?.code, entry.unread];
  };
  for (const to of [bob, carol]) state.open({ to });
  await until(() => state.timeline({ to: bob }).loaded && own.cursor);
  own.disconnect();
  isDamaged = true;
  await say(carol, "c2");
  own.connect();

  await untilEqual(() => view(bob), [[], "unavailable", 1]);
  await say(bob, "b2");
  await server.api("message.delete", { actor: bob, to: alice, seq: 2 });
  state.markRead({ to: bob });
  await say(carol, "c3");
  await untilEqual(() => view(carol), [["c1", "c2", "c3"], undefined, 3]);
  state.markRead({ to: carol });
  await untilEqual(() => view(carol)[2], 0);

  isDamaged = false;
  await untilEqual(() => view(bob), [["b1", undefined], undefined, 0]);
  assert.equal(own.seen.reset.length, 1);
});
