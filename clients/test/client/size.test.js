// `ChatState` loads only what is shown of long lists, long histories and crowded groups.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, loadedState, recordingSocket } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const say = (actor, target, body) => server.api("message.send", { actor, ...target, body });

test("lists load their start only, while the total and the filters cover everything", async (t) => {
  const [shop, ...customers] = users("shop", ...numbered(40));
  for (const customer of customers) {
    const { at } = await say(customer, { to: shop }, "hi");
    await until(() => Date.now() > at);
  }
  const prefer = (to, fields) =>
    server.api("conversation.preferences", { actor: shop, to, ...fields });
  await prefer(customers[0], { pinned: true });
  await prefer(customers[1], { archived: true });
  const WebSocket = recordingSocket();
  const own = client(t, server, shop, { start: "now", WebSocket });
  const state = new ChatState(own, { listSize: 5 });
  const filters = [{}, { pinned: true }, { archived: true }];
  for (const filter of filters) state.openList(filter);
  const view = () => [
    state.getSnapshot().unread,
    ...filters.map((one) =>
      state.list(one).conversations.map(({ peer }) => customers.indexOf(peer)),
    ),
  ];
  await untilEqual(view, [40, [39, 38, 37, 36, 35], [0], [1]]);
  // The total may have been fetched by now, with a page of one entry.
  const totals = WebSocket.sent.filter(({ limit }) => limit === 1).map(({ ref }) => ref);
  const pages = WebSocket.received.filter(({ ref }) => !totals.includes(ref));
  assert.equal(pages.flatMap(({ conversations = [] }) => conversations).length, 7);

  await say(customers[1], { to: shop }, "again");
  await prefer(customers[2], { archived: true });
  await server.api("conversation.clear", { actor: shop, to: customers[38] });
  await untilEqual(view, [40, [1, 39, 37, 36, 35], [0], [2]]);

  state.open({ to: customers[9] });
  await until(() => state.timeline({ to: customers[9] }).entry?.unread === 1);
  state.markRead({ to: customers[9] });
  state.loadMore();
  await untilEqual(view, [39, [1, 39, 37, 36, 35, 34, 33, 32, 31, 30], [0], [2]]);
  assert.equal(state.getSnapshot().more, true);
});

test("a timeline opens round a message, and pages both ways until it is live", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: bob, members: [alice] });
  const writer = client(t, server, bob);
  await Promise.all(numbered(200).map((body) => writer.message.send({ ...group, body })));
  await writer.message.send({ ...group, body: "200", reply_to_seq: 100 });
  const [state] = await loadedState(t, server, alice);
  const timeline = () => state.timeline(group);
  state.open(group);
  await untilEqual(() => timeline().quotes.map(({ body }) => body), ["99"]);
  await writer.message.delete({ ...group, seq: 100 });
  await until(() => timeline().quotes[0].deleted);

  state.jumpTo(group, 100);
  await until(() => timeline().more && timeline().moreAfter);
  const around = timeline().messages;
  assert.ok(around.some(({ seq }) => seq === 100));
  await writer.message.send({ ...group, body: "201" });
  await until(() => timeline().entry.last.seq === 202);
  assert.equal(timeline().messages, around);

  await until(() => {
    state[timeline().more ? "loadOlder" : "loadNewer"](group);
    return !timeline().more && !timeline().moreAfter;
  });
  await writer.message.send({ ...group, body: "202" });
  await untilEqual(() => timeline().messages.map(({ seq }) => `${seq - 1}`), numbered(203));
});

test("a group that becomes crowded is noticed, and its members are paged", async (t) => {
  const [alice, bob, ...crowd] = users("alice", "bob", ...numbered(1000));
  const group = await server.api("group.create", { members: [alice, bob] });
  const [state, own] = await loadedState(t, server, alice);
  state.open(group);
  const view = () => {
    const { members, memberCount, moreMembers } = state.timeline(group);
    return [members.length, memberCount, moreMembers];
  };
  await untilEqual(view, [2, 2, false]);
  await server.api("member.add", { ...group, users: crowd });
  await say(crowd[999], group, "hi");
  await untilEqual(view, [200, 1002, true]);
  state.loadMembers(group);
  await untilEqual(view, [400, 1002, true]);

  await server.api("member.remove", { ...group, users: [crowd[0]] });
  state.reloadMembers(group);
  await untilEqual(view, [200, 1001, true]);

  await server.api("message.react", { actor: bob, ...group, seq: 1, reaction: "👍" });
  await own.message.react({ ...group, seq: 1, reaction: "👍" });
  await untilEqual(
    () => state.timeline(group).messages[0].reactions,
    [{ reaction: "👍", count: 2, users: [alice] }],
  );
});
