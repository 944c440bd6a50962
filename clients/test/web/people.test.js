// Profiles, the people picker and tenants, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { Server, serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();
const profile = browserForFile();

const PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><rect/></svg>';

test("a name and a picture show wherever their user does, and a name stays text", async (t) => {
  const [alice, bob] = users("auth0|a", "auth0|b");
  const group = await server.api("group.create", { actor: bob, members: [alice], title: "Trip" });
  await server.api("message.send", { actor: bob, to: alice, body: "direct" });
  await server.api("message.send", { actor: bob, ...group, body: "first" });
  await server.api("message.send", { actor: bob, ...group, body: "reply", reply_to_seq: 1 });
  const context = await profile(t);
  const address = `127.0.0.1:${server.port}`;
  const referrers = [];
  // No request leaves the browser.
  await context.route(/^https:/, (route) => {
    referrers.push(route.request().headers().referer);
    if (route.request().url().endsWith("broken")) return route.abort();
    return route.fulfill({ contentType: "image/svg+xml", body: PICTURE });
  });
  const open = (user) => Tab.open(context, address, user, `#in=${group.conversation}`);
  const [tab, bobs] = [await open(alice), await open(bob)];

  const name = "<b>Bob</b> \u202e";
  await bobs.button("Your profile").click();
  await bobs.page.getByLabel("Name").fill(name);
  await bobs.page.getByLabel("Status").fill("Hiking");
  const picture = bobs.page.getByLabel("Address of a picture");
  await picture.fill(`http://${address}/bob`);
  assert.match(await picture.evaluate((input) => input.validationMessage), /begin with https/);
  await picture.fill(`https://${address}/bob`);
  await bobs.button("Save").click();
  const places = ".author bdi, .quote bdi, .change bdi, .row .title bdi, .preview bdi";
  const texts = async () => [...new Set(await tab.textsOf(places))].sort();
  await untilEqual(texts, [name, "Trip", "direct", "reply"]);
  assert.ok(!(await tab.page.locator("body").innerText()).includes(bob));
  await tab.page.locator(".message img[data-loaded]").waitFor();
  assert.deepEqual([...new Set(referrers)], [undefined]);

  await tab.page.locator(".author").click();
  await tab.page.getByText(`Id: ${bob}`).waitFor();
  await tab.page.getByText("Hiking").waitFor();
  await server.api("profile.set", { actor: bob, avatar: `https://${address}/broken` });
  await untilEqual(() => tab.page.locator("img[data-loaded]").count(), 0);
  await server.api("profile.set", { actor: bob, avatar: `http://${address}/plain` });
  await untilEqual(() => tab.page.locator(".avatar img").count(), 0);
  await server.api("profile.set", { actor: bob, name: "You" });
  await untilEqual(() => tab.textsOf(".author bdi"), [`You (${bob})`]);
});

test("two people of one name are told apart by id, and a name is never taken for an id", async (t) => {
  const [alice, one, other, stranger] = users("alice", "one", "other", "stranger");
  await server.api("group.create", { actor: alice, members: [one, other] });
  for (const actor of [one, other]) await server.api("profile.set", { actor, name: "Zoë Park" });
  const group = await server.api("group.create", { actor: alice, members: [] });
  const hash = `#in=${group.conversation}`;
  const tab = await Tab.open(await profile(t), `127.0.0.1:${server.port}`, alice, hash);
  const { page } = tab;
  const type = async (label, text) => {
    await page.getByLabel(label).fill(text);
    await untilEqual(async () => (await tab.textsOf("dialog .choices .id")).sort(), [one, other]);
    await page.keyboard.press("Enter");
    await page.getByText("Whom do you mean?").waitFor();
  };
  await tab.button("Details").click();
  await type("Add people", "zoe");
  await tab.button(`Zoë Park ${other}`).click();
  await page.getByLabel("Add people").fill(stranger);
  await tab.button("Add to group").click();
  const members = async () =>
    (await server.api("member.list", group)).members.map(({ user }) => user);
  await untilEqual(members, [alice, other, stranger]);
  await tab.button("Close").click();

  await tab.button("New chat").click();
  await page.getByLabel("Their name").fill("Olivia Owner");
  await page.keyboard.press("Enter");
  await page.getByText("Nobody you know has that name").waitFor();
  assert.deepEqual(await tab.textsOf("dialog .choices button"), ["Use the id Olivia Owner"]);
  await type("Their name", "park");
  await tab.button(`Zoë Park ${one}`).click();
  await untilEqual(() => tab.textsOf("main h1"), ["Zoë Park"]);
  await tab.button("Details").click();
  await page.getByText(`Id: ${one}`).waitFor();
});

test("with tenants, a user signs in by their full id, and need not type their tenant again", async (t) => {
  const tenants = await new Server("--tenant-claim org", false).start();
  t.after(() => tenants.remove());
  const tab = new Tab(await (await profile(t)).newPage());
  const submit = async (label, text) => {
    await tab.page.getByLabel(label).fill(text);
    await tab.page.keyboard.press("Enter");
  };
  await tab.page.goto(`http://127.0.0.1:${tenants.port}/`);
  await submit("Your name", "alice");
  await tab.page.getByText("This server has tenants").waitFor();
  await submit("Your name", "acme/alice");
  await tab.page.getByRole("link", { name: "Write to acme/bob" }).waitFor();
  await tab.button("New chat").click();
  await submit("Their name", "carol");
  await tab.button("Use the id acme/carol").click();
  await tab.write("Hello");
  await until(async () => (await tenants.history("acme/carol", { to: "acme/alice" })).length === 1);
});
