// The web chat and its client when things go wrong, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, token, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--heartbeat 1s --idle-timeout 10s");
const profile = browserForFile();

/**
 * Two users on machines of their own, each with the other's conversation open. `prepare` gets Bob's
 * browser context.
 */
async function pair(t, prepare = () => {}) {
  const names = users("alice", "bob");
  const tabs = names.map(async (name, index) => {
    const [context, proxy] = [await profile(t), await server.proxy(t)];
    if (index === 1) await prepare(context, name);
    const tab = await Tab.open(context, proxy.address, name, `#to=${names[1 - index]}`);
    return Object.assign(tab, { name, context, proxy });
  });
  return Promise.all(tabs);
}

/** Both screens and the server have just these, in this order. */
async function assertAllHave([alice, bob], texts) {
  for (const tab of [alice, bob]) {
    await untilEqual(
      async () => [await tab.texts(), await tab.page.locator(".pending").count()],
      [texts, 0],
    );
  }
  assert.deepEqual(
    (await server.history(alice.name, { to: bob.name })).map(({ text }) => text),
    texts,
  );
}

function countSockets(context) {
  return context.addInitScript(() => {
    globalThis.sockets = [];
    globalThis.WebSocket = class extends WebSocket {
      heard = [];
      constructor(url) {
        super(url);
        globalThis.sockets.push(this);
        this.addEventListener("message", ({ data }) => this.heard.push(JSON.parse(data).type));
        this.addEventListener("close", ({ code }) => this.heard.push(code));
      }
    };
  });
}

const heardBy = (tab) => tab.page.evaluate(() => globalThis.sockets.map(({ heard }) => heard));

test("one goes offline, both write, and all arrives once", async (t) => {
  const [alice, bob] = await pair(t);
  await bob.onlineSwitch.click();
  await bob.write("b1", "on second thoughts", "b2");
  await bob.message("on second thoughts").getByRole("button", { name: "Do not send" }).click();
  await untilEqual(() => bob.composer.inputValue(), "on second thoughts");
  await alice.write("a1", "a2");
  await untilEqual(bob.banner, "You are offline. 2 messages waiting.");
  await untilEqual(alice.marks, ["Sent", "Sent"]);
  assert.deepEqual(
    [await bob.marks(), await bob.texts(), await alice.texts()],
    [
      ["Waiting", "Waiting"],
      ["b1", "b2"],
      ["a1", "a2"],
    ],
  );
  await bob.button("Go online").click();
  await assertAllHave([alice, bob], ["a1", "a2", "b1", "b2"]);
  assert.equal(await bob.banner(), "");
});

test("the browser loses its network, or the link silently dies, and all arrives once", async (t) => {
  const [alice, bob] = await pair(t);
  const outages = [
    (isOut) => bob.context.setOffline(isOut),
    (isOut) =>
      Object.assign(bob.proxy, { traffic: isOut ? "discard" : "forward" }) &&
      !isOut &&
      bob.proxy.cut(),
  ];
  for (const [index, set] of outages.entries()) {
    await set(true);
    await until(async () => (await bob.banner()).startsWith("Reconnecting"));
    await bob.write(`b${index}`);
    await alice.write(`a${index}`);
    await until(async () => (await alice.marks()).at(-1) === "Sent");
    await set(false);
    await assertAllHave([alice, bob], ["a0", "b0", "a1", "b1"].slice(0, 2 * index + 2));
  }
});

test("unsent messages survive a reload, and one whose answer was lost is not doubled", async (t) => {
  const [alice, bob] = await pair(t);
  bob.proxy.traffic = "drop answers";
  await bob.write("stored");
  await untilEqual(alice.texts, ["stored"]);
  await bob.onlineSwitch.click();
  await bob.write("unsent 1", "unsent 2");
  await untilEqual(bob.marks, ["Waiting", "Waiting", "Waiting"]);
  bob.proxy.cut();

  const second = await Tab.open(bob.context, bob.proxy.address, alice.name);
  await second.row(bob.name).waitFor();
  assert.deepEqual(
    await alice.texts(),
    ["stored"],
    "another user of the browser sends none of them",
  );
  await bob.composer.fill("a draft");
  await bob.page.reload();
  await untilEqual(bob.marks, ["Waiting", "Waiting", "Waiting"]);
  assert.equal(await bob.composer.inputValue(), "a draft");
  await bob.button("Go online").click();
  await assertAllHave([alice, bob], ["stored", "unsent 1", "unsent 2"]);
  await untilEqual(
    () =>
      bob.page.evaluate(() =>
        Object.keys(localStorage).filter((key) => key.startsWith("tidings:")),
      ),
    [],
  );
});

