// Threads, mentions, pins and signals in the client and in `ChatState`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, loadedState, online, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const seqsOf = ({ messages }) => messages.map(({ seq }) => seq);

/** A group of alice and bob, and a function with which bob writes in it. */
async function twoInGroup() {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: bob, members: [alice] });
  const say = (fields) =>
    server.api("message.send", { actor: bob, ...group, body: "x", ...fields });
  return { alice, bob, group, say };
}

async function topLevelState(t, user, options) {
  const state = new ChatState(client(t, server, user, { start: "now" }), {
    topLevel: true,
    ...options,
  });
  await until(() => state.getSnapshot().loaded);
  return state;
}

test("a stored reply keeps its thread and mentions, and reads only that thread", async (t) => {
  const { alice, bob, group, say } = await twoInGroup();
  for (const fields of [{}, { thread_seq: 1 }, {}]) await say(fields);
  const storage = slowStorage();
  // Storage goes by the URL, so both clients use the same node.
  const where = { url: server.url };
  const first = await online(t, where, alice, { storage });
  await first.message.list(group);
  first.disconnect();
  first.message.send({ ...group, body: "r", thread_seq: 1, mentions: [bob] }).catch(() => {});
  assert.equal(first.outbox[0].fields.read_seq, 2);
  await first.close();
  client(t, where, alice, { storage });
  const reply = await until(async () => (await server.api("message.list", group)).messages[3]);
  assert.deepEqual([reply.thread_seq, reply.mentions, reply.behind], [1, [bob], undefined]);
  assert.equal((await server.api("conversation.get", { actor: alice, ...group })).unread, 2);
});

test("a signal reaches the other member's listener", async (t) => {
  const { alice, bob, group } = await twoInGroup();
  const [sender, receiver] = [await online(t, server, bob), await online(t, server, alice)];
  const got = [];
  receiver.on("signal", (signal) => got.push(signal));
  receiver.on("event", () => {});
  await until(() => receiver.seen.synced.length > 0);
  await sender.signal({ ...group, data: { offer: 1 } });
  await untilEqual(() => got, [{ ...group, from: bob, data: { offer: 1 } }]);
});

test("by default a timeline has the replies too, and seeing one clears its mention", async (t) => {
  const { alice, group, say } = await twoInGroup();
  const [state] = await loadedState(t, server, alice);
  state.open(group);
  await say();
  await say({ thread_seq: 1, mentions: [alice] });
  const view = () => {
    const { unread, unreadMentions } = state.getSnapshot();
    return [seqsOf(state.timeline(group)), unread, unreadMentions];
  };
  await untilEqual(view, [[1, 2], 1, 1]);
  state.markSeen(group, [1]);
  await untilEqual(view, [[1, 2], 0, 1]);
  state.markSeen(group, [1, 2]);
  await untilEqual(view, [[1, 2], 0, 0]);
});

for (const isOpen of [true, false]) {
  test(`reading ${isOpen ? "an open" : "a closed"} room without replies leaves a reply's mention`, async (t) => {
    const { alice, group, say } = await twoInGroup();
    for (const fields of [{}, {}, { thread_seq: 1, mentions: [alice] }]) await say(fields);
    const state = await topLevelState(t, alice);
    if (isOpen) {
      state.open(group);
      await untilEqual(() => seqsOf(state.timeline(group)), [1, 2]);
    }
    state.openThreads();
    const view = () => {
      const { read_seq, unread, unread_mentions } = state.entry(group);
      return [read_seq, unread, unread_mentions, state.threads().unread];
    };
    state.markRead(group);
    await untilEqual(view, [2, 0, 1, 1]);
    state.markRead({ ...group, thread_seq: 1 });
    await untilEqual(view, [2, 0, 0, 0]);
  });
}

