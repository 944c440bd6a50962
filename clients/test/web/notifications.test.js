// Push notifications, from the real server to the real service worker. Only `PushManager` and the
// push service are stand-ins.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { describe, test } from "node:test";
import { build } from "esbuild";
import { ROOT } from "../../tools/paths.js";
import { browserForFile, launchFull, Tab } from "../support/browser.js";
import { NotifiedBrowser } from "../support/notifications.js";
import { pushServiceForFile } from "../support/push.js";
import { Server, serverForFile, token, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const service = await pushServiceForFile();
const server = serverForFile(`--rate 1000/s --burst 1000 --push-after 100ms ${service.flag}`);
const profile = browserForFile(launchFull);

const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });
const devicesOf = async (actor) =>
  (await server.api("push.list", { actor })).devices.map(({ device }) => device);
const switchIn = (tab, checked) =>
  tab.page.getByRole("switch", { name: "Notify me on this device", checked });
const notesIn = (tab) => tab.textsOf(".notification-settings p");

async function newBrowser(t, address = `127.0.0.1:${server.port}`) {
  const options = { serviceWorkers: "allow", locale: "en-GB", timezoneId: "UTC" };
  const context = await profile(t, options, true);
  const browser = await NotifiedBrowser.open(context, service, address);
  browser.tab = (user, hash) => Tab.open(context, address, user, hash);
  browser.settings = async (user) => {
    const tab = await browser.tab(user);
    await tab.button("Settings").click();
    return tab;
  };
  return browser;
}

async function flip(tab, to) {
  await tab.page.locator(`[aria-busy=false][aria-checked=${!to}]`).click();
  await tab.page.locator(`[aria-busy=false][aria-checked=${to}]`).waitFor();
}

/** A browser that notifies `user`, and its tab, which shows Settings. */
async function subscribed(t, user, address) {
  const browser = await newBrowser(t, address);
  const tab = await browser.settings(user);
  await flip(tab, true);
  return [browser, tab];
}