test("two tabs of one user share the outbox, and nothing is doubled", async (t) => {
  const [alice, bob] = await pair(t);
  const twin = await Tab.open(bob.context, bob.proxy.address, bob.name, `#to=${alice.name}`);
  bob.proxy.cut("refuse");
  for (const [index, text] of numbered(4).entries()) await [bob, twin][index % 2].write(text);
  bob.proxy.cut();
  await assertAllHave([alice, bob], numbered(4));
  await untilEqual(twin.texts, numbered(4));
});

test("a token that expires while the laptop sleeps is replaced, and the tab catches up", async (t) => {
  let isAwake = false;
  const [alice, bob] = await pair(t, async (context, name) => {
    const answer = (seconds) => (route) => route.fulfill({ json: { token: token(name, seconds) } });
    await countSockets(context);
    await context.route("**/demo/token", (route) =>
      isAwake ? answer(3600)(route) : route.abort(),
    );
    await context.route("**/demo/token", answer(5), { times: 1 });
  });
  await until(async () => (await heardBy(bob))[0].includes(4001));
  await alice.write("while you slept");
  await untilEqual(alice.marks, ["Sent"]);
  await bob.write("morning");
  isAwake = true;
  await assertAllHave([alice, bob], ["while you slept", "morning"]);
});

test("a background tab whose timers fire once a minute stays connected, with a fresh token", async (t) => {
  const [alice, bob] = await pair(t, async (context, name) => {
    await countSockets(context);
    await context.route("**/demo/token", (route) =>
      route.fulfill({ json: { token: token(name, 9) } }),
    );
    await context.addInitScript(() => {
      const { setTimeout } = globalThis;
      globalThis.setTimeout = (work, ms) => setTimeout(work, Math.ceil(ms / 60_000) * 60_000);
    });
  });
  await until(
    async () => (await heardBy(bob)).flat().filter((type) => type === "heartbeat").length >= 10,
  );
  await alice.write("still there?");
  await untilEqual(alice.marks, ["Read"]);
  assert.equal((await heardBy(bob)).length, 1);
});

test("a throttled sender is told, and loses nothing", async (t) => {
  const [alice, bob] = await pair(t);
  await server.setQuota(bob.name, "send", "1/s", 1);
  await bob.onlineSwitch.click();
  await bob.write(...numbered(4));
  await bob.onlineSwitch.click();
  await until(async () => (await bob.banner()).startsWith("You have reached a sending limit."));
  await assertAllHave([alice, bob], numbered(4));
  assert.equal(await bob.banner(), "");
});

test("a refused message says why and can be retried or discarded, and a ban shows", async (t) => {
  const [alice, bob] = await pair(t);
  await bob.write("x".repeat(40_000));
  await bob.page.getByText("too long for one message").waitFor();
  assert.equal((await bob.composer.inputValue()).length, 40_000);
  await bob.write("first");
  await untilEqual(alice.texts, ["first"]);
  await server.api("block.add", { actor: alice.name, user: bob.name });
  await bob.write("never", "again");
  await untilEqual(async () => (await bob.marks()).slice(1), ["Not sent", "Not sent"]);
  await server.api("block.remove", { actor: alice.name, user: bob.name });
  await bob.page.reload();
  await untilEqual(bob.texts, ["first", "never", "again"]);
  await bob.button("Discard").first().click();
  await bob.button("Try again").click();
  await assertAllHave([alice, bob], ["first", "again"]);
  await server.api("user.ban", { user: bob.name });
  await bob.page.getByText("This account is banned").waitFor();
});

test("the server is killed in mid-conversation", async (t) => {
  const [alice, bob] = await pair(t);
  await alice.write("a1");
  await untilEqual(bob.texts, ["a1"]);
  await Promise.all([alice.write("a2", "a3"), server.kill()]);
  await bob.write("b1", "b2");
  await untilEqual(bob.banner, "Reconnecting… 2 messages waiting.");
  await server.start();
  const texts = await until(async () => {
    const stored = await server.history(alice.name, { to: bob.name });
    return stored.length >= 5 && stored.map(({ text }) => text);
  });
  assert.deepEqual(
    texts.toSorted((one, other) => one[0].localeCompare(other[0])),
    ["a1", "a2", "a3", "b1", "b2"],
  );
  await assertAllHave([alice, bob], texts);
});