test("a thread opens at its first unread reply, pages, and has a mark of its own", async (t) => {
  const { alice, bob, group, say } = await twoInGroup();
  await say({ actor: alice });
  const writer = client(t, server, bob);
  // The replies get the even numbers, from 2 to 240.
  await Promise.all(
    numbered(240).map((body) =>
      writer.message.send({ ...group, body, thread_seq: body % 2 ? undefined : 1 }),
    ),
  );
  const thread = { ...group, thread_seq: 1 };
  await server.api("receipt.mark", { actor: alice, ...thread, read_seq: 80 });
  const state = await topLevelState(t, alice);
  const timeline = () => state.timeline(thread);
  state.openThreads();
  await untilEqual(() => state.threads().items[0]?.unread, 80);
  state.open(thread, "unread");
  await untilEqual(() => timeline().newMessages, { seq: 82, count: 80 });
  const { root, following, more, moreAfter } = timeline();
  assert.deepEqual([root.thread.count, following, more, moreAfter], [120, true, true, true]);

  state.markSeen(thread, [82, 84, 88]);
  await untilEqual(() => [state.threads().items[0].read_seq, timeline().firstUnread], [84, 86]);
  await until(() => {
    state[timeline().more ? "loadOlder" : "loadNewer"](thread);
    return !timeline().more && !timeline().moreAfter;
  });
  state.open(group);
  state.send({ ...thread, body: "mine" });
  assert.deepEqual([timeline().pending.length, state.timeline(group).pending.length], [1, 0]);
  await untilEqual(
    () => seqsOf(timeline()),
    numbered(121).map((index) => 2 * index + 2),
  );
  await untilEqual(() => timeline().root.thread.users.toSorted(), [alice, bob]);
  assert.deepEqual([timeline().pending, state.entry(group).unread], [[], 120]);
  await state.client.thread.follow({ ...thread, on: false });
  await untilEqual(() => [timeline().following, state.threads().items], [false, []]);
});

test("the mentions stay exact through a mute, edits, a deletion and leaving, loaded or not", async (t) => {
  const { alice, bob, group, say } = await twoInGroup();
  await server.api("conversation.mute", { actor: alice, ...group });
  for (const mentions of [[alice], "all", undefined]) await say({ mentions });
  await server.api("message.send", { actor: bob, to: alice, body: "later" });
  const states = [await topLevelState(t, alice), await topLevelState(t, alice, { listSize: 1 })];
  states[0].openMentions();
  const untilMentioned = (seqs) =>
    untilEqual(
      () => [
        states[0].mentions().items.map(({ seq }) => seq),
        ...states.map((state) => state.getSnapshot().unreadMentions),
      ],
      [seqs, seqs.length, seqs.length],
    );
  const change = (type, fields) => server.api(type, { actor: bob, ...group, ...fields });
  await untilMentioned([2, 1]);
  await change("message.edit", { seq: 1, body: "y", mentions: [] });
  await untilMentioned([2]);
  await change("message.edit", { seq: 3, body: "y", mentions: [alice] });
  await untilMentioned([3, 2]);
  await change("message.delete", { seq: 2 });
  await untilMentioned([3]);
  await change("member.remove", { users: [alice] });
  await untilMentioned([]);
});

test("a cache of timelines with replies is not used for those without", async (t) => {
  const { alice, group, say } = await twoInGroup();
  for (const fields of [{}, { thread_seq: 1 }]) await say(fields);
  const cache = slowStorage();
  const [before, own] = await loadedState(t, server, alice, { cache });
  await until(() => before.timeline(group).loaded && own.cursor);
  await own.close();
  assert.match([...cache.values.values()].join(), /"histories":\[\{/);
  const state = await topLevelState(t, alice, { cache });
  await untilEqual(() => seqsOf(state.timeline(group)), [1]);
});

test("a thread whose root is hidden stays current in the lists, and can be marked as read", async (t) => {
  const { alice, bob, group, say } = await twoInGroup();
  await say();
  await server.api("conversation.clear", { actor: alice, ...group });
  const state = await topLevelState(t, alice);
  state.openThreads();
  state.openUnreadThreads(group);
  const untilCounts = (unread, mentions) =>
    untilEqual(
      () =>
        [state.threads(), state.unreadThreads(group)].map(({ items: [one], unreadMentions }) => [
          one?.root,
          one?.unread ?? 0,
          unreadMentions,
        ]),
      Array(2).fill([undefined, unread, mentions]),
    );
  const change = (type, fields) => server.api(type, { actor: bob, ...group, ...fields });
  await say({ thread_seq: 1, mentions: [alice] });
  await untilCounts(1, 1);
  await say({ thread_seq: 1 });
  await untilCounts(2, 1);
  await change("message.edit", { seq: 3, body: "y", mentions: [alice] });
  await untilCounts(2, 2);
  await change("message.delete", { seq: 2 });
  await untilCounts(1, 1);
  await say();
  await until(() => state.entry(group).unread === 1);
  state.markRead({ ...group, thread_seq: 1 });
  await untilCounts(0, 0);
});
