// Opening with no connection, and signing out, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();
const profile = browserForFile();

const say = (actor, to, text) => server.api("message.send", { actor, to, body: { text } });
const untilStored = (tab, text) => until(async () => (await tab.stored()).includes(text));

test("with the server out of reach, a reload and a new tab show the history", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  for (const text of ["never opened", "nor this"]) await say(carol, alice, text);
  for (const text of ["kept", "regretted"]) await say(bob, alice, text);
  const [context, proxy] = [await profile(t, { serviceWorkers: "allow" }), await server.proxy(t)];
  const tab = await Tab.open(context, proxy.address, alice, `#to=${bob}`);
  await untilStored(tab, "never opened");
  await tab.page.evaluate(() => navigator.serviceWorker.ready);

  for (const outage of ["refuse", "discard"]) {
    proxy.cut(outage);
    await tab.page.reload();
    await untilEqual(tab.texts, ["kept", "regretted"]);
  }
  proxy.cut("refuse");
  await tab.write("written offline");
  const second = new Tab(await context.newPage());
  await second.page.goto(`http://${proxy.address}/`);
  await second.button(alice).click();
  await second.row(carol).click();
  await untilEqual(second.texts, ["never opened", "nor this"]);
  await second.page.close();

  await server.api("message.delete", { actor: bob, to: alice, seq: 2 });
  const hellos = [];
  tab.page.on("websocket", (socket) =>
    socket.once("framesent", ({ payload }) => hellos.push(payload)),
  );
  proxy.cut();
  await untilEqual(tab.texts, ["kept", "Message deleted", "written offline"]);
  assert.ok(JSON.parse(hellos.at(-1)).cursor);
  await until(async () => !(await tab.stored()).includes("regretted"));
  const files = await tab.page.evaluate(async () =>
    (await (await caches.open("tidings-files")).keys()).map(({ url }) => url),
  );
  assert.doesNotMatch(files.join(), /alice|bob|demo/);
});

test("signing out asks about unsent text, and leaves nothing of the user in any tab", async (t) => {
  const [alice, bob, carol, dave] = users("alice", "bob", "carol", "dave");
  await say(bob, alice, "secret");
  const [context, address] = [await profile(t), `127.0.0.1:${server.port}`];
  const tab = await Tab.open(context, address, alice, `#to=${bob}`);
  await untilStored(tab, "secret");
  await tab.composer.fill("a draft");
  const twin = await Tab.open(context, address, alice, `#to=${dave}`);
  await twin.composer.fill("another draft");
  for (const one of [twin, tab]) await one.onlineSwitch.click();
  await tab.page.evaluate((hash) => location.assign(hash), `#to=${carol}`);
  await tab.page.getByRole("heading", { name: carol }).waitFor();
  await tab.write("unsent");
  await tab.page.getByRole("link", { name: "Feed" }).click();

  await twin.button("Sign out").click();
  await twin.page.getByText("This deletes 1 unsent message and 2 drafts").waitFor();
  await twin.button("Cancel").click();
  await untilStored(tab, "unsent");
  await tab.button("Sign out").click();
  await tab.page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  const traces = new RegExp(`${alice}|${bob}|${carol}|secret|unsent|draft`);
  const assertNoTrace = ({ page, stored }) =>
    until(async () => {
      const all = [page.url(), await page.content(), await stored.call({ page })];
      return assert.doesNotMatch(all.join(), traces) ?? true;
    });
  for (const one of [tab, twin]) {
    await one.page.getByLabel("Your name").waitFor();
    await assertNoTrace(one);
  }

  await tab.page.goBack();
  await assertNoTrace(tab);
  await tab.page.getByLabel("Your name").fill(dave);
  await tab.page.keyboard.press("Enter");
  await tab.page.getByText("No chats yet").waitFor();
  await tab.page.goBack();
  await tab.page.getByText("No chats yet").waitFor();
  await assertNoTrace(tab);
  assert.deepEqual(await server.history(carol, { to: alice }), []);
});

test("an offline tab learns that another has sent, or taken back, what it shows as waiting", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, alice, "hi");
  const [context, address] = [await profile(t), `127.0.0.1:${server.port}`];
  const tab = await Tab.open(context, address, alice, `#to=${bob}`);
  await untilEqual(tab.texts, ["hi"]);
  await tab.onlineSwitch.click();
  await tab.write("one", "never");
  const twin = new Tab(await context.newPage());
  await twin.page.addInitScript(() => sessionStorage.setItem("tidings-demo:offline", "yes"));
  await twin.page.addInitScript((user) => sessionStorage.setItem("tidings-demo:user", user), alice);
  await twin.page.goto(`http://${address}/#to=${bob}`);
  await twin.message("never").getByRole("button", { name: "Do not send" }).click();
  await untilEqual(tab.texts, ["hi", "one"]);
  await twin.button("Go online").click();
  await untilEqual(
    async () => [await tab.marks(), await tab.banner()],
    [["Sent"], "You are offline. What you write will be sent later."],
  );
  await tab.onlineSwitch.click();
  await untilEqual(() => tab.page.locator(".pending").count(), 0);
  assert.deepEqual(await tab.texts(), ["hi", "one"]);
});
