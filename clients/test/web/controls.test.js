// Every request that a user may make has a control, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { serverSchema } from "../../tools/protocol-types.js";
import { browserForFile, Tab } from "../support/browser.js";
import { pushServiceForFile, stubPushManager } from "../support/push.js";
import { PHONE } from "../support/screens.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const service = await pushServiceForFile();
const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

const open = async (t, user, hash, options) =>
  Tab.open(await profile(t, options), `127.0.0.1:${server.port}`, user, hash);
const rolesIn = async (chat) =>
  Object.fromEntries(
    (await server.api("member.list", chat)).members.map((one) => [one.user, one.role]),
  );

/** Presses the buttons in turn. An array names the group that a button is in. */
async function press(tab, ...names) {
  for (const name of names) {
    const [label, group] = [name].flat().reverse();
    const within = group ? tab.page.getByRole("group", { name: group }) : tab.page;
    const top =
      (await tab.page.getByRole("dialog").count()) && !group
        ? tab.page.getByRole("dialog")
        : within;
    await top.getByRole("button", { name: label, exact: true }).click();
  }
}

test("one visit makes every request of the protocol", async (t) => {
  // The directory must hold only this test's rooms, and a cluster's tests share their data.
  const server = await new Server(`--rate 1000/s --burst 1000 ${service.flag}`, false).start();
  t.after(() => server.remove());
  const [alice, bob, carol, news, club] = users("alice", "bob", "carol", "News", "Club");
  for (const body of numbered(60))
    await server.api("message.send", { actor: bob, to: alice, body });
  await server.api("message.send", { actor: bob, to: alice, body: "hi", reply_to_seq: 1 });
  await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 60 });
  await server.api("channel.create", { actor: bob, title: news });
  const rules = { actor: bob, members: [carol], title: club, join: "request", listed: true };
  const room = await server.api("group.create", rules);
  const { code } = await server.api("invite.create", { actor: bob, ...room });
  const options = { serviceWorkers: "allow", permissions: ["notifications"] };
  const context = await profile(t, options, true);
  await stubPushManager(context, service);
  // The headless shell says that it blocks notifications, whatever was granted.
  await context.addInitScript(() =>
    Object.defineProperty(Notification, "permission", { value: "granted" }),
  );
  const tab = new Tab(await context.newPage());
  const { page } = tab;
  const sent = new Set();
  page.on("websocket", (socket) =>
    socket.on("framesent", ({ payload }) => sent.add(JSON.parse(payload).type)),
  );
  await page.goto(`http://127.0.0.1:${server.port}/?as=${alice}#to=${bob}`);
  const follow = (name) => page.getByRole("link", { name, exact: true }).click();

  await tab.act("hi", "React");
  await press(tab, "👍");
  await page
    .locator("[type=file]")
    .setInputFiles({ name: "a", mimeType: "text/plain", buffer: Buffer.from("a") });
  await tab.write("mine");
  await press(tab, "Download a", "Forward a", bob);
  await tab.act("mine", "Edit");
  await tab.write("edited");
  await tab.act("edited", "Delete");
  await press(tab, "Delete", "Details", "Mute", "Pin", "Add contact", "Remove contact");
  await press(tab, "Block", "Block", "Unblock", "Mark unread");
  await page.getByText("Pick up a conversation").waitFor();
  await tab.row(bob).click();
  await press(tab, "Details", "Clear chat", "Clear");
  await page.getByText("No chats yet").waitFor();
  await press(tab, "Settings", "Away", "No");
  for (const checked of [false, true])
    await page.locator(`[aria-busy=false][aria-checked=${checked}]`).click();
  await press(tab, "Close");

  await page.getByLabel("New chat").click();
  await press(tab, "Group");
  await page.getByLabel("Title").fill("Trip");
  await press(tab, "Create group");
  await page.getByText("created the group").waitFor();
  await press(tab, "Details");
  await page.getByLabel("Title").fill("Hike");
  await page.getByLabel("Add people").fill(carol);
  await press(
    tab,
    "Rename",
    "Add to group",
    carol,
    "Admin",
    "Remove from group",
    "Remove",
    "Close",
  );

  await follow("Feed");
  await follow("Channels");
  await follow(news);
  await press(tab, "Follow this channel", "Details", "Unfollow");
  await page.getByText("Unfollow this channel?").waitFor();
  await press(tab, "Unfollow");
  await page.getByRole("heading", { name: "Hello" }).waitFor();
  await page.getByLabel("New chat").click();
  await press(tab, "Channel");
  await page.getByLabel("Title").fill("Mine");
  await press(tab, "Create channel");
  await page.getByRole("heading", { name: "Mine", level: 1 }).waitFor();
  await press(tab, "Details", "Invite links", "Create link", "Revoke link");
  await press(tab, "Back", "Close", "1 online", "Close", "Your profile");
  await page.getByLabel("Name").fill("Alice");
  await press(tab, "Save");

  await follow("Directory");
  await press(tab, `Do not suggest ${club}`);
  await untilEqual(() => tab.button("Ask to join").count(), 1);
  await press(tab, "Ask to join");
  await tab.button("Withdraw request").waitFor();
  await page.evaluate((code) => location.assign(`#/invite/${code}`), code);
  await press(tab, "Join");
  await untilEqual(tab.subtitle, "3 members");
  await server.api("member.role", { ...room, users: [alice], role: "admin" });
  await server.api("conversation.join", { actor: "dave", ...room });
  await press(tab, "Review", "Accept dave", "Close");

  const { seq } = await server.api("message.send", {
    actor: carol,
    ...room,
    body: {},
    streaming: true,
  });
  await server.api("message.append", { ...room, seq, offset: 0, text: "Buy now" });
  await press(tab, "Stop");
  await tab.act("Buy now", "Pin message");
  await press(tab, "Pinned messages", "Close");
  await tab.act("Buy now", "Report");
  await press(tab, "Send report");
  await tab.button("See reports").click();
  await press(tab, "Time out", "Time out", "Ban", "Ban", "Resolve", "Close");
  await press(tab, "Details", "Timeouts and bans", `Lift for ${carol}`, "Back", "Close");
  await tab.act("Buy now", "Open thread");
  await press(tab, "Follow");
  await follow("Mentions");
  await follow("Search messages");
  await page.getByLabel("Search all messages").fill("buy");

  // The client renews tokens by itself, and the page watches only those who stay in its list.
  // Streaming is for bots, and signals are for calls, which the page does not make.
  const exempt = [
    "token.refresh",
    "presence.unwatch",
    "message.append",
    "message.finish",
    "signal",
  ];
  const missing = () => Object.keys(serverSchema().requests).filter((type) => !sent.has(type));
  await untilEqual(() => missing().sort(), exempt.sort());
  assert.match(await tab.toast(), /^$|is banned/);
});

