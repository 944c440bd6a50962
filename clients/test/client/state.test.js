import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import {
  client,
  foreignCursor,
  loadedState,
  recordingSocket,
  slowStorage,
} from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile(
  "--rate 1000/s --burst 1000 --quota create=1000/s:1000 --presence-grace 100ms",
);

const say = (actor, target, body) => server.api("message.send", { actor, ...target, body });
const bodies = ({ messages }) => messages.map(({ body }) => body);
const shown = (timeline) => [
  ...bodies(timeline),
  ...timeline.pending.map(({ fields }) => fields.body),
];
const rows = (state) =>
  state
    .getSnapshot()
    .conversations.map(({ peer, title, unread, last }) => [peer ?? title, unread, last?.body]);

test("a first message shows exactly once at every moment from sending to arriving", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [state, own] = await loadedState(t, server, alice);
  state.open({ to: bob });
  await until(() => state.timeline({ to: bob }).loaded);
  own.disconnect();
  for (const body of numbered(5)) state.send({ to: bob, body });
  const pictures = new Set();
  state.subscribe(() => pictures.add(shown(state.timeline({ to: bob })).join()));
  own.connect();
  await untilEqual(
    () => [bodies(state.timeline({ to: bob })), rows(state)],
    [numbered(5), [[bob, 0, "4"]]],
  );
  assert.deepEqual([[...pictures], state.getSnapshot().pending], [["0,1,2,3,4"], []]);
});

test("a snapshot is never changed, and is the same object until something in it is new", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await say(bob, { to: alice }, "one");
  await say(carol, { to: alice }, "two");
  const [state] = await loadedState(t, server, alice);
  const { getSnapshot, subscribe } = state;
  state.open({ to: bob });
  await until(
    () =>
      getSnapshot().presence.size === 2 &&
      state.timeline({ to: bob }).members.find(({ user }) => user === alice)?.delivered_seq === 1,
  );
  const [before, timeline] = [getSnapshot(), state.timeline({ to: bob })];
  const copy = structuredClone(before);
  assert.equal(getSnapshot(), before);

  let notices = 0;
  const stop = subscribe(() => notices++);
  await say(carol, { to: alice }, "three");
  await until(() => getSnapshot().unread === 3);
  stop();
  assert.ok(notices > 0);
  assert.deepEqual(before, copy);
  assert.equal(getSnapshot().conversations[1], before.conversations[1]);
  assert.equal(getSnapshot().presence, before.presence);
  assert.equal(state.timeline({ to: bob }), timeline);
});

test("delivery is marked by itself and reading on request, also if that was offline", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [sender] = await loadedState(t, server, alice);
  sender.open({ to: bob });
  sender.send({ to: bob, body: "hi" });
  const marks = () =>
    sender
      .timeline({ to: bob })
      .members.flatMap((one) => (one.user === bob ? [one.delivered_seq, one.read_seq] : []));
  await untilEqual(() => [bodies(sender.timeline({ to: bob })), marks()], [["hi"], [0, 0]]);

  const [reader, own] = await loadedState(t, server, bob);
  await untilEqual(marks, [1, 0]);
  own.disconnect();
  assert.equal(reader.getSnapshot().unread, 1);
  reader.markRead({ to: alice });
  assert.deepEqual([reader.getSnapshot().unread, rows(reader)], [0, [[alice, 0, "hi"]]]);
  own.connect();
  await untilEqual(() => [marks(), reader.getSnapshot().unread], [[1, 1], 0]);
});

test("presence and typing follow the peer, and are not shown while they cannot be known", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, { to: alice }, "hi");
  const [state, own] = await loadedState(t, server, alice);
  state.open({ to: bob });
  const presence = () => state.getSnapshot().presence.get(bob);
  const typing = () => state.timeline({ to: bob }).typing;
  const WebSocket = recordingSocket();
  const [peer, peers] = await loadedState(t, server, bob, { WebSocket });
  await untilEqual(() => presence().state, "online");

  for (const _ of numbered(50)) peer.typing({ to: alice });
  await untilEqual(typing, [bob]);
  assert.equal(WebSocket.sent.filter(({ type }) => type === "typing").length, 1);
  peer.send({ to: alice, body: "done" });
  await until(() => bodies(state.timeline({ to: bob })).includes("done"));
  assert.deepEqual(typing(), []);
  peer.typing({ to: alice });
  await untilEqual(typing, [bob]);
  await untilEqual(typing, []);

  own.disconnect();
  assert.equal(presence(), undefined);
  await peers.close();
  own.connect();
  await until(() => presence().state === "offline" && presence().last_seen > 0);
});

