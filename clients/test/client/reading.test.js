// `ChatState` opens at the first unread message, and marks as read only what has been seen.

import assert from "node:assert/strict";
import { test } from "node:test";
import { client, loadedState } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const range = (first, last) => numbered(last - first + 1).map((index) => first + Number(index));

/** Ann has written `count` messages to Ben, who has read `read` of them and opens the chat. */
async function openChat(t, count, read = 0, place = "unread") {
  const [ann, ben] = users("ann", "ben");
  const [writer, chat] = [client(t, server, ann), { to: ann }];
  const write = (count) =>
    Promise.all(numbered(count).map((body) => writer.message.send({ to: ben, body })));
  await write(count);
  if (read) await server.api("receipt.mark", { actor: ben, ...chat, read_seq: read });
  const [state, own] = await loadedState(t, server, ben);
  const close = state.open(chat, place);
  const timeline = () => state.timeline(chat);
  const settled = () => until(() => timeline().loaded && !timeline().seeking);
  await settled();
  const counts = async () => {
    const { read_seq, unread } = await server.api("conversation.get", { actor: ben, ...chat });
    return [read_seq, unread];
  };
  const see = (first, last) => state.markSeen(chat, range(first, last));
  return { ann, ben, writer, write, state, own, chat, close, timeline, settled, counts, see };
}

test("a timeline opens at its first unread message, and skipped messages stay unread", async (t) => {
  const { state, own, chat, timeline, settled, counts, see } = await openChat(t, 200, 70);
  const line = { seq: 71, count: 130 };
  assert.deepEqual([timeline().newMessages, timeline().moreAfter], [line, true]);
  assert.ok(timeline().messages.some(({ seq }) => seq === 71));
  see(68, 80);
  await untilEqual(counts, [80, 120]);
  await until(() => timeline().entry.unread === 120);
  assert.deepEqual(timeline().newMessages, line);

  state.jumpTo(chat, "latest");
  await settled();
  see(190, 200);
  state.send({ ...chat, body: "without reading the rest" });
  await until(() => timeline().messages.length > 50 && own.outbox.length === 0);
  assert.deepEqual([await counts(), timeline().firstUnread], [[80, 120], 81]);

  state.jumpTo(chat, "unread");
  await settled();
  await until(() => state.loadNewer(chat) ?? !timeline().moreAfter);
  see(82, 189);
  assert.equal(timeline().firstUnread, 81);
  see(81, 81);
  await untilEqual(counts, [201, 0]);
  assert.deepEqual([timeline().firstUnread, timeline().newMessages], [undefined, line]);
  state.send({ ...chat, body: "done" });
  assert.equal(timeline().newMessages, undefined);
});

test("opening and sending read nothing by themselves", async (t) => {
  const { state, chat, timeline, counts } = await openChat(t, 60, 0, "latest");
  state.send({ ...chat, body: "hi" });
  await until(() => timeline().messages.at(-1).seq === 61);
  assert.deepEqual([await counts(), timeline().firstUnread], [[0, 60], 1]);
  state.markRead(chat);
  await untilEqual(counts, [61, 0]);
});

test("what arrives offline or out of sight gets a line, and what is seen at once does not", async (t) => {
  const { state, own, chat, write, timeline, counts, see } = await openChat(t, 5, 5);
  const arrive = async (count, last) => {
    await write(count);
    own.connect();
    await until(() => timeline().messages.at(-1).seq === last);
  };
  await until(() => own.seen.synced.length > 0);
  await arrive(1, 6);
  see(1, 6);
  assert.equal(timeline().newMessages, undefined);

  own.disconnect();
  await arrive(40, 46);
  await untilEqual(() => timeline().newMessages, { seq: 7, count: 40 });
  await untilEqual(counts, [6, 40]);
  see(7, 46);
  await untilEqual(counts, [46, 0]);

  await arrive(3, 49);
  state.markSeen(chat, []);
  assert.deepEqual(timeline().newMessages, { seq: 47, count: 3 });
  assert.deepEqual(await counts(), [46, 3]);
});