test("an owner gives roles, and an admin sees only what an admin may do", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const group = await server.api("group.create", { actor: alice, members: [bob, carol] });
  const hash = `#in=${group.conversation}`;
  const [owner, admin] = [await open(t, alice, hash), await open(t, bob, hash)];
  await press(owner, "Details", `${alice} (you) owner`, "Member", "Step down");
  await untilEqual(owner.toast, "No owner would be left; make someone else an owner first.");
  await press(owner, "Back", bob, "Admin");
  await untilEqual(() => rolesIn(group), { [alice]: "owner", [bob]: "admin", [carol]: "member" });
  await admin.page.getByText(`${alice} made you an admin`).waitFor();

  const options = () => admin.textsOf(".sheet-body button");
  await press(admin, "Details", `${alice} owner`);
  assert.deepEqual(await options(), ["Send a message", "Add contact", "Block"]);
  await press(admin, "Back", carol);
  assert.deepEqual(await options(), [
    "Send a message",
    "Add contact",
    "Block",
    "Time out",
    "Ban",
    "Remove from group",
  ]);
});

test("a channel's owner sees its followers and makes one an admin, who can then post", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const channel = await server.api("channel.create", { actor: alice, title: "News" });
  const hash = `#in=${channel.conversation}`;
  const [owner, follower] = [await open(t, alice, hash), await open(t, bob, hash)];
  await press(follower, "Follow this channel", "Details");
  await follower.button("Unfollow").waitFor();
  assert.equal(await follower.page.locator(".members").count(), 0);
  await press(follower, "Close");
  await press(owner, "Details");
  await owner.page.getByText("2 followers").waitFor();
  await press(owner, bob, "Admin");
  await owner.page.getByRole("button", { name: "Admin", pressed: true }).waitFor();
  await follower.write("First");
  await untilEqual(owner.texts, ["First"]);
});

