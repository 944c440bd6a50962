// Rooms in `ChatState`: what an outsider sees, requests to join, and who is online.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadedState, online, recordingSocket } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile("--presence-grace 100ms");

async function roomOf(actor, rules) {
  const room = await server.api("group.create", { actor, members: [], title: "Room", ...rules });
  const act = (type, fields) => server.api(type, { actor, ...room, ...fields });
  await act("message.send", { body: "one" });
  return [room, act];
}

test("an open room stays live while the user looks in, joins and leaves, until it closes", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const [room, act] = await roomOf(ann, { join: "open", history: "all" });
  const [state, own] = await loadedState(t, server, ben);
  const view = () => {
    const { entry, messages, members } = state.timeline(room);
    const bodies = messages.map(({ body }) => body).join();
    return [entry?.role, bodies, members.length, state.getSnapshot().conversations.length];
  };
  state.open(room, "unread");
  await untilEqual(view, [undefined, "one", 0, 0]);
  assert.equal(state.timeline(room).entry.members, 1);
  await act("message.send", { body: "two" });
  await untilEqual(view, [undefined, "one,two", 0, 0]);
  await own.conversation.join(room);
  await untilEqual(view, ["member", "one,two", 2, 1]);
  await own.member.remove({ ...room, users: [ben] });
  await act("message.send", { body: "three" });
  await untilEqual(view, [undefined, "one,two,three", 0, 0]);

  await act("conversation.update", { join: "request" });
  await untilEqual(view, [undefined, "", 0, 0]);
  await until(() => state.timeline(room).entry?.join === "request");
  assert.ok(!state.timeline(room).entry.readable);
});

test("a room that closes altogether is gone for an outsider", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const [room, act] = await roomOf(ann, { join: "open", history: "all" });
  const [state] = await loadedState(t, server, ben);
  state.open(room);
  await until(() => state.timeline(room).occupancy && state.timeline(room).loaded);
  await act("conversation.update", { join: "invite" });
  await until(() => state.timeline(room).error?.code === "not_found");
  const { entry, messages, occupancy } = state.timeline(room);
  assert.deepEqual([entry, messages, occupancy], [undefined, [], undefined]);

  await act("member.add", { users: [ben] });
  await untilEqual(() => state.timeline(room).occupancy, { online: 1, users: [ben] });
});

test("a request to join shows to its user and to the admins, until it is settled", async (t) => {
  const [ann, ben, cy] = users("ann", "ben", "cy");
  const [room, act] = await roomOf(ann, { join: "request" });
  await server.api("conversation.join", { actor: cy, ...room });
  const [[anns], [bens, own]] = [
    await loadedState(t, server, ann),
    await loadedState(t, server, ben),
  ];
  const view = () => {
    const { role, requested } = bens.timeline(room).entry ?? {};
    return [role, requested, anns.timeline(room).joinRequests.map(({ user }) => user)];
  };
  for (const state of [anns, bens]) state.open(room);
  await until(() => bens.timeline(room).loaded);
  await untilEqual(view, [undefined, undefined, [cy]]);
  for (const [settle, role] of [
    [() => own.member.remove({ ...room, users: [ben] })],
    [() => act("join_request.answer", { user: ben, accept: false })],
    [() => act("join_request.answer", { user: ben, accept: true }), "member"],
  ]) {
    await own.conversation.join(room);
    await untilEqual(view, [undefined, true, [cy, ben]]);
    await settle();
    await untilEqual(view, [role, undefined, [cy]]);
  }
  await act("member.role", { users: [ben], role: "admin" });
  await until(() => bens.timeline(room).joinRequests.length === 1);
  await act("member.add", { users: [cy] });
  await untilEqual(view, ["admin", undefined, []]);
});

test("an open conversation has who is online, also after a reconnect", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const [room] = await roomOf(ann, { members: [ben] });
  const WebSocket = recordingSocket();
  const [state, own] = await loadedState(t, server, ann, { WebSocket });
  const occupancy = () => state.timeline(room).occupancy;
  const close = state.open(room);
  await untilEqual(occupancy, { online: 1, users: [ann] });
  const other = await online(t, server, ben);
  await untilEqual(occupancy, { online: 2, users: [ann, ben] });
  own.disconnect();
  await untilEqual(occupancy, undefined);
  await other.close();
  own.connect();
  await untilEqual(occupancy, { online: 1, users: [ann] });
  // The names in the answer to this watch are not presences.
  assert.deepEqual(own.seen.presence, []);

  close();
  await until(() => WebSocket.sent.some(({ type }) => type === "conversation.unwatch"));
  assert.equal(occupancy(), undefined);
});

test("an invite link is made only once, since its request has no key", async (t) => {
  const [ann] = users("ann");
  const [room, act] = await roomOf(ann);
  const proxy = await server.proxy(t);
  const own = await online(t, proxy, ann);
  proxy.traffic = "drop answers";
  const creating = own.invite.create(room);
  await until(async () => (await act("invite.list")).invites.length === 1);
  proxy.cut();
  await assert.rejects(creating, { code: "disconnected" });
});
