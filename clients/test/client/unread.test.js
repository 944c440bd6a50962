// A send marks as read only what its writer had seen.

import assert from "node:assert/strict";
import { test } from "node:test";
import { client, loadedState, online, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const say = (actor, to, body) => server.api("message.send", { actor, to, body });
const unreadOf = async (actor) => (await server.api("conversation.list", { actor })).unread_total;

test("a message written offline leaves unread what came meanwhile, also after a reload", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const [storage, where] = [slowStorage(), { url: server.url }];
  await say(ann, ben, "seen");
  const [anns] = await loadedState(t, server, ann);
  anns.open({ to: ben });
  const [before, own] = await loadedState(t, where, ben, { storage });
  before.open({ to: ann });
  await until(() => before.timeline({ to: ann }).loaded);
  own.disconnect();
  before.markSeen({ to: ann }, [1]);
  before.send({ to: ann, body: "offline" });
  await own.close();
  for (const body of numbered(3)) await say(ann, ben, body);

  const [bens] = await loadedState(t, where, ben, { storage });
  const annSees = () => {
    const { messages, members } = anns.timeline({ to: ben });
    return [messages.length, members.find(({ user }) => user === ben).read_seq];
  };
  await untilEqual(
    () => [bens.getSnapshot().unread, bens.entry({ to: ann }).last.body, annSees()],
    [3, "offline", [5, 1]],
  );
  bens.send({ to: ann, body: "from the list, without looking" });
  await untilEqual(annSees, [6, 1]);
  assert.equal(await unreadOf(ben), 3);
  bens.markRead({ to: ann });
  await untilEqual(() => [bens.getSnapshot().unread, annSees()], [0, [6, 6]]);
});

test("a bot that answers each message ends with nothing unread", async (t) => {
  const [ann, name] = users("ann", "bot");
  for (const body of numbered(3)) await say(ann, name, body);
  const bot = client(t, server, name);
  bot.on("event", async ({ type, from, conversation, seq }) => {
    if (type !== "message" || from === name) return;
    await bot.message.send({ ...(seq % 2 ? { to: from } : { conversation }), body: "answer" });
  });
  for (const body of numbered(3)) await say(ann, name, body);
  await untilEqual(async () => (await server.history(ann, { to: name })).length, 12);
  assert.equal(await unreadOf(name), 0);
});

test("a client marks nothing until it has been shown something, unless the caller says so", async (t) => {
  const [ann, ben] = users("ann", "ben");
  for (const body of numbered(3)) await say(ann, ben, body);
  const own = await online(t, server, ben, { start: "now" });
  own.on("event", () => {});
  const unreadAfter = (fields) =>
    own.message.send({ to: ann, body: "hi", ...fields }).then(() => unreadOf(ben));
  assert.deepEqual([await unreadAfter(), await unreadAfter()], [3, 3]);
  await own.message.list({ to: ann, before_seq: 2 });
  assert.deepEqual([await unreadAfter(), await unreadAfter({ read_seq: 2 })], [2, 1]);
});

test("marking as unread lasts while the chat stays open, and through marks of delivery", async (t) => {
  const [ann, ben] = users("ann", "ben");
  for (const body of numbered(2)) await say(ann, ben, body);
  const [[state], chat] = [await loadedState(t, server, ben), { to: ann }];
  const close = state.open(chat);
  const stop = state.subscribe(() => state.timeline(chat).loaded && state.markRead(chat));
  await untilEqual(() => unreadOf(ben), 0);
  await state.markUnread(chat);
  await untilEqual(() => state.getSnapshot().unread, 1);
  stop();
  close();
  await say(ann, ben, "2");
  await until(async () => {
    const { members } = await server.api("member.list", { actor: ann, to: ben });
    return members.every(({ delivered_seq }) => delivered_seq === 3);
  });
  await untilEqual(async () => [await unreadOf(ben), state.getSnapshot().unread], [2, 2]);
  state.open(chat);
  state.markRead(chat);
  await untilEqual(() => state.getSnapshot().unread, 0);
});

test("first messages that wait for the `reach` quota hold up no other conversation", async (t) => {
  const [ann, ben, first, ...strangers] = users("ann", "ben", "first", ...numbered(20));
  const { conversation } = await say(ben, ann, "hi");
  await server.setQuota(ann, "reach", "1/h", 1);
  const own = await online(t, server, ann);
  await own.conversation.list();
  await own.message.send({ to: first, body: "hi" });
  const held = strangers.flatMap((to) => numbered(2).map((body) => own.message.send({ to, body })));
  await until(() => own.status.throttled);
  for (const chat of [{ to: ben }, { conversation }]) await own.message.send({ ...chat, body: 1 });
  assert.equal(own.outbox.length, held.length);
  await server.unsetQuota(ann, "reach");
  const seqs = (await Promise.all(held)).map(({ seq }) => seq);
  assert.deepEqual([seqs, own.status.throttled], [strangers.flatMap(() => [1, 2]), false]);
});
