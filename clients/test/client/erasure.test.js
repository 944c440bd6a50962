// An erased user disappears from an open `ChatState`, just as from the server's lists.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadedState, recordingSocket, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();

test("a screen drops an erased user's name, keeps its own messages, and meets the name's next holder", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const say = (actor, chat, body) =>
    server.api("message.send", { actor, ...chat, body, key: body });
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  const channel = await server.api("channel.create", { actor: bob, title: "News" });
  await server.api("channel.follow", { actor: alice, ...channel });
  const { conversation } = await say(alice, { to: bob }, "mine");
  for (const chat of [group, channel, { conversation }]) {
    for (const body of ["deleted before", "his"]) {
      const { seq } = await say(bob, chat, body);
      if (body !== "his") await server.api("message.delete", { actor: bob, ...chat, seq });
    }
  }
  const chats = [group, channel, { conversation }, { to: bob }];
  const opened = async () => {
    const [state] = await loadedState(t, server, alice);
    for (const chat of chats) state.open(chat);
    await until(() => chats.every((chat) => state.timeline(chat).loaded));
    return state;
  };
  const isRight = async (state) => {
    const { conversations } = await server.api("conversation.list", { actor: alice });
    for (const chat of chats) {
      const { entry, messages } = state.timeline(chat);
      assert.deepEqual(
        messages,
        (await server.api("message.list", { actor: alice, ...chat })).messages,
      );
      assert.deepEqual(
        entry,
        conversations.find((one) => one.conversation === messages[0].conversation),
      );
    }
    return true;
  };
  const bodies = (state, chat) => state.timeline(chat).messages.flatMap(({ body }) => body ?? []);

  await server.api("profile.set", { actor: bob, name: "Bob" });
  const watching = await opened();
  await until(() => watching.getSnapshot().profiles.has(bob));
  await server.erase(bob);
  const reloaded = await opened();
  for (const state of [watching, reloaded]) {
    await until(() => state.getSnapshot().profiles.size === 0 && isRight(state));
    const shown = [state.getSnapshot().conversations, chats.map((chat) => state.timeline(chat))];
    assert.doesNotMatch(JSON.stringify(shown), new RegExp(bob));
    assert.deepEqual(bodies(state, { conversation }), ["mine"]);
  }

  const [successor] = await loadedState(t, server, bob);
  successor.open({ to: alice });
  successor.send({ to: alice, body: "new" });
  await untilEqual(
    () => successor.timeline({ to: alice }).messages.map(({ body }) => body),
    ["new"],
  );
  for (const state of [watching, reloaded]) {
    await until(() => isRight(state));
    assert.deepEqual(
      [state.timeline({ conversation }).entry.peer, bodies(state, { to: bob })],
      [bob, ["mine", "new"]],
    );
  }
});

const failures = (state) => state.getSnapshot().pending.map(({ error }) => error?.code);
const readBy = async (actor, to) =>
  (await server.api("message.list", { actor, to })).messages.map(({ body }) => body);

test("what waits for an erased user never reaches the name's next holder", async (t) => {
  const [ed] = users("ed");
  const cases = [];
  for (const isReloaded of [false, true]) {
    for (const isTaken of [false, true]) {
      const [[ben], storage, where] = [users("ben"), slowStorage(), { url: server.url }];
      const { conversation } = await server.api("message.send", { actor: ben, to: ed, body: "hi" });
      const start = () => loadedState(t, where, ben, { storage });
      const [state, own] = await start();
      own.disconnect();
      state.send({ to: ed, body: "by name" });
      state.send({ conversation, body: "by id" });
      const resume = async () => {
        await (isReloaded ? own.close() : own.connect());
        return isReloaded ? await start() : [state, own];
      };
      cases.push({ ben, conversation, isTaken, start, resume });
    }
  }
  await server.erase(ed);

  for (const { ben, conversation, isTaken, start, resume } of cases) {
    if (isTaken) await server.api("message.send", { actor: ed, to: ben, body: "new" });
    const [state, own] = await resume();
    await untilEqual(() => failures(state), ["forbidden", "forbidden"]);
    await untilEqual(() => state.getSnapshot().conversations[0].peer, isTaken ? ed : undefined);
    await own.close();

    const [later] = await start();
    later.open({ conversation });
    await untilEqual(() => later.timeline({ conversation }).pending.length, 2);
    later.send({ to: ed, body: "for the newcomer" });
    await untilEqual(() => failures(later), ["forbidden", "forbidden"]);
    for (const send of later.getSnapshot().pending) later.retry(send);
    await untilEqual(() => failures(later), ["forbidden", "forbidden"]);
    assert.deepEqual(await readBy(ed, ben), [...(isTaken ? ["new"] : []), "for the newcomer"]);
  }
});

test("a send that was stored before its peer was erased does not count as failed", async (t) => {
  const [[ben, ed], proxy] = [users("ben", "ed"), await server.proxy(t)];
  await server.api("message.send", { actor: ben, to: ed, body: "hi" });
  const [state, own] = await loadedState(t, proxy, ben);
  await until(() => own.seen.synced.length > 0);
  proxy.traffic = "drop answers";
  state.send({ to: ed, body: "stored" });
  await untilEqual(() => readBy(ed, ben), ["hi", "stored"]);
  own.disconnect();
  proxy.cut();
  await server.erase(ed);
  await server.api("message.send", { actor: ed, to: ben, body: "new" });
  own.connect();
  await untilEqual(() => [own.outbox, failures(state)], [[], []]);
  assert.deepEqual([own.seen.send.at(-1).sent.seq, await readBy(ed, ben)], [2, ["new"]]);
});

test("only a send that has waited costs a look at the members, and one to oneself never", async (t) => {
  const [[ben, ed], WebSocket] = [users("ben", "ed"), recordingSocket()];
  for (const to of [ben, ed]) await server.api("message.send", { actor: ben, to, body: "hi" });
  const [state, own] = await loadedState(t, server, ben, { WebSocket });
  const looks = () => WebSocket.sent.filter(({ type }) => type === "member.list").length;
  await until(() => own.seen.synced.length > 0);
  state.send({ to: ed, body: "live" });
  await untilEqual(() => failures(state), []);
  assert.equal(looks(), 0);
  own.disconnect();
  for (const to of [ed, ed, ben]) state.send({ to, body: "waited" });
  own.connect();
  await untilEqual(() => failures(state), []);
  assert.equal(looks(), 1);
});