test("contacts, blocks and privacy settings have their effect on another user", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.api("message.send", { actor: alice, to: bob, body: "hi" });
  const [tab, other] = [await open(t, alice, "#people"), await open(t, bob, `#to=${alice}`)];
  const submit = async (label, name) => {
    await tab.page.getByLabel(label).fill(name);
    await tab.page.keyboard.press("Enter");
  };
  const seenAs = (state) => untilEqual(other.subtitle, state);
  await seenAs("online");
  await press(tab, "Settings", "Away");
  await seenAs("away");
  await press(
    tab,
    ["Who sees when I am online", "My contacts"],
    ["what I have read", "No"],
    "Close",
  );
  await seenAs("offline");
  await submit("Add a contact", ` ${bob} `);
  await seenAs("away");
  await untilEqual(() => tab.textsOf(".people .heading > *"), [bob, "online"]);
  assert.equal((await server.api("settings.get", { actor: alice })).settings.read_receipts, false);

  await submit("Block somebody", "Olivia Owner");
  await tab.page.getByText("Nobody you know has that name").waitFor();
  await submit("Block somebody", bob);
  await press(tab, "Block");
  await seenAs("offline");
  await other.write("Hello?");
  await other.page.getByText("Not sent. This user has blocked you.").waitFor();
  await press(tab, `Unblock ${bob}`);
  await seenAs("away");
  await press(tab, `Remove ${bob}`);
  await seenAs("offline");
});

test("two names typed as one are not taken until the user says what they mean", async (t) => {
  const [alice] = users("alice");
  const group = await server.api("group.create", { actor: alice, members: [] });
  const tab = await open(t, alice, `#in=${group.conversation}`);
  const names = async () => Object.keys(await rolesIn(group)).slice(1);
  await press(tab, "Details");
  await tab.page.getByLabel("Add people").fill("bob carol");
  await press(tab, "Add to group");
  await tab.page.getByText("Pick one person at a time").waitFor();
  assert.deepEqual(await names(), []);
  await press(tab, "Use the id bob", "Add to group");
  await untilEqual(names, ["bob", "carol"]);
  await tab.page.getByLabel("Add people").fill("mary ann");
  await tab.page.keyboard.press("Enter");
  await press(tab, "Use the id mary ann", "Add to group");
  await untilEqual(names, ["bob", "carol", "mary ann"]);

  await server.api("message.send", { actor: "Dora", to: alice, body: "hi" });
  await tab.row("Dora").waitFor();
  await tab.page.getByLabel("Add people").fill("do");
  await tab.page.keyboard.press("Enter");
  await untilEqual(() => tab.textsOf(".picker-of-people .person bdi"), ["Dora", "do"]);
  await tab.page.mouse.click(5, 300);
  await press(tab, "Dora", "Add to group");
  await until(async () => "Dora" in (await rolesIn(group)));
});

test("on a phone, upright or on its side, every button of a tall dialog can be reached", async (t) => {
  const [alice, ...members] = users("alice", ...numbered(30));
  const group = await server.api("group.create", {
    actor: alice,
    members,
    title: "Long ".repeat(51),
  });
  const tab = await open(t, alice, `#in=${group.conversation}`, PHONE);
  await press(tab, "Details");
  await tab.button("Leave").waitFor();
  for (const [width, height] of [
    [390, 844],
    [844, 390],
    [320, 480],
  ]) {
    await tab.page.setViewportSize({ width, height });
    const hidden = await tab.page.locator("dialog button").evaluateAll((buttons) =>
      buttons.flatMap((button) => {
        button.scrollIntoView({ block: "nearest" });
        const { left, top, right, bottom } = button.getBoundingClientRect();
        const isOnTop = button.contains(
          document.elementFromPoint((left + right) / 2, (top + bottom) / 2),
        );
        return isOnTop && right <= innerWidth && bottom <= innerHeight ? [] : button.textContent;
      }),
    );
    assert.deepEqual(hidden, [], `${width}x${height}`);
  }
});

test("what the server denies to clients has no control", async (t) => {
  const denied =
    "direct.start,group.create,member.add,channel.create,channel.browse,contact.add,message.edit,member.remove,message.pin";
  const strict = await new Server(`--deny ${denied}`, false).start();
  t.after(() => strict.remove());
  const group = await strict.api("group.create", { actor: "alice", members: ["bob"] });
  await strict.api("message.send", { actor: "alice", ...group, body: "mine" });
  const address = `127.0.0.1:${strict.port}`;
  const tab = await Tab.open(await profile(t), address, "alice", `#in=${group.conversation}`);
  await until(async () => (await tab.texts()).length === 1);
  const count = (name) => tab.page.getByLabel(name, { exact: true }).count();
  assert.deepEqual([await count("Reply"), await count("Edit"), await count("New chat")], [1, 0, 0]);
  assert.deepEqual(await tab.textsOf(".tabs a"), ["Feed", "People"]);
  assert.deepEqual([await count("Open thread"), await count("Pin message")], [1, 0]);
  await press(tab, "Details");
  assert.deepEqual([await count("Title"), await count("Add people")], [1, 0]);
  await press(tab, "bob");
  assert.deepEqual(await tab.textsOf(".sheet-body button"), [
    "Member",
    "Admin",
    "Owner",
    "Send a message",
    "Block",
  ]);
});