test("a failed send stays until it is retried or dismissed, and a restored one shows as pending", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [storage, where] = [slowStorage(), { url: server.url }];
  await server.api("block.add", { actor: bob, user: alice });
  const [state, own] = await loadedState(t, where, alice, { storage });
  for (const body of ["again", "never", "x".repeat(70_000)]) state.send({ to: bob, body });
  const failed = () => state.getSnapshot().pending.map(({ error }) => error?.code);
  await untilEqual(failed, ["forbidden", "forbidden", "too_large"]);
  await server.api("block.remove", { actor: bob, user: alice });
  const [again, ...rest] = state.getSnapshot().pending;
  own.disconnect();
  state.retry(again);
  state.retry(again);
  for (const send of rest) state.dismiss(send);
  assert.deepEqual(failed(), [undefined]);
  await own.close();

  const next = client(t, where, alice, { storage, start: "now" });
  next.disconnect();
  const reloaded = new ChatState(next);
  reloaded.open({ to: bob });
  await untilEqual(() => shown(reloaded.timeline({ to: bob })), ["again"]);
  next.connect();
  await untilEqual(
    () => [bodies(reloaded.timeline({ to: bob })), reloaded.getSnapshot().pending],
    [["again"], []],
  );
});

test("long lists, histories and feeds are paged with no gap, and many new conversations arrive whole", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [state, own] = await loadedState(t, server, alice);
  own.disconnect();
  const writer = client(t, server, bob);
  const { conversation } = await writer.channel.create({ title: "News" });
  await Promise.all(numbered(120).map((body) => writer.message.send({ conversation, body })));
  await Promise.all(numbered(210).map((title) => writer.group.create({ title, members: [alice] })));
  own.connect();
  await untilEqual(() => state.getSnapshot().conversations.length, 210);

  state.open({ conversation });
  state.loadFeed();
  await until(() => state.timeline({ conversation }).loaded && state.getSnapshot().feed.loaded);
  assert.deepEqual(
    [state.timeline({ conversation }).entry.role, state.getSnapshot().feed.messages],
    [undefined, []],
  );
  await own.channel.follow({ conversation });
  await until(() => state.getSnapshot().feed.more);
  await say(bob, { conversation }, "120");
  await until(() => {
    state.loadOlder({ conversation });
    state.loadFeed();
    return !state.timeline({ conversation }).more && !state.getSnapshot().feed.more;
  });
  await untilEqual(
    () => [bodies(state.timeline({ conversation })), bodies(state.getSnapshot().feed)],
    [numbered(121), numbered(121).reverse()],
  );
});

test("after a reset all is loaded afresh, and pending sends are kept", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const foreign = await foreignCursor(t, alice);

  const group = await server.api("group.create", { actor: bob, title: "Gone", members: [alice] });
  await say(bob, { to: alice }, "old");
  const WebSocket = recordingSocket((frame) =>
    frame.type === "hello" && frame.cursor ? { ...frame, cursor: foreign } : frame,
  );
  const [state, own] = await loadedState(t, server, alice, { WebSocket });
  for (const target of [{ to: bob }, group]) state.open(target);
  await until(() => state.timeline({ to: bob }).loaded && own.cursor);
  own.disconnect();
  state.markSeen({ to: bob }, [1]);
  await server.api("member.remove", { ...group, users: [alice] });
  await server.api("message.edit", { actor: bob, to: alice, seq: 1, body: "edited" });
  await say(carol, { to: alice }, "new");
  await say(bob, { to: alice }, "missed");
  state.send({ to: bob, body: "mine" });
  own.connect();

  await untilEqual(
    () => [
      rows(state),
      bodies(state.timeline({ to: bob })),
      state.getSnapshot().pending,
      state.timeline(group).error?.code,
    ],
    [
      [
        [bob, 1, "mine"],
        [carol, 1, "new"],
      ],
      ["edited", "missed", "mine"],
      [],
      "not_found",
    ],
  );
  assert.deepEqual(
    own.seen.reset.map(({ reason }) => reason),
    ["rewound"],
  );
});

test("a link that is lost before its first cursor leaves no gap in the screen", async (t) => {
  const [alice, bob] = users("alice", "bob");
  let isLate = true;
  const WebSocket = class extends recordingSocket() {
    addEventListener(type, listener) {
      super.addEventListener(
        type,
        (event) => (isLate && event.data?.includes('"cursor":')) || listener(event),
      );
    }
  };
  const [state, own] = await loadedState(t, server, alice, { WebSocket });
  own.disconnect();
  assert.equal(own.cursor, undefined);
  isLate = false;
  await say(bob, { to: alice }, "meanwhile");
  own.connect();
  await untilEqual(() => rows(state), [[bob, 1, "meanwhile"]]);
});

test("a data folder that is put back takes the screen back with it", async (t) => {
  const single = await new Server("", false).start();
  const proxy = await single.proxy(t);
  const write = (body) => single.api("message.send", { actor: "bob", to: "alice", body });
  const [data, copy] = [`${single.folder}/data`, `${single.folder}/copy`];
  t.after(() => single.remove());
  await write("kept");
  await single.kill();
  cpSync(data, copy, { recursive: true });
  await single.start();
  const [state] = await loadedState(t, proxy, "alice");
  state.open({ to: "bob" });
  for (const body of ["lost", "lost too"]) await write(body);
  await until(() => state.timeline({ to: "bob" }).messages.length === 3);
  state.markRead({ to: "bob" });
  await untilEqual(() => state.getSnapshot().unread, 0);

  await single.kill();
  rmSync(data, { recursive: true });
  cpSync(copy, data, { recursive: true });
  await single.start();
  await write("after");
  await untilEqual(
    () => [rows(state), bodies(state.timeline({ to: "bob" }))],
    [[["bob", 2, "after"]], ["kept", "after"]],
  );
  state.markRead({ to: "bob" });
  await untilEqual(() => state.getSnapshot().unread, 0);
});