test("deleted messages need not be seen, even if they are not loaded", async (t) => {
  const { writer, ben, timeline, counts, see } = await openChat(t, 60, 0, "latest");
  await Promise.all(range(1, 55).map((seq) => writer.message.delete({ to: ben, seq })));
  await untilEqual(() => timeline().firstUnread, 56);
  see(56, 60);
  await untilEqual(counts, [60, 0]);
});

test("marking as unread on another device lasts although the messages are on screen", async (t) => {
  const { state, ben, chat, close, timeline, counts, see } = await openChat(t, 5);
  see(1, 5);
  await untilEqual(counts, [5, 0]);
  await server.api("conversation.mark_unread", { actor: ben, ...chat, seq: 3 });
  await until(() => timeline().entry.unread === 3);
  see(1, 5);
  state.send({ ...chat, body: "this would carry a read mark" });
  await until(() => timeline().messages.length === 6);
  assert.deepEqual(await counts(), [2, 3]);
  close();
  state.open(chat, "unread");
  assert.deepEqual(timeline().newMessages, { seq: 3, count: 3 });
  see(1, 6);
  await untilEqual(counts, [6, 0]);
});

test("a chat that was marked as unread can be read after a new message is delivered", async (t) => {
  const { state, own, chat, close, write, counts, see } = await openChat(t, 5, 5);
  close();
  await state.markUnread(chat, 3);
  await until(() => state.entry(chat).unread === 3);
  state.open(chat, "unread");
  // The receipt of delivery has the mark that others see, and the next event corrects it.
  const types = [];
  own.on("event", ({ type }) => void types.push(type));
  await write(1);
  await untilEqual(() => types.slice(-2), ["receipt", "conversation.unread"]);
  see(1, 6);
  await untilEqual(counts, [6, 0]);
});

test("a chat that was left at its end opens at a first unread message far above it", async (t) => {
  const { state, ben, chat, close, timeline, settled } = await openChat(t, 200, 200);
  close();
  await server.api("conversation.mark_unread", { actor: ben, ...chat, seq: 10 });
  await until(() => state.entry(chat).unread === 191);
  state.open(chat, "unread");
  assert.deepEqual(timeline().messages, []);
  await settled();
  assert.deepEqual([timeline().messages[0].seq, timeline().newMessages.seq], [1, 10]);
});

test("what was seen just before the client is closed is read", async (t) => {
  const { own, counts, see } = await openChat(t, 3);
  await until(() => own.seen.synced.length > 0);
  see(1, 1);
  see(2, 3);
  await own.close();
  assert.deepEqual(await counts(), [3, 0]);
});

test("in the feed, a channel is read as far as all its posts have been seen", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const channels = [];
  for (const title of ["A", "B"]) {
    channels.push(await server.api("channel.create", { actor: ann, title }));
    await server.api("channel.follow", { actor: ben, ...channels.at(-1) });
  }
  for (const body of numbered(60))
    await server.api("message.send", { actor: ann, ...channels[body < 58 ? 0 : 1], body });
  await server.api("message.delete", { ...channels[0], seq: 1 });
  const [state] = await loadedState(t, server, ben);
  const posts = () => state.getSnapshot().feed.messages;
  const unread = () => channels.map((channel) => state.entry(channel).unread);
  state.loadFeed();
  await until(() => posts().length === 50);
  state.markPostsSeen(posts());
  await untilEqual(unread, [57, 0]);
  state.loadFeed();
  await until(() => posts().length === 59);
  state.markPostsSeen(posts().slice(-2));
  await untilEqual(unread, [55, 0]);
  state.markPostsSeen(posts().slice(50));
  await untilEqual(unread, [0, 0]);
});

test("the messages that a draft and a waiting send answer are quoted wherever the timeline is", async (t) => {
  const { state, own, chat, timeline, settled } = await openChat(t, 300, 300);
  const quoted = () => timeline().quotes.map(({ seq }) => seq);
  state.loadQuote(chat, 3);
  await untilEqual(quoted, [3]);
  await server.setQuota(own.user, "send", "1/h", 1);
  for (const reply_to_seq of [undefined, 4]) state.send({ ...chat, body: "hi", reply_to_seq });
  await untilEqual(quoted, [3, 4]);
  state.jumpTo(chat, 150);
  await settled();
  await untilEqual(quoted, [3, 4]);
});
