// Users act at random while a client disconnects, reconnects and restarts from its cache. Its
// `ChatState` must end up equal to the server's lists.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until } from "../support/wait.js";

const ACTIONS = ["connect", "read", "create", "membership", "react", "receipt", "update"];
const server = serverForFile(
  `--rate 999/s --burst 999 ${ACTIONS.map((action) => `--quota ${action}=999/s:999`).join(" ")}`,
);
const SEEDS = Number(process.env.TIDINGS_TEST_SEEDS ?? 3);
const [ROUNDS, STEPS] = [4, 50];
const FILTERS = [{}, { archived: true }, { unread: true }, { pinned: false, archived: false }];

function seededRandom(seed) {
  let state = seed * 2654435761 + 1;
  const below = (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
  return { below, pick: (choices) => choices[below(choices.length)] };
}

/**
 * Acts through the backend API, so as not to depend on the client under test. Many actions are
 * refused, which is fine.
 */
function randomAction({ below, pick }, people, chats) {
  const [actor, chat, other] = [pick(people), pick(chats), pick(people)];
  const seq = 1 + below(8);
  const [thread_seq, mentions] = [1 + below(2), pick([[], [other], people, "all"])];
  if (below(8) === 0) return streamSome({ actor, ...chat, mentions }, below(4));
  const [type, fields] = pick([
    ...Array(5).fill(["message.send", { actor, ...chat, body: { text: `${below(1000)}` } }]),
    ["message.send", { actor, ...chat, body: "late", read_seq: seq - 1 }],
    ["message.send", { actor, ...chat, body: "reply", reply_to_seq: seq }],
    ["conversation.mark_unread", { actor, ...chat, seq }],
    ...Array(3).fill(["message.send", { actor, ...chat, body: "threaded", thread_seq, mentions }]),
    ["message.send", { actor, ...chat, body: "named", mentions }],
    ["message.edit", { actor, ...chat, seq, body: "renamed", mentions }],
    ["message.pin", { ...chat, seq, on: below(4) > 0 }],
    ["thread.follow", { actor, ...chat, thread_seq, on: below(3) > 0 }],
    ["receipt.mark", { actor, ...chat, thread_seq, read_seq: seq }],
    pick([
      [pick(["member.timeout", "member.ban"]), { ...chat, users: [other] }],
      ["member.unban", { ...chat, users: people }],
      ["conversation.update", { ...chat, slow_mode_ms: below(2) }],
    ]),
    ["conversation.preferences", { actor, ...chat, archived: below(4) > 0 }],
    [
      "conversation.preferences",
      {
        actor,
        ...chat,
        ...pick([
          { pinned: below(3) > 0 },
          { notify: "none" },
          { private_data: pick([null, seq]) },
        ]),
      },
    ],
    pick([
      ["conversation.clear", { actor, ...chat }],
      ["settings.set", { actor, reachable_by: pick(["everyone", "everyone", "contacts"]) }],
      [pick(["contact.add", "contact.remove"]), { actor, user: other }],
      // This makes a large group of it.
      ["member.add", { ...chat, users: below(3) ? [other] : numbered(64, people[0]) }],
    ]),
    ["message.send", { ...chat, body: "from the system" }],
    ["message.edit", { actor, ...chat, seq, body: below(1000) }],
    ["message.delete", { ...(below(2) ? { actor } : {}), ...chat, seq }],
    ...Array(2).fill([
      "message.react",
      { actor, ...chat, seq, reaction: pick(["👍", "～", "a"]), on: below(4) > 0 },
    ]),
    ...Array(2).fill([
      "receipt.mark",
      { actor, ...chat, [pick(["read_seq", "delivered_seq"])]: seq },
    ]),
    ["conversation.mute", { actor, ...chat, muted: below(2) === 0 }],
    ["conversation.update", { ...chat, title: pick(["", "A", "B"]), data: pick([null, [seq]]) }],
    pick([
      ["conversation.update", { ...chat, post: pick(["members", "members", "admins"]) }],
      ["conversation.update", { ...chat, listed: below(2) === 0, category: pick(["", "C"]) }],
      ["conversation.update", { ...chat, join: pick(["invite", "request", "open", "open"]) }],
    ]),
    ["conversation.join", { actor, ...chat }],
    ["profile.set", { actor, name: pick(["", "A", "B"]) }],
    ["conversation.freeze", { ...chat, frozen: below(4) === 0 }],
    ...Array(2).fill(["member.add", { ...chat, users: [other] }]),
    ["member.remove", { ...chat, users: [other] }],
    ["member.role", { ...chat, users: [other], role: pick(["admin", "owner", "member"]) }],
    [pick(["channel.follow", "channel.follow", "channel.unfollow"]), { actor, ...chat }],
    [below(12) === 0 ? "conversation.delete" : "conversation.get", chat],
  ]);
  return server.api(type, fields).catch(assertRefused);
}

function assertRefused(error) {
  assert.match(error.message, /"code":"(?!unavailable)/);
}

/** Streams a message, and finishes it, has it stopped, or leaves it open. */
async function streamSome(fields, ending) {
  try {
    const opening = { ...fields, body: { text: "" }, streaming: true };
    const { conversation, seq } = await server.api("message.send", opening);
    for (const offset of [0, 3, 6])
      await server.api("message.append", { conversation, seq, offset, text: "é." });
    const type = ["message.finish", "message.finish", "message.stop"][ending];
    if (type) await server.api(type, { conversation, seq });
  } catch (error) {
    assertRefused(error);
  }
}

async function assertListMatches(list, actor, filter) {
  const byId = (entries) => Object.fromEntries(entries.map((entry) => [entry.conversation, entry]));
  const { conversations } = await server.api("conversation.list", { actor, ...filter });
  const oldest = list.more ? (list.conversations.at(-1)?.active_at ?? Infinity) : 0;
  // A page may end between two entries of the same time.
  const expected = conversations.filter(
    ({ conversation, active_at }) =>
      active_at > oldest || (active_at === oldest && conversation in byId(list.conversations)),
  );
  assert.ok(list.loaded);
  assert.deepEqual(byId(list.conversations), byId(expected));
  assert.deepEqual(
    list.conversations.map(({ active_at }) => active_at),
    expected.map(({ active_at }) => active_at),
  );
}

async function assertThreadsMatch(state, actor) {
  const { threads, unread_threads } = await server.api("thread.list", { actor });
  assert.deepEqual([state.threads().items, state.threads().unread], [threads, unread_threads]);
  const { messages } = await server.api("mention.list", { actor, limit: 200 });
  const { items, more } = state.mentions();
  assert.deepEqual(items, more ? messages.slice(0, items.length) : messages);
}

async function assertMatchesServer(state, actor, opened, topLevel) {
  await assertThreadsMatch(state, actor);
  const snapshot = state.getSnapshot();
  for (const filter of FILTERS) await assertListMatches(state.list(filter), actor, filter);
  const { conversations, ...totals } = await server.api("conversation.list", { actor });
  assert.deepEqual(snapshot.settings, (await server.api("settings.get", { actor })).settings);
  assert.deepEqual(
    [snapshot.unread, snapshot.unreadMentions],
    [totals.unread_total, totals.mention_total],
  );
  const { contacts } = await server.api("contact.list", { actor });
  assert.deepEqual(snapshot.contacts, contacts.map(({ user }) => user).sort());
  assert.deepEqual(
    snapshot.pending.filter(({ error }) => !error),
    [],
  );
  assert.deepEqual(snapshot.feed.messages, (await server.api("feed.list", { actor })).messages);
  const peers = [actor, ...snapshot.conversations.flatMap(({ peer }) => peer ?? [])];
  const { profiles } = await server.api("profile.get", { actor, users: peers });
  assert.deepEqual(
    peers.map((user) => snapshot.profiles.get(user)),
    peers.map((peer) => profiles.find(({ user }) => user === peer)),
  );
  for (const chat of opened) {
    const timeline = state.timeline(chat);
    const entry = conversations.find((one) =>
      chat.to ? one.peer === chat.to : one.conversation === chat.conversation,
    );
    if (!timeline.entry?.cleared) assert.deepEqual(timeline.entry?.role, entry?.role);
    if (!entry && timeline.entry?.kind !== "channel" && !timeline.entry?.readable) continue;
    if (entry) assert.deepEqual(timeline.entry, entry);
    const list = (fields) => server.api("message.list", { actor, ...chat, limit: 200, ...fields });
    const page = await list({ changes: true, top_level: topLevel });
    assert.deepEqual([timeline.messages, timeline.changes], [page.messages, page.changes]);
    const pins = await server.api("pin.list", { actor, ...chat });
    assert.deepEqual(state.pins(chat).items, pins.messages);
    if (page.messages[0]?.seq === 1) {
      const [shown, thread] = [
        state.timeline({ ...chat, thread_seq: 1 }),
        await list({ thread_seq: 1 }),
      ];
      assert.deepEqual(
        [shown.root, shown.messages, shown.following],
        [thread.root, thread.messages, thread.following ?? false],
      );
    }
    if (timeline.entry.kind === "channel" || !entry) continue;
    const { members } = await server.api("member.list", { actor, ...chat, limit: 200 });
    const marks = (all) =>
      all.map(({ joined_at, ...member }) => member).sort((a, b) => a.user.localeCompare(b.user));
    assert.deepEqual(marks(timeline.members), marks(members));
  }
}

for (const seed of numbered(SEEDS)) {
  test(`the screen ends as the server's lists say, seed ${seed}`, async (t) => {
    const random = seededRandom(Number(seed));
    const people = users("me", "bob", "carol");
    const [me, bob] = people;
    const create = (kind, fields) =>
      server.api(`${kind}.create`, { actor: bob, title: kind, ...fields });
    const chats = [
      ...people.map((to) => ({ to })),
      await create("group", { members: people }),
      await create("group", { members: [], history: "all" }),
      await create("group", { members: [], history: "all", join: "open" }),
      await create("channel", {}),
    ];
    const proxy = await server.proxy(t);
    // Without `start`, the backlog is replayed over lists that already include it.
    const options = { storage: slowStorage(), ...(seed % 2 ? {} : { start: "now" }) };
    const [cache, opened, errors] = [slowStorage(), new Set(), []];
    const topLevel = seed % 2 === 1;
    let own, state;
    const open = (chat, place) => {
      for (const target of [chat, { ...chat, thread_seq: 1 }]) state.open(target, place);
      state.openPins(chat);
    };
    const loadPage = () => {
      own = client(t, proxy, me, options);
      own.disconnect();
      own.on("error", (error) => void errors.push(error));
      state = new ChatState(own, { listSize: seed % 3 ? 2 : 1000, cache, topLevel });
      for (const filter of FILTERS) state.openList(filter);
      for (const chat of opened) open(chat, random.pick(["unread", "latest"]));
      state.loadFeed();
      state.openThreads();
      state.openMentions();
    };
    loadPage();
    const disturbances = [
      () => proxy.cut(),
      () => own.disconnect(),
      () => void own.connect(),
      () => void own.connect(),
      () => random.below(2) === 0 && own.close().then(loadPage),
      (chat) => state.markRead(chat),
      (chat) => state.markSeen(chat, [1 + random.below(8), 1 + random.below(8)]),
      (chat) => void state.markUnread(chat).catch(({ code }) => assert.notEqual(code, undefined)),
      (chat) => state.jumpTo(chat, 1 + random.below(8)),
      () => random.below(4) === 0 && state.loadMore(random.pick(FILTERS)),
      (chat) => state.send({ ...chat, body: "mine" }),
      (chat) => opened.add(chat) && open(chat),
      (chat) => state.send({ ...chat, body: "my reply", thread_seq: 1 }),
      (chat) => state.markRead({ ...chat, thread_seq: 1 }),
    ];
    for (const _ of numbered(ROUNDS)) {
      for (const _ of numbered(STEPS)) {
        await Promise.all([
          randomAction(random, people, chats),
          randomAction(random, people, chats),
        ]);
        if (random.below(2) === 0) await random.pick(disturbances)(random.pick(chats));
      }
      own.connect();
      await until(() => assertMatchesServer(state, me, opened, topLevel).then(() => true));
    }
    // A send from before a restart has no promise, so its refusal is reported here.
    assert.deepEqual(
      errors.filter(({ code }) => !["disconnected", "forbidden", "not_found"].includes(code)),
      [],
    );
  });
}
