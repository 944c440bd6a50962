// `ChatState` with a cache. The tests of the web chat use it on IndexedDB.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, loadedState, recordingSocket, slowStorage } from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const say = (actor, chat, body, more) =>
  server.api("message.send", { actor, ...chat, body, ...more });
const bodies = ({ messages }) => messages.map(({ body }) => body);

/** One browser profile. Each `load` is a page that starts with no connection. */
function device(t, where = { url: server.url }) {
  const [cache, storage] = [slowStorage(), slowStorage()];
  const stored = () => [...cache.values.values(), ...storage.values.values()].join();
  const load = (user, options, rewrite) => {
    const WebSocket = recordingSocket(rewrite);
    const own = client(t, where, user, { start: "now", WebSocket, storage });
    own.disconnect();
    const state = new ChatState(own, { cache, ...options });
    return { state, own, sent: WebSocket.sent };
  };
  /** A first visit, which ends once the cache has `text`. */
  const visit = async (user, text, options) => {
    const { state, own } = load(user, options);
    own.connect();
    state.loadFeed();
    await until(() => stored().includes(text));
    await own.close();
  };
  return { cache, stored, load, visit };
}

describe("the cache", { concurrency: true }, () => {
  test("it shows the chats with no connection, and resumes from its cursor", async (t) => {
    const [ann, ben] = users("ann", "ben");
    await say(ann, { to: ben }, "kept");
    await say(ann, { to: ben }, "regretted");
    await server.api("contact.add", { actor: ben, user: ann });
    const { stored, load, visit } = device(t);
    await visit(ben, "kept");
    await server.api("message.delete", { actor: ann, to: ben, seq: 2 });
    await say(ann, { to: ben }, "later");

    const { state, own, sent } = load(ben);
    state.open({ to: ann }, "unread");
    const view = () => {
      const { unread, contacts } = state.getSnapshot();
      return [unread, contacts, bodies(state.timeline({ to: ann }))];
    };
    await untilEqual(view, [2, [ann], ["kept", "regretted"]]);
    const { cursor } = own;
    assert.equal((await own.connect()).resumed, "cursor");
    await untilEqual(view, [2, [ann], ["kept", undefined, "later"]]);
    await until(() => stored().includes("later") && !stored().includes("regretted"));
    assert.equal(sent[0].cursor, cursor);
    assert.deepEqual(
      sent.filter(({ type }) => /^(message|conversation)\.list/.test(type)),
      [],
    );
  });

  test("it is apart for each user, and signing out removes all of one user's", async (t) => {
    const [ann, ben, cy] = users("ann", "ben", "cy");
    await say(cy, { to: ann }, "for Ann");
    await say(cy, { to: ben }, "for Ben");
    const { stored, load, visit } = device(t);
    await visit(ann, "for Ann");
    await visit(ben, "for Ben");
    const { state, own } = load(ben);
    await untilEqual(
      () => state.getSnapshot().conversations.map(({ last }) => last.body),
      ["for Ben"],
    );
    state.send({ to: cy, body: "unsent" });
    state.send({ to: cy, body: "failed".repeat(20_000) });
    await until(() => /unsent/.test(stored()) && /failed/.test(stored()));
    await own.signOut();
    assert.ok(stored().includes("for Ann"));
    assert.doesNotMatch(stored(), new RegExp(`${ben}|for Ben|unsent|failed`));
  });

  test("it loses a deleted conversation, a cleared one, one that was left and deleted posts", async (t) => {
    const [ann, ben] = users("ann", "ben");
    const create = () => server.api("group.create", { actor: ann, members: [ben] });
    const [deleted, cleared, left] = [await create(), await create(), await create()];
    const channel = await server.api("channel.create", { actor: ann, title: "News" });
    await server.api("channel.follow", { actor: ben, ...channel });
    for (const chat of [deleted, cleared, left, channel]) await say(ann, chat, "secret");
    await say(ann, channel, "answer", { reply_to_seq: 1 });
    const { stored, load, visit } = device(t);
    await visit(ben, "secret");
    await server.api("conversation.delete", deleted);
    await server.api("conversation.clear", { actor: ben, ...cleared });
    await server.api("member.remove", { ...left, users: [ben] });
    await server.api("message.delete", { ...channel, seq: 1 });
    load(ben).own.connect();
    await until(() => stored().includes("answer") && !stored().includes("secret"));
  });

  test("it loses an erased user's name, even where no event tells of it", async (t) => {
    const [ann, ben, ed] = users("ann", "ben", "ed");
    const create = () => server.api("group.create", { actor: ann, members: [ben, ed] });
    const [wrote, lurked, left] = [await create(), await create(), await create()];
    await say(ed, wrote, "his words");
    await say(ann, lurked, "hers");
    await server.api("message.react", { actor: ed, ...lurked, seq: 1, reaction: "👍" });
    await server.api("member.remove", { actor: ed, ...left, users: [ed] });
    await say(ben, { to: ed }, "mine");
    await say(ed, { to: ben }, "his words");
    await server.api("contact.add", { actor: ben, user: ed });
    await server.api("profile.set", { actor: ed, name: "Edward" });
    const [bens, eds] = [device(t), device(t)];
    await Promise.all([bens.visit(ben, "Edward"), eds.visit(ed, "his words")]);
    await server.erase(ed);

    bens.load(ben).own.connect();
    await until(() => bens.stored().includes("mine") && !bens.stored().includes(ed));
    assert.doesNotMatch(bens.stored(), /his words/);
    const next = eds.load(ed);
    next.own.connect();
    await until(
      () => next.own.seen.reset.length > 0 && next.state.getSnapshot().conversations.length === 0,
    );
    await until(() => !/his words|hers/.test(eds.stored()));
  });

  test("it goes when the user is banned", async (t) => {
    const [ann, ben] = users("ann", "ben");
    await say(ann, { to: ben }, "secret");
    const { stored, load, visit } = device(t);
    await visit(ben, "secret");
    await server.api("user.ban", { user: ben });
    const { state, own } = load(ben);
    own.connect();
    await untilEqual(() => [stored(), state.getSnapshot().conversations], ["", []]);
  });

  test("what is past the retention leaves it and the screen, with no connection", async (t) => {
    const expiring = await new Server("--history-retention 8s", false).start();
    t.after(() => expiring.remove());
    const { stored, load, visit } = device(t, expiring);
    const group = await expiring.api("group.create", { actor: "ann", members: ["ben"] });
    const { at } = await expiring.api("message.send", { actor: "ann", ...group, body: "fleeting" });
    await visit("ben", "fleeting");
    const { state } = load("ben");
    state.open(group);
    const view = () => {
      const { messages, changes, entry } = state.timeline(group);
      return [messages.length, changes.length, entry?.last, entry?.unread];
    };
    await untilEqual(view, [0, 0, undefined, 0]);
    assert.ok(Date.now() > at + 7000);
    await until(() => stored().includes(group.conversation) && !stored().includes("fleeting"));
  });

  test("a long list's start is kept, and is paged on once there is a connection", async (t) => {
    const [shop, ...customers] = users("shop", ...numbered(12));
    for (const customer of customers) {
      const { at } = await say(customer, { to: shop }, `from ${customer}`);
      await until(() => Date.now() > at);
    }
    const { load, visit } = device(t);
    await visit(shop, customers[11], { listSize: 5 });
    const { state, own } = load(shop, { listSize: 5 });
    const view = () => {
      const { conversations, more, unread } = state.getSnapshot();
      return [conversations.length, more, unread];
    };
    await untilEqual(view, [5, true, 12]);
    own.connect();
    await untilEqual(() => state.loadMore() ?? view(), [12, false, 12]);
  });

  test("a list that was not open shows its part of a long list", async (t) => {
    const [shop, ...customers] = users("shop", ...numbered(4));
    for (const customer of customers) await say(customer, { to: shop }, "hi");
    const { load, visit } = device(t);
    await visit(shop, "hi", { listSize: 3 });
    const { state } = load(shop, { listSize: 3 });
    state.openList({ archived: false });
    await untilEqual(() => state.list({ archived: false }).conversations.length, 3);
  });

  test("what was read offline is still read after a reload, unless it was marked as unread since", async (t) => {
    const [ann, ben, cy] = users("ann", "ben", "cy");
    for (const from of [ann, cy])
      for (const body of numbered(3)) await say(from, { to: ben }, body);
    await server.api("receipt.mark", { actor: ben, to: cy, read_seq: 1 });
    const { load, visit } = device(t);
    await visit(ben, '"body":"0"');
    const chats = [{ to: ann }, { to: cy }];
    const offline = load(ben);
    for (const chat of chats) {
      offline.state.open(chat, "unread");
      await until(() => offline.state.timeline(chat).loaded);
      offline.state.markSeen(chat, [1, 2]);
    }
    await offline.own.close();
    await server.api("conversation.mark_unread", { actor: ben, to: cy, seq: 1 });

    const { state, own } = load(ben);
    state.open(chats[0], "unread");
    await untilEqual(() => state.timeline(chats[0]).newMessages, { seq: 3, count: 1 });
    own.connect();
    await until(
      async () => (await server.api("conversation.get", { actor: ben, to: ann })).unread === 1,
    );
    await untilEqual(() => chats.map((chat) => state.entry(chat).unread), [1, 3]);
    await own.close();
    assert.equal((await server.api("conversation.get", { actor: ben, to: cy })).unread, 3);
  });

  test("a count that was still to be loaded at the last save is loaded at the next start", async (t) => {
    const [ann, ben] = users("ann", "ben");
    for (const body of numbered(3)) await say(ann, { to: ben }, body);
    await server.api("block.add", { actor: ann, user: ben });
    const { load, visit } = device(t);
    await visit(ben, '"unread":3');
    await server.api("message.delete", { actor: ann, to: ben, seq: 1 });
    // Only the list has a blocked user's entry, and this page closes before that is answered.
    const cut = load(ben, undefined, (frame) =>
      frame.type === "conversation.list" ? { type: "ack" } : frame,
    );
    cut.own.connect();
    await until(() => cut.sent.some(({ type, cursor }) => type === "ack" && !cursor));
    await cut.own.close();
    const { state, own } = load(ben);
    own.connect();
    await untilEqual(() => state.getSnapshot().unread, 2);
  });

  test("the unread count drops as messages expire", async (t) => {
    const expiring = await new Server("--history-retention 6s", false).start();
    t.after(() => expiring.remove());
    const write = () => expiring.api("message.send", { actor: "ann", to: "ben", body: "hi" });
    const [state] = await loadedState(t, expiring, "ben");
    const { at } = await write();
    await write();
    await until(() => Date.now() > at + 4000);
    await write();
    await untilEqual(() => state.getSnapshot().unread, 3);
    await untilEqual(() => state.getSnapshot().unread, 1);
  });

  test("a damaged or failing cache is reported once, and the chat works without it", async (t) => {
    const [ann, ben] = users("ann", "ben");
    await say(ann, { to: ben }, "hi");
    const full = () => Promise.reject(new Error("full"));
    for (const load of [() => ["{"], () => ['{"version":2,"cursor":"x","cache":{}}'], full]) {
      const cache = { load, save: full, remove() {} };
      const [state, own] = await loadedState(t, server, ben, { cache });
      await untilEqual(() => state.getSnapshot().unread, 1);
      await untilEqual(() => own.seen.error.map(({ code }) => code), ["callback"]);
    }
    const anonymous = client(t, server, ben, { user: undefined });
    assert.throws(() => new ChatState(anonymous, { cache: slowStorage() }), /needs `user`/);
  });
});
