// Rooms, invite links and the directory, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { online } from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--quota create=999/s:999");
const profile = browserForFile();

const open = async (t, user, hash, options) =>
  Tab.open(await profile(t, options), `127.0.0.1:${server.port}`, user, hash);
const press = async (tab, ...names) => {
  for (const name of names) await tab.button(name).click();
};
const shows = (tab, text) => tab.page.getByText(text).first().waitFor();

test("a public room is made, found, read and joined, and then only admins write in it", async (t) => {
  const [alice, bob, title] = users("alice", "bob", "Chess");
  const [owner, tab] = [await open(t, alice, "#directory"), await open(t, bob, "#directory")];
  await press(owner, "New room");
  await owner.page.getByLabel("Title").fill(title);
  await owner.page.getByRole("dialog").getByLabel("Category").fill("Games");
  await press(owner, "Create group");
  await owner.write("e4");
  await untilEqual(owner.marks, ["Sent"]);

  await tab.page.getByLabel("Category").fill("games");
  await tab.page.getByRole("link", { name: title }).click();
  await untilEqual(tab.texts, ["e4"]);
  await untilEqual(() => tab.textsOf("span.occupancy"), ["1 online"]);
  await press(tab, "Join");
  await tab.write("e5");
  await press(owner, "2 online");
  await untilEqual(() => owner.textsOf(".member bdi"), [alice, bob]);
  await press(owner, "Close", "Details", "Room settings", "Only admins");
  await shows(tab, "Only admins post here");
  assert.equal(await tab.page.getByLabel("Reply").count(), 0);
});

test("a user asks to join, withdraws, is declined and is accepted", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: alice, members: [], join: "request" });
  const hash = `#in=${group.conversation}`;
  const [owner, tab] = [await open(t, alice, hash), await open(t, bob, hash)];
  await shows(tab, "Only its members can read it");
  await press(tab, "Ask to join");
  await press(owner, "Review");
  await press(tab, "Withdraw request");
  await shows(owner, "Nobody is waiting");
  await press(tab, "Ask to join");
  await press(owner, `Decline ${bob}`);
  await untilEqual(tab.toast, "Your request to join was declined.");
  await press(tab, "Ask to join");
  await press(owner, `Accept ${bob}`);
  await tab.write("Thanks");
  await untilEqual(owner.texts, ["Thanks"]);
});

test("a waiting request shows after a reload to both sides, and does not bar a room that opens", async (t) => {
  const [alice, bob, carol, title] = users("alice", "google-oauth2|1082345678901", "carol", "Club");
  const rules = { members: [], title, join: "request", listed: true };
  const group = await server.api("group.create", { actor: alice, ...rules });
  await server.api("profile.set", { actor: bob, name: "Maria Santos" });
  await server.api("conversation.join", { actor: bob, ...group });
  const phone = { viewport: { width: 360, height: 640 } };
  const [owner, tab] = [await open(t, alice, "", phone), await open(t, bob, "#directory")];
  await tab.page.getByLabel("Find a room").fill(title);
  await untilEqual(() => tab.textsOf(".page li > button"), ["Withdraw request"]);
  const tags = () => owner.textsOf(".row .tag");
  await untilEqual(tags, ["1 join request"]);
  await server.api("conversation.join", { actor: carol, ...group });
  await untilEqual(tags, ["2 join requests"]);

  await owner.row(title).click();
  await press(owner, "Review", `Decline ${carol}`);
  const name = owner.page.getByRole("dialog").getByText("Maria Santos");
  assert.ok(
    await name.evaluate((one) => one.clientWidth > 0 && one.scrollWidth <= one.clientWidth),
  );

  await server.api("conversation.update", { actor: alice, ...group, join: "open" });
  await tab.page.getByRole("link", { name: title }).click();
  await shows(tab, "Anybody can join this group");
  await press(tab, "Join");
  await shows(owner, "Nobody is waiting");
  await untilEqual(tags, []);
});