// The server spaces out the pushes of one conversation, so these tests spend much time waiting.
describe("notifications", { concurrency: 3 }, () => {
  test("with no page open, the worker shows, replaces and removes notifications", async (t) => {
    const [alice, bob] = users("alice", "bob");
    await server.api("profile.set", { actor: bob, name: "<b>Bob</b>" });
    const group = await server.api("group.create", { actor: bob, members: [alice], title: "Trip" });
    const [browser, tab] = await subscribed(t, alice);
    await tab.page.close();
    const worker = await browser.worker();
    await worker.evaluate(() => {
      globalThis.badges = [];
      navigator.setAppBadge = async (count) => globalThis.badges.push(count);
    });
    const badges = () => worker.evaluate(() => globalThis.badges);

    await say(bob, { to: alice }, "one");
    await browser.deliver();
    await untilEqual(() => browser.notifications(), [{ text: "<b>Bob</b> | one", silent: false }]);
    await say(bob, { to: alice }, "two");
    assert.ok((await browser.deliver()).silent);
    await untilEqual(() => browser.notifications(), [{ text: "<b>Bob</b> | two", silent: true }]);
    await say(bob, group, "three");
    const third = await browser.deliver();
    await untilEqual(badges, [1, 2, 3]);
    assert.deepEqual(await browser.texts(), ["<b>Bob</b> | two", "Trip | <b>Bob</b>: three"]);
    // A push may come twice, and then makes no second sound.
    await browser.inject(third);
    await until(async () => (await browser.notifications()).every(({ silent }) => silent));

    await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 2 });
    assert.equal((await browser.deliver()).type, "read");
    await server.api("message.delete", { actor: bob, ...group, seq: third.seq });
    await browser.deliver();
    await until(async () => (await badges()).length === 6);
    assert.deepEqual(await browser.notifications(), [
      { text: "Tidings | Message deleted", silent: true },
    ]);
    await browser.inject({ type: "test", badge: 0 });
    await until(async () => (await browser.texts()).length === 2);
    await browser.tab(alice);
    await untilEqual(browser.texts, ["Tidings | Notifications work on this device."]);

    // With a page in view, a deletion shows nothing, and so the worker gets as far as the badge.
    await worker.evaluate(() => {
      globalThis.registration.showNotification = undefined;
    });
    await browser.inject({ ...third, type: "deleted", badge: 99 });
    await until(async () => (await badges()).includes(99));
  });

  test("an open page closes what is read or deleted elsewhere, with no push", async (t) => {
    const [alice, bob, carol] = users("alice", "bob", "carol");
    const group = await server.api("group.create", { actor: alice, members: [bob], title: "Trip" });
    await say(alice, group, "root");
    const [browser, tab] = await subscribed(t, alice);
    await tab.page.evaluate(() => {
      navigator.setAppBadge = async (count) => Object.assign(globalThis, { badge: count });
    });
    await say(bob, { to: alice }, "to read");
    await say(carol, { to: alice }, "to delete");
    await say(bob, group, "reply", { thread_seq: 1 });
    const pushes = [await browser.deliver(), await browser.deliver(), await browser.deliver()];
    await until(async () => (await browser.texts()).length === 3);

    await server.api("receipt.mark", { actor: alice, ...group, read_seq: 2 });
    await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 1 });
    await untilEqual(browser.texts, [`Trip | ${bob}: reply`, `${carol} | to delete`]);
    await untilEqual(() => tab.page.evaluate(() => globalThis.badge), 1);
    await server.api("message.delete", { actor: carol, to: alice, seq: 1 });
    await untilEqual(browser.texts, [`Trip | ${bob}: reply`]);
    await server.api("receipt.mark", { actor: alice, ...group, thread_seq: 1, read_seq: 2 });
    await untilEqual(browser.texts, []);

    // These come too late. The worker handles pushes in order, so the last shows that it is done.
    for (const push of [...pushes, { type: "test", badge: 0 }]) await browser.inject(push);
    await untilEqual(browser.texts, ["Tidings | Notifications work on this device."]);
  });

  test("a click opens the thread as the notified user, also with previews off", async (t) => {
    const [alice, bob] = users("alice", "bob");
    const group = await server.api("group.create", { actor: alice, members: [bob], title: "Trip" });
    await say(alice, group, "root");
    const [browser, tab] = await subscribed(t, alice);
    const other = await browser.tab(bob);
    await say(bob, group, "reply", { thread_seq: 1 });
    await browser.deliver();
    await untilEqual(browser.texts, [`Trip | ${bob}: reply`]);
    assert.equal(await browser.click(), "focus");
    await tab.thread.getByText("reply", { exact: true }).waitFor();
    assert.equal(new URL(other.page.url()).hash, "");

    await tab.button("Settings").click();
    await tab.button("Hide").click();
    await tab.page.getByRole("button", { name: "Hide", pressed: true }).waitFor();
    await tab.page.close();
    await say(bob, { to: alice }, "secret");
    await until(async () => (await browser.deliver()).type === "message");
    await untilEqual(browser.texts, ["Tidings | New message"]);
    const opened = new Tab(await browser.context.newPage());
    await opened.page.goto(await browser.click());
    await untilEqual(opened.texts, ["secret"]);
    assert.match(await opened.page.title(), new RegExp(alice));
  });

  test("a subscription that has changed is registered again, at once or at the next start", async (t) => {
    const [alice] = users("alice");
    const [browser, tab] = await subscribed(t, alice);
    const [device] = await devicesOf(alice);
    const untilRenewed = async (change) => {
      const registeredAt = async () =>
        (await server.api("push.list", { actor: alice })).devices[0].registered_at;
      const [before, old] = [await registeredAt(), browser.push.subscription];
      await change(old);
      await until(async () => (await registeredAt()) > before);
      assert.deepEqual([await devicesOf(alice), old.isActive], [[device], false]);
      const [sender] = users("bob");
      await say(sender, { to: alice }, "hi");
      assert.equal((await browser.deliver()).sender, sender);
    };

    await untilRenewed(async (old) => {
      old.isActive = false;
      const asked = await (await browser.worker()).evaluate(async () => {
        let asked, work;
        PushManager.prototype.subscribe = async (options) => {
          asked = options;
        };
        const event = Object.assign(new Event("pushsubscriptionchange"), {
          oldSubscription: { options: "the old options" },
          waitUntil: (promise) => {
            work = promise;
          },
        });
        dispatchEvent(event);
        return work.then(() => asked);
      });
      assert.equal(asked, "the old options");
    });
    await untilRenewed((old) => {
      old.serverKey = "another-servers-key";
      return tab.page.reload();
    });

    await until(async () => (await browser.texts()).length === 2);
    await tab.button("Settings").click();
    await flip(tab, false);
    assert.deepEqual([await devicesOf(alice), browser.push.subscription.isActive], [[], false]);
    await untilEqual(browser.texts, []);
  });

  test("a second user takes the browser over, and only their signing out ends that", async (t) => {
    const [alice, bob, carol] = users("alice", "bob", "carol");
    const [browser, first] = await subscribed(t, alice);
    await say(carol, { to: alice }, "for alice");
    await browser.deliver();
    await untilEqual(browser.texts, [`${carol} | for alice`]);
    const second = await browser.settings(bob);
    assert.match((await notesIn(second))[0], new RegExp(`^This browser notifies ${alice}`));
    await flip(second, true);
    await switchIn(first, false).waitFor();
    await untilEqual(browser.texts, []);

    await first.button("Close").click();
    await first.button("Sign out").click();
    await first.page.getByLabel("Your name").waitFor();
    await say(carol, { to: bob }, "for bob");
    await browser.deliver();
    await untilEqual(browser.texts, [`${carol} | for bob`]);

    await second.button("Close").click();
    await second.onlineSwitch.click();
    await second.page.reload();
    await second.button("Sign out").click();
    await second.page.getByLabel("Your name").waitFor();
    assert.deepEqual([await devicesOf(alice), await devicesOf(bob)], [[], []]);
    assert.deepEqual([browser.push.subscription.isActive, await browser.texts()], [false, []]);
    assert.doesNotMatch(await second.stored(), /alice|bob/);
  });

  test("a revocation takes the notifications off the screen", async (t) => {
    const [alice, bob] = users("alice", "bob");
    const [browser, tab] = await subscribed(t, alice);
    await say(bob, { to: alice }, "private");
    await browser.deliver();
    await untilEqual(browser.texts, [`${bob} | private`]);
    await server.api("user.revoke", { user: alice });
    await untilEqual(browser.texts, []);
    await tab.page.getByRole("dialog").waitFor({ state: "detached" });
  });

  test("signing out with the server out of reach still ends the subscription", async (t) => {
    const [alice] = users("alice");
    const proxy = await server.proxy(t);
    const [browser, tab] = await subscribed(t, alice, proxy.address);
    proxy.cut("refuse");
    await tab.button("Close").click();
    await tab.button("Sign out").click();
    await tab.page.getByLabel("Your name").waitFor();
    assert.equal(browser.push.subscription.isActive, false);
  });

  test("the switch says why it cannot be switched on", async (t) => {
    // The first does not list the push service.
    const [refusing, denying] = ["", "--deny push.register"].map(
      (flags) => new Server(flags, false),
    );
    t.after(() => Promise.all([refusing.remove(), denying.remove()]));
    await Promise.all([refusing.start(), denying.start()]);
    const browser = await newBrowser(t, `127.0.0.1:${refusing.port}`);
    const assertSays = async (tab, words, isDisabled) => {
      await until(async () => words.test((await notesIn(tab)).join()));
      assert.equal(await switchIn(tab, false).isDisabled(), isDisabled);
    };

    const tab = await browser.settings("alice");
    await switchIn(tab, false).click();
    await assertSays(tab, /^The server does not send notifications to this browser/, false);
    assert.equal(browser.push.subscription.isActive, false);
    browser.push.failure = "no push service";
    await switchIn(tab, false).click();
    await assertSays(tab, /^This browser could not set up/, false);

    await browser.context.clearPermissions();
    await browser.context.grantPermissions([]);
    await switchIn(tab, false).click();
    await assertSays(tab, /^This browser blocks notifications/, true);

    await tab.page.addInitScript(() => delete globalThis.Notification);
    await tab.page.reload();
    await tab.button("Settings").click();
    await assertSays(tab, /^This browser cannot show/, true);

    const denied = await Tab.open(browser.context, `127.0.0.1:${denying.port}`, "alice");
    await denied.button("Settings").click();
    await assertSays(denied, /^This app does not send/, true);
  });

  test("a pause shows its end, and a channel notifies of posts once asked to", async (t) => {
    const [alice, bob] = users("alice", "bob");
    const channel = await server.api("channel.create", { actor: bob, title: "News" });
    await server.api("channel.follow", { actor: alice, ...channel });
    const [browser, tab] = await subscribed(t, alice);
    const quietUntil = async () =>
      (await server.api("settings.get", { actor: alice })).settings.quiet_until;
    const paused = () => tab.textsOf(".paused span");

    await tab.button("8 hours").click();
    await tab.button("Resume").waitFor();
    assert.equal(Math.round(((await quietUntil()) - Date.now()) / 600_000), 48);
    await tab.button("Resume").click();
    await tab.button("Until tomorrow").click();
    await until(async () => /^Paused until tomorrow at 0?8:00$/.test((await paused()).join()));
    await server.api("settings.set", { actor: alice, quiet_until: Date.now() + 500 });
    await tab.button("1 hour").waitFor();

    await tab.button("Close").click();
    await tab.row("News").click();
    await tab.button("Details").click();
    await tab.page.getByRole("button", { name: "Mentions", pressed: true }).waitFor();
    await tab.button("All messages").click();
    await tab.page.getByRole("button", { name: "All messages", pressed: true }).waitFor();
    await tab.page.close();
    await say(bob, channel, "Extra");
    await browser.deliver();
    await untilEqual(browser.texts, [`News | ${bob}: Extra`]);
  });

  test("the page and the worker in the client's docs show a notification", async (t) => {
    const [user, bob] = users("alice", "bob");
    const docs = readFileSync(`${ROOT}/docs/js-client.md`, "utf8").split(
      "## Push notifications",
    )[1];
    const [code, worker] = [...docs.matchAll(/```js\n(.*?)```/gs)].map(([, block]) => block);
    const contents = `import { Client } from "tidings-client";
    const { url, user, token } = ${JSON.stringify({ url: server.url, user, token: token(user) })};
    const [client, button] = [new Client({ url, user, token }), document.createElement("button")];
    ${code}
    document.body.append(button);`;
    const stdin = { contents, resolveDir: `${ROOT}/clients` };
    const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false });
    const scripts = { "/app.js": outputFiles[0].text, "/service-worker.js": worker };
    const site = createServer(({ url }, response) => {
      response.setHeader("content-type", scripts[url] ? "text/javascript" : "text/html");
      response.end(scripts[url] ?? '<body><script type="module" src="app.js"></script>');
    });
    await once(site.listen(0, "127.0.0.1"), "listening");
    const browser = await newBrowser(t, `127.0.0.1:${site.address().port}`);
    t.after(() => site.close());
    const page = await browser.context.newPage();
    await page.goto(browser.origin);
    await page.getByRole("button").click();
    await until(async () => (await devicesOf(user)).length === 1);
    await browser.lockWhileShowing();

    await say(bob, { to: user }, "Hello");
    await browser.deliver();
    await untilEqual(browser.texts, [`${bob} | Hello`]);
    await server.api("message.delete", { actor: bob, to: user, seq: 1 });
    await browser.deliver();
    await untilEqual(browser.texts, ["Chat | Message deleted"]);
  });
});