test("what was read offline does not mark the messages that took its place after a restore", async (t) => {
  const single = await new Server("", false).start();
  const proxy = await single.proxy(t);
  const write = (body) => single.api("message.send", { actor: "bob", to: "alice", body });
  const [data, copy, chat] = [`${single.folder}/data`, `${single.folder}/copy`, { to: "bob" }];
  t.after(() => single.remove());
  await write("kept");
  await single.kill();
  cpSync(data, copy, { recursive: true });
  await single.start();
  const [state, own] = await loadedState(t, proxy, "alice");
  state.open(chat);
  await write("lost");
  await until(() => state.timeline(chat).messages.length === 2);
  own.disconnect();
  state.markSeen(chat, [1, 2]);

  await single.kill();
  rmSync(data, { recursive: true });
  cpSync(copy, data, { recursive: true });
  await single.start();
  await write("unseen");
  own.connect();
  await untilEqual(() => bodies(state.timeline(chat)), ["kept", "unseen"]);
  await own.close();
  assert.equal((await single.api("conversation.get", { actor: "alice", ...chat })).unread, 2);
});

test("the backend's notices to a user make a whole timeline, under either name of the conversation", async (t) => {
  const [alice] = users("alice");
  const [state] = await loadedState(t, server, alice);
  state.open({ to: alice });
  await until(() => state.timeline({ to: alice }).loaded);
  for (const body of numbered(2)) await server.api("message.send", { to: alice, body });
  await untilEqual(() => bodies(state.timeline(state.getSnapshot().conversations[0])), numbered(2));
});

test("someone who is blocked keeps the entry right, and can mark it read", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [state] = await loadedState(t, server, alice);
  await server.api("block.add", { actor: bob, user: alice });
  await say(bob, { to: alice }, "hi");
  await untilEqual(() => rows(state), [[bob, 1, "hi"]]);
  state.markRead({ to: bob });
  await untilEqual(() => rows(state), [[bob, 0, "hi"]]);
});

test("a first message that is marked as soon as it shows is read", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [state] = await loadedState(t, server, alice);
  state.open({ to: bob });
  await until(() => state.timeline({ to: bob }).loaded);
  const stop = state.subscribe(() => {
    if (state.timeline({ to: bob }).messages.length === 0) return;
    state.markRead({ to: bob });
    stop();
  });
  await say(bob, { to: alice }, "hi");
  await untilEqual(() => rows(state), [[bob, 0, "hi"]]);
});

test("typing shows before a chat's first message, and only in that chat", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const group = await server.api("group.create", { actor: carol, members: [alice] });
  const [state] = await loadedState(t, server, alice);
  const targets = [{ to: bob }, { to: carol }, group];
  for (const target of targets) state.open(target);
  await until(async () => {
    await server.api("typing", { actor: bob, to: alice });
    await server.api("typing", { actor: carol, ...group });
    assert.deepEqual(
      targets.map((target) => state.timeline(target).typing),
      [[bob], [], [carol]],
    );
    return true;
  });
});

test("a mark that met an hour's quota goes out once the quota is lifted", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, { to: alice }, "hi");
  await server.setQuota(alice, "receipt", "1/h", 1);
  const WebSocket = recordingSocket();
  const [state] = await loadedState(t, server, alice, { WebSocket });
  state.open({ to: bob });
  await until(
    () =>
      state.timeline({ to: bob }).members.every((one) => one.delivered_seq === 1) &&
      state.timeline({ to: bob }).loaded,
  );
  state.markRead({ to: bob });
  await until(() => WebSocket.received.some(({ code }) => code === "rate_limited"));
  await server.unsetQuota(alice, "receipt");
  await untilEqual(() => rows(state), [[bob, 0, "hi"]]);
});

test("marking as read does not wait behind the marks of delivery", async (t) => {
  const [alice, ...peers] = users("alice", ...numbered(20));
  for (const peer of peers) await say(peer, { to: alice }, "hi");
  await server.setQuota(alice, "receipt", "2/s", 1);
  const WebSocket = recordingSocket();
  const [state] = await loadedState(t, server, alice, { WebSocket });
  state.markRead({ to: peers[0] });
  await untilEqual(() => state.getSnapshot().unread, 19);
  assert.ok(new Set(WebSocket.sent.map(({ conversation }) => conversation)).size < 10);
});

test("the unread count follows deletions, and reading part of the way on another device", async (t) => {
  const [alice, bob] = users("alice", "bob");
  for (const body of numbered(4)) await say(bob, { to: alice }, body);
  const [state] = await loadedState(t, server, alice);
  await server.api("message.delete", { actor: bob, to: alice, seq: 3 });
  await untilEqual(() => rows(state), [[bob, 3, "3"]]);
  await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 2 });
  await untilEqual(() => rows(state), [[bob, 1, "3"]]);
});
