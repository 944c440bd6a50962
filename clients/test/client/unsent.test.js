// Sends that never arrive: those that the app withdraws, and those that fail.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, loadedState, online, outcomes, slowStorage } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile("--heartbeat 1s");

/** Alice's browser, in which each `tab` is a client. All start offline. */
function browser(t, where = { url: server.url }) {
  const [[alice, bob], storage] = [users("alice", "bob"), slowStorage()];
  const tab = () => {
    const made = client(t, where, alice, { storage, start: "now" });
    made.disconnect();
    return made;
  };
  return {
    alice,
    bob,
    storage,
    tab,
    write: (own, ...bodies) => outcomes(bodies.map((body) => own.message.send({ to: bob, body }))),
    history: () => server.history(bob, { to: alice }),
    stored: () => [...storage.values.values()].join(),
  };
}

const pending = (state) =>
  state.getSnapshot().pending.map(({ fields, error }) => [fields.body.slice(0, 9), error?.code]);

test("a send that waits offline is withdrawn, even as the client connects", async (t) => {
  const { tab, write, history, stored } = browser(t);
  const own = tab();
  const state = new ChatState(own);
  const sends = write(own, "one", "secret", "two");
  const send = own.outbox[1];
  const answers = Promise.all([own.withdraw(send), own.withdraw(send)]);
  own.connect();
  assert.deepEqual(
    [await answers, await sends],
    [
      [true, true],
      [1, "withdrawn", 2],
    ],
  );
  assert.deepEqual([await own.withdraw(send), await history()], [false, ["one", "two"]]);
  await untilEqual(() => pending(state), []);
  await own.close();
  assert.doesNotMatch(stored(), /secret/);
});

test("a throttled send is withdrawn, and what waited for it goes on", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.setQuota(alice, "send", "1/h", 1);
  const own = await online(t, server, alice, { storage: slowStorage() });
  await own.message.send({ to: bob, body: "one" });
  const both = outcomes([
    own.message.send({ to: bob, body: 2 }),
    own.conversation.mute({ to: bob }),
  ]);
  await until(() => own.status.throttled);
  await until(() => own.withdraw(own.outbox[0]));
  assert.deepEqual([await both, own.status.throttled], [["withdrawn", "ok"], false]);
});

test("a send that has been written cannot be withdrawn, nor after a reload", async (t) => {
  const proxy = await server.proxy(t);
  const { tab, write, history } = browser(t, proxy);
  const first = tab();
  write(first, "written");
  first.on("status", ({ state }) => {
    if (state === "online") proxy.traffic = "drop answers";
  });
  await first.connect();
  await untilEqual(history, ["written"]);
  assert.equal(await first.withdraw(first.outbox[0]), false);
  first.disconnect();
  assert.equal(await first.withdraw(first.outbox[0]), false);
  await first.close();

  const second = tab();
  assert.equal(await second.withdraw(await until(() => second.outbox[0])), false);
});

test("what one tab withdraws no other sends, and what another has sent is not withdrawn", async (t) => {
  const { tab, write, history, storage } = browser(t);
  const author = tab();
  const sends = write(author, "by its author", "by the other", "sent");
  await until(() => storage.values.size === 3);
  const other = tab();
  await until(() => other.outbox.length === 3);
  const [first, second, third] = author.outbox;
  assert.deepEqual([await author.withdraw(first), await other.withdraw(second)], [true, true]);
  await until(() => ![...storage.values.values()].join().includes("by "));

  other.connect();
  await untilEqual(() => [other.outbox, storage.values.size], [[], 2]);
  assert.equal(await author.withdraw(third), false);
  author.connect();
  assert.deepEqual([await sends, await history()], [["withdrawn", "withdrawn", 1], ["sent"]]);

  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 8 * 86_400_000);
  tab();
  await until(() => storage.values.size === 0);
});

test("a failed send outlives reloads, unsent, until it is retried or dismissed in any tab", async (t) => {
  const { alice, bob, tab, history, stored } = browser(t);
  await server.api("block.add", { actor: bob, user: alice });
  const first = tab();
  const state = new ChatState(first);
  first.connect();
  state.send({ to: bob, body: "x".repeat(70_000) });
  await untilEqual(() => pending(state), [["xxxxxxxxx", "too_large"]]);
  for (const body of ["again", "never"]) state.send({ to: bob, body });
  const failed = [
    ["again", "forbidden"],
    ["never", "forbidden"],
    ["xxxxxxxxx", "too_large"],
  ];
  await untilEqual(() => pending(state).sort(), failed);
  await first.close();
  await server.api("block.remove", { actor: bob, user: alice });

  const tabs = [tab(), tab()];
  await Promise.all(tabs.map((one) => one.connect()));
  const [reloaded, twin] = tabs.map((one) => new ChatState(one));
  await untilEqual(() => [pending(reloaded).sort(), pending(twin).sort()], [failed, failed]);
  assert.deepEqual(await history(), []);
  for (const send of reloaded.getSnapshot().pending) {
    if (send.fields.body === "again") reloaded.retry(send);
    else reloaded.dismiss(send);
  }
  await untilEqual(() => [pending(reloaded), pending(twin)], [[], []]);
  assert.deepEqual(await history(), ["again"]);
  await until(() => !/again|never|xxx/.test(stored()));
});

test("a send that expires before the next run has its state layer is kept for it", async (t) => {
  const { bob, tab, stored } = browser(t);
  const first = tab();
  new ChatState(first).send({ to: bob, body: "stale" });
  await first.close();
  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 8 * 86_400_000);
  const second = tab();
  await until(() => stored().includes("timeout"));
  assert.deepEqual(pending(new ChatState(second)), [["stale", "timeout"]]);
});

test("the stored format of a failed send is read", async (t) => {
  const [[alice], storage, url] = [users("alice"), slowStorage(), server.url];
  storage.values.set(
    `tidings:["${new URL(url).host}/v1/ws","${alice}"]:0abc`,
    '{"version":2,"id":"0abc","at":1,"error":{"code":"forbidden","message":"no"},"fields":{"to":"bob","body":"hi","key":"0abc"}}',
  );
  const [state] = await loadedState(t, { url }, alice, { storage });
  await untilEqual(() => pending(state), [["hi", "forbidden"]]);
});

test("without a state layer, which could dismiss it, a refused send is not kept", async (t) => {
  const [[alice], storage] = [users("alice"), slowStorage()];
  const own = client(t, server, alice, { storage });
  await assert.rejects(own.message.send({ to: "", body: 1 }), { code: "bad_request" });
  await own.close();
  assert.equal(storage.values.size, 0);
});

test("what is written after the client has ended is kept as failed", async (t) => {
  const [[alice], storage, where] = [users("alice"), slowStorage(), { url: server.url }];
  const [state, own] = await loadedState(t, where, alice, { storage });
  await own.close();
  state.send({ to: alice, body: "late" });
  await until(() => storage.values.size === 1);
  const [next] = await loadedState(t, where, alice, { storage });
  await untilEqual(() => pending(next), [["late", "closed"]]);
});
