// What no ordinary event keeps true: a channel that is not followed, a block, a ban and presence.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { bodiesOf, client, loadedState, online, recordingSocket } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();

async function channelOf(actor, ...bodies) {
  const channel = await server.api("channel.create", { actor, title: "News" });
  for (const body of bodies) await server.api("message.send", { actor, ...channel, body });
  return channel;
}

test("an open channel that is not followed stays true, and stays out of the list and the feed", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const channel = await channelOf(ann, "one", "two");
  const act = (type, fields) => server.api(type, { actor: ann, ...channel, ...fields });
  const WebSocket = recordingSocket();
  const [state, own] = await loadedState(t, server, ben, { WebSocket });
  const sent = (type) => WebSocket.sent.filter((frame) => frame.type === type).length;
  const view = () => {
    const { entry, messages } = state.timeline(channel);
    return [entry?.title, ...messages.map(({ body }) => body ?? "deleted")];
  };
  state.loadFeed();
  const close = state.open(channel, "unread");
  await untilEqual(view, ["News", "one", "two"]);
  await act("message.delete", { seq: 1 });
  await act("message.send", { body: "three" });
  await act("conversation.update", { title: "Olds" });
  await untilEqual(view, ["Olds", "deleted", "two", "three"]);
  state.markSeen(channel, [1, 2, 3]);
  const { conversations, feed, unread } = state.getSnapshot();
  assert.deepEqual([conversations, feed.messages, unread], [[], [], 0]);
  assert.deepEqual([sent("conversation.get"), sent("receipt.mark")], [1, 0]);

  own.disconnect();
  await act("message.delete", { seq: 2 });
  own.connect();
  await untilEqual(view, ["Olds", "deleted", "deleted", "three"]);
  await act("message.edit", { seq: 3, body: "3" });
  await untilEqual(view, ["Olds", "deleted", "deleted", "3"]);

  close();
  await untilEqual(() => [sent("conversation.unwatch"), view()], [1, [undefined]]);
  state.open(channel);
  await until(() => state.timeline(channel).loaded);
  await server.api("conversation.delete", channel);
  await untilEqual(() => [view(), state.timeline(channel).error?.code], [[undefined], "not_found"]);
});

test("a channel stays live after it is unfollowed while open", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const channel = await channelOf(ann, "one");
  await server.api("channel.follow", { actor: ben, ...channel });
  const [state, own] = await loadedState(t, server, ben);
  state.open(channel);
  await own.channel.unfollow(channel);
  await until(() => state.timeline(channel).loaded && !state.timeline(channel).entry.role);
  await server.api("message.delete", { ...channel, seq: 1 });
  await until(() => state.timeline(channel).messages[0].deleted);
});

test("the client restores a conversation's watch after a reconnect, until it is ended", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const [watched, ended] = [await channelOf(ann), await channelOf(ann)];
  const own = await online(t, server, ben);
  const bodies = bodiesOf(own);
  for (const channel of [ended, watched]) await own.conversation.watch(channel);
  await own.conversation.unwatch(ended);
  own.disconnect();
  await own.connect();
  await own.conversation.get(watched);
  await server.api("message.send", { actor: ann, ...ended, body: "ended" });
  await server.api("message.send", { actor: ann, ...watched, body: "watched" });
  await untilEqual(() => bodies, ["watched"]);
});

test("a channel's followers are loaded for its admins alone", async (t) => {
  const [ann, ben] = users("ann", "ben");
  const channel = await channelOf(ann);
  const [[anns], [bens, own]] = [
    await loadedState(t, server, ann),
    await loadedState(t, server, ben),
  ];
  const followers = (state) => state.timeline(channel).members.map(({ user }) => user);
  for (const state of [anns, bens]) state.open(channel);
  anns.reloadMembers(channel);
  await untilEqual(() => followers(anns), [ann]);
  await own.channel.follow(channel);
  anns.reloadMembers(channel);
  await untilEqual(() => followers(anns), [ann, ben]);
  assert.deepEqual(followers(bens), []);
  await server.api("member.role", { ...channel, users: [ben], role: "admin" });
  await until(() => bens.entry(channel)?.role === "admin");
  bens.reloadMembers(channel);
  await untilEqual(() => followers(bens), [ann, ben]);
});

test("an open chat finds out that its block has been lifted", async (t) => {
  const [ann, ben] = users("ann", "ben");
  await server.api("message.send", { actor: ann, to: ben, body: "hi" });
  await server.api("block.add", { actor: ann, user: ben });
  const [state] = await loadedState(t, server, ben);
  state.open({ to: ann });
  await untilEqual(() => state.timeline({ to: ann }).error?.code, "forbidden");
  await server.api("block.remove", { actor: ann, user: ben });
  await untilEqual(() => state.timeline({ to: ann }).messages.length, 1);
});

test("for a banned user, nothing is left loading", async (t) => {
  const [ann, ben] = users("ann", "ben");
  await server.api("user.ban", { user: ben });
  const state = new ChatState(client(t, server, ben));
  state.openList({ unread: true });
  await until(() => state.getSnapshot().status.state === "closed");
  state.open({ to: ann });
  const { feed } = state.getSnapshot();
  const all = [
    state.getSnapshot(),
    state.list({ unread: true }),
    state.timeline({ to: ann }),
    feed,
  ];
  assert.deepEqual(
    all.map(({ error }) => error?.code),
    Array(4).fill("forbidden"),
  );
});

test("contacts, blocks and watched presence are in the snapshot", async (t) => {
  const [ann, ben, cy, dee] = users("ann", "ben", "cy", "dee");
  await server.api("contact.add", { actor: ann, user: ben });
  await server.api("block.add", { actor: ann, user: cy });
  await Promise.all([ben, dee].map((user) => online(t, server, user)));
  const [state, own] = await loadedState(t, server, ann);
  const view = () => {
    const { contacts, blocked, presence } = state.getSnapshot();
    return [contacts, blocked, [...presence.values()].map(({ user, state }) => `${user} ${state}`)];
  };
  await untilEqual(view, [[ben], [cy], [`${ben} online`]]);
  const stops = [state.watchPresence([dee]), state.watchPresence([dee])];
  await own.contact.remove({ user: ben });
  await own.block.remove({ user: cy });
  stops[0]();
  await untilEqual(view, [[], [], [`${dee} online`]]);
  stops[1]();
  await untilEqual(view, [[], [], []]);
});