test("an invite link leads through signing in to its group, and works only as often as it may", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const group = await server.api("group.create", { actor: alice, members: [], title: "Trip" });
  const permissions = ["clipboard-read", "clipboard-write"];
  const owner = await open(t, alice, `#in=${group.conversation}`, { permissions });
  await press(owner, "Details", "Invite links", "1 hour", "1", "Create link", "Copy link");
  await untilEqual(owner.toast, "The link is copied.");
  const link = await owner.page.evaluate(() => navigator.clipboard.readText());
  const [{ code, expires_at }] = (await server.api("invite.list", group)).invites;
  assert.equal(link, new URL(`/#/invite/${code}`, owner.page.url()).href);
  assert.ok(Math.abs(expires_at - Date.now() - 3_600_000) < 600_000);

  const tab = new Tab(await (await profile(t)).newPage());
  await tab.page.goto(new URL(`/i/${code}`, link).href);
  await tab.page.getByLabel("Your name").fill(bob);
  await press(tab, "Start chatting");
  await shows(tab, "invited to this group of 1 member");
  await press(tab, "Join");
  await untilEqual(tab.subtitle, "2 members");
  await untilEqual(() => owner.button("Copy link").count(), 0);
  await tab.page.goto(link);
  await shows(tab, "You are in this group already");
  await shows(await open(t, carol, `#/invite/${code}`), "This link does not work");
});

test("the directory is searched, ordered and paged", async (t) => {
  const [alice, bob, category] = users("alice", "bob", "Paged");
  const rules = { actor: alice, members: [], join: "open", listed: true, category };
  const busy = await server.api("group.create", { ...rules, title: "Café" });
  await server.api("message.send", { actor: alice, ...busy, body: "hi" });
  for (const title of numbered(52, "Room ")) await server.api("group.create", { ...rules, title });
  const tab = await open(t, bob, "#directory");
  const titles = () => tab.textsOf(".rooms a");
  const ends = async () => [(await titles())[0], (await titles()).length];
  await tab.page.getByLabel("Category").fill(category);
  await until(
    async () => !(await tab.textsOf(".rooms button.tag")).some((one) => one !== category),
  );
  await untilEqual(ends, ["Café", 50]);
  await press(tab, "New");
  await untilEqual(ends, ["Room 51", 50]);
  await press(tab, "Show more");
  await untilEqual(ends, ["Room 51", 53]);
  await tab.page.getByLabel("Find a room").fill("cafe");
  await untilEqual(titles, ["Café"]);
  await press(tab, "Join");
  await tab.row("Café").click();
  await shows(tab, "You joined");
  await tab.page.goBack();
  await untilEqual(titles, ["Café"]);
  assert.equal(await tab.page.getByLabel("Find a room").inputValue(), "cafe");

  for (const label of ["Find a room", "Category"]) await tab.page.getByLabel(label).fill("");
  const suggested = () => tab.textsOf(".suggested a");
  await until(async () => (await suggested()).length === 5);
  const [dismissed] = await suggested();
  await press(tab, `Do not suggest ${dismissed}`);
  await untilEqual(async () => (await suggested()).filter((one) => one !== dismissed).length, 5);
});

test("a long list of those who are online is refreshed on request", async (t) => {
  const [alice, ...others] = users("alice", ...numbered(101, "user"));
  const group = await server.api("group.create", { actor: alice, members: [], join: "open" });
  await server.api("member.add", { ...group, users: others });
  const [leaver] = await Promise.all(others.map((user) => online(t, server, user)));
  const tab = await open(t, alice, `#in=${group.conversation}`);
  const isListed = async () => (await tab.textsOf(".member bdi")).includes(others[0]);
  await press(tab, "102 online");
  await until(isListed);
  await server.api("member.remove", { ...group, users: [leaver.user] });
  await press(tab, "Refresh");
  await untilEqual(isListed, false);
});

test("a control is hidden if the server denies another request that reaches the same end", async (t) => {
  const denied = "member.add,channel.list,channel.create,presence.watch,profile.set";
  const strict = await new Server(`--deny ${denied}`, false).start();
  t.after(() => strict.remove());
  const create = (actor) => strict.api("group.create", { actor, members: [], join: "open" });
  const [own, other] = [await create("alice"), await create("bob")];
  const address = `127.0.0.1:${strict.port}`;
  const tab = await Tab.open(await profile(t), address, "alice", `#in=${other.conversation}`);
  const counts = (...names) => Promise.all(names.map((name) => tab.button(name).count()));
  await shows(tab, "You are not in this group");
  assert.deepEqual(await counts("Join", "Your profile"), [0, 0]);
  assert.deepEqual(await tab.textsOf(".tabs a"), ["Feed", "People"]);
  await tab.page.evaluate((id) => location.assign(`#in=${id}`), own.conversation);
  await press(tab, "Details");
  assert.deepEqual(await counts("Invite links", "1 online", "Room settings"), [0, 0, 1]);
  await press(tab, "Room settings");
  assert.deepEqual(await counts("Anybody", "Listed", "Only admins"), [0, 0, 1]);
});
