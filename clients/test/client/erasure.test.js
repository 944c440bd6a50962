// An erased user leaves an open screen as they leave the server's lists.

import assert from "node:assert/strict";
import { test } from "node:test";
import { screen } from "../support/clients.js";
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
    const [state] = await screen(t, server, alice);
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

  const watching = await opened();
  await server.api("user.erase", { user: bob });
  await until(async () => !(await server.api("user.get", { user: bob })).erasing);
  const reloaded = await opened();
  for (const state of [watching, reloaded]) {
    await until(() => isRight(state));
    const shown = [state.getSnapshot().conversations, chats.map((chat) => state.timeline(chat))];
    assert.doesNotMatch(JSON.stringify(shown), new RegExp(bob));
    assert.deepEqual(bodies(state, { conversation }), ["mine"]);
  }

  const [successor] = await screen(t, server, bob);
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
