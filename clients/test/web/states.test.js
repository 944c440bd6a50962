// Each screen says what is so, and keeps what the user did, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

const open = async (t, user, hash) =>
  Tab.open(await profile(t), `127.0.0.1:${server.port}`, user, hash);
const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });
const hashOf = ({ conversation }) => `#in=${conversation}`;

test("an erased author has one label everywhere, also in a channel that is not followed", async (t) => {
  const [alice, bob, ed] = users("alice", "bob", "ed");
  const group = await server.api("group.create", { actor: bob, members: [alice, ed] });
  await say(ed, group, "his");
  await say(bob, group, "an answer", { reply_to_seq: 1 });
  const channel = await server.api("channel.create", { actor: ed, title: "News" });
  for (const text of ["deleted", "erased"]) await say(ed, channel, text);
  const [member, reader] = [
    await open(t, alice, hashOf(group)),
    await open(t, alice, hashOf(channel)),
  ];
  await member.act("his", "Reply");
  await untilEqual(reader.texts, ["deleted", "erased"]);
  await server.api("message.delete", { ...channel, seq: 1 });
  await untilEqual(reader.texts, ["Message deleted", "erased"]);
  await server.api("user.erase", { user: ed });
  await untilEqual(
    () => member.textsOf("#message-1 .author, .quote strong, .context strong bdi"),
    Array(3).fill("Deleted user"),
  );
  await untilEqual(reader.texts, ["Message deleted", "Message deleted"]);
  for (const { page } of [member, reader])
    await until(async () => !(await page.content()).includes(ed));
});

test("a banned user is told so, also after a reload, and can come back", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, { to: alice }, "hi");
  const tab = await open(t, alice, `#to=${bob}`);
  await server.api("user.ban", { user: alice });
  for (const step of [() => {}, () => tab.page.reload()]) {
    await step();
    await untilEqual(() => tab.textsOf("h2"), ["This account is banned"]);
  }
  await server.api("user.unban", { user: alice });
  await tab.button("Try again").click();
  await untilEqual(tab.texts, ["hi"]);
});

test("a chat that was blocked opens again when the block is lifted", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, { to: alice }, "hi");
  await server.api("block.add", { actor: bob, user: alice });
  const tab = await open(t, alice, `#to=${bob}`);
  await tab.page.getByText("This user has blocked you.").waitFor();
  await server.api("block.remove", { actor: bob, user: alice });
  await tab.write("Hello again");
  await untilEqual(tab.texts, ["hi", "Hello again"]);
});

test("the backend's messages are notices, and not a chat with oneself", async (t) => {
  const [alice] = users("alice");
  const group = await server.api("group.create", { title: "Trip", members: [alice] });
  const { at } = await say(undefined, group, "Welcome");
  await until(() => Date.now() > at);
  await say(undefined, { to: alice }, "Your order has shipped");
  const tab = await open(t, alice, `#to=${alice}`);
  await untilEqual(
    () => tab.textsOf(".row .title, .preview, main h1, .author"),
    ["Notices", "Your order has shipped", "Trip", "System: Welcome", "Notices", "System"],
  );
});

test("a frozen group offers only what still works, until it is unfrozen", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  await say(bob, group, "evidence");
  await server.api("message.react", { actor: bob, ...group, seq: 1, reaction: "👍" });
  const tab = await open(t, alice, hashOf(group));
  await tab.composer.fill("a draft");
  await tab.button("Details").click();
  await server.api("conversation.freeze", group);
  const enabled = () =>
    tab.page
      .locator(":is(.log, footer.closed, .composer, .stack) :is(button, input, textarea):enabled")
      .evaluateAll((all) =>
        all.map((one) => one.ariaLabel ?? one.textContent).filter((text) => !/-\w{8}/.test(text)),
      );
  await untilEqual(enabled, [
    ...["Mark unread from here", "Report"],
    ...["Mute", "Pin", "Archive", "Mark unread", "Clear chat"],
    ...["All messages", "Mentions", "Nothing", "Reports", "Timeouts and bans", "Leave"],
  ]);
  await tab.page.locator(".member", { hasText: bob }).click();
  await untilEqual(
    () => tab.textsOf(".sheet-body button"),
    ["Send a message", "Add contact", "Block", "Time out"],
  );
  await server.api("conversation.freeze", { ...group, frozen: false });
  await tab.button("Remove from group").waitFor();
  assert.equal(await tab.page.locator("textarea").inputValue(), "a draft");
});

test("a reply's target and an edit outlast a reload, even if the message is not loaded", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(bob, { to: alice }, "the question");
  const tab = await open(t, alice, `#to=${bob}`);
  await tab.act("the question", "Reply");
  await tab.composer.fill("the answr");
  await tab.page.getByRole("link", { name: "Feed" }).click();
  for (const text of numbered(260)) await say(bob, { to: alice }, text);
  await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 261 });
  await until(
    async () => (await tab.stored()).includes('259\\"') && (await tab.badges()).length === 0,
  );
  await tab.page.reload();
  await tab.row(bob).click();
  await untilEqual(() => tab.textsOf(".context p > *"), [`Replying to ${bob}`, "the question"]);
  await tab.composer.press("Enter");
  await untilEqual(() => tab.textsOf(".message:not(.pending) .quote span"), ["the question"]);

  await tab.act("the answr", "Edit");
  await tab.composer.fill("the answer");
  await tab.page.reload();
  await tab.untilOnline();
  await tab.page.locator(".context", { hasText: "the answr" }).waitFor();
  await tab.composer.press("Enter");
  await untilEqual(async () => (await tab.texts()).slice(-2), ["259", "the answer"]);
});

test("what is typed while an edit is on its way is kept, and so is an edit that fails", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await say(alice, { to: bob }, "tpyo");
  const proxy = await server.proxy(t);
  const tab = await Tab.open(await profile(t), proxy.address, alice, `#to=${bob}`);
  await tab.act("tpyo", "Edit");
  proxy.traffic = "discard";
  await tab.write("typo");
  await tab.page.keyboard.type("next");
  assert.equal(await tab.composer.inputValue(), "next");
  proxy.cut();
  await untilEqual(() => tab.composer.inputValue(), "typo");
  await tab.composer.press("Escape");
  await untilEqual(() => tab.composer.inputValue(), "next");
});

test("a draft outlasts its tab, shows in the list, and can be reached after its chat is gone", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: bob, members: [alice], title: "Trip" });
  await say(bob, group, "hi");
  const [context, address] = [await profile(t), `127.0.0.1:${server.port}`];
  const closed = await Tab.open(context, address, alice, hashOf(group));
  await untilEqual(
    () => closed.textsOf(".log li:not(.message)"),
    ["Today", `${bob} added you`, "1 new message"],
  );
  await closed.composer.fill("a long letter");
  await closed.page.close();
  const tab = await Tab.open(context, address, alice);
  await untilEqual(() => tab.textsOf(".row .title, .preview"), ["Trip", "Draft: a long letter"]);
  await server.api("conversation.delete", group);
  await tab.row("Unsent").click();
  await tab.page.locator("footer").getByText("a long letter").waitFor();
  await tab.button("Discard this draft").click();
  await until(async () => !(await tab.stored()).includes("letter"));
});

test("a draft follows the tab that changes it, and goes with an erased peer", async (t) => {
  const [alice, ed] = users("alice", "ed");
  await say(ed, { to: alice }, "hi");
  const [context, address] = [await profile(t), `127.0.0.1:${server.port}`];
  const tabs = [];
  for (const _ of [1, 2]) tabs.push(await Tab.open(context, address, alice, `#to=${ed}`));
  const [writing, idle] = tabs;
  for (const tab of tabs) await untilEqual(tab.texts, ["hi"]);
  await writing.composer.fill("for the old Ed");
  await idle.composer.press("Escape");
  await untilEqual(() => idle.composer.inputValue(), "for the old Ed");
  await idle.page.close();
  await writing.page.getByRole("link", { name: "Feed" }).click();
  await untilEqual(() => writing.textsOf(".preview"), ["Draft: for the old Ed"]);
  await server.api("user.erase", { user: ed });
  await untilEqual(() => writing.textsOf(".row"), []);
  await until(async () => !(await writing.stored()).includes(ed));
});

test("a rename shows in open details, and is not undone", async (t) => {
  const [alice] = users("alice");
  const group = await server.api("group.create", { actor: alice, members: [], title: "Old" });
  const tab = await open(t, alice, hashOf(group));
  const title = tab.page.getByLabel("Title");
  await tab.button("Details").click();
  await server.api("conversation.update", { ...group, title: "New" });
  await untilEqual(() => title.inputValue(), "New");
  assert.equal(await tab.button("Rename").isDisabled(), true);
  await title.fill("Mine");
  await server.api("conversation.update", { ...group, title: "Newer" });
  await tab.page.getByRole("dialog", { name: "Newer" }).waitFor();
  assert.equal(await title.inputValue(), "Mine");
});

test("a double click on a button that toggles counts once", async (t) => {
  const [alice, bob, title] = users("alice", "bob", "News");
  const channel = await server.api("channel.create", { actor: bob, title });
  const tab = await open(t, alice, "#channels");
  const { mouse } = tab.page;
  /** The second click comes once the first has changed what is under the pointer. */
  const doubleClick = async (button, changed) => {
    await button.hover();
    for (const clickCount of [1, 2]) {
      await mouse.down({ clickCount });
      await mouse.up({ clickCount });
      await changed.waitFor();
    }
  };
  const row = tab.page.locator(".directory li", { hasText: title });
  await doubleClick(row.getByRole("button"), row.getByText("Unfollow"));
  await row.getByRole("link").click();
  await doubleClick(tab.button("Details"), tab.page.getByRole("dialog"));
  await doubleClick(tab.button("Mute"), tab.button("Unmute"));
  // Requests keep their order, so this one comes after any that a second click has made.
  await tab.button("Pin").click();
  await tab.button("Unpin").waitFor();
  const { role, muted } = await server.api("conversation.get", { actor: alice, ...channel });
  assert.deepEqual([role, muted], ["member", true]);
});

test("refusals are sentences for a person", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await server.api("settings.set", { actor: carol, reachable_by: "contacts" });
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  const tab = await open(t, alice, "#in=nonsense");
  const visit = (hash) => tab.page.evaluate((hash) => location.assign(hash), hash);
  const reason = () => tab.textsOf("main .empty p");
  await untilEqual(reason, ["This link does not lead to a conversation."]);
  await visit(`#to=${"x".repeat(200)}`);
  await untilEqual(reason, ["That cannot be somebody's name."]);

  await visit(hashOf(group));
  await tab.button("Details").click();
  await tab.page.getByLabel("Add people").fill(carol);
  await tab.button("Add to group").click();
  await untilEqual(tab.toast, `Only their contacts can reach \u2068${carol}\u2069.`);
  await server.setQuota(alice, "update", "1/h", 1);
  await tab.button("Mute").click();
  await tab.button("Unmute").click();
  await until(async () =>
    /^You have reached a limit\. Try again in (60 minutes|1 hour)\.$/.test(await tab.toast()),
  );
});

test("a form whose request was refused can be sent again at once", async (t) => {
  const [alice, carol] = users("alice", "carol");
  await server.api("settings.set", { actor: carol, reachable_by: "contacts" });
  const tab = await open(t, alice);
  await tab.page.getByLabel("New chat").click();
  await tab.button("Group").click();
  await tab.page.getByLabel("Title").fill("Trip");
  await tab.page.getByLabel("Members").fill(carol);
  await tab.button("Create group").click();
  await until(async () => (await tab.toast()) !== "");
  assert.equal(await tab.button("Create group").isEnabled(), true);
});

test("web addresses are links that show where they lead, and nothing else is", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const cases = [
    ["see https://example.com/a?b=1&c=2#d.", "https://example.com/a?b=1&c=2#d"],
    ["(www.example.com/x_(y)), ok", "www.example.com/x_(y)", "https://www.example.com/x_(y)"],
    ["見てhttp://example.com/。次", "http://example.com/"],
    ['<a href="https://example.com/q">', "https://example.com/q"],
    ["https://example.com/\u202egpj.exe", "https://example.com/"],
    ["https://аpple.example/", "https://аpple.example/", "https://xn--pple-43d.example/"],
    ["https://bank.example@evil.example/"],
    [
      "javascript:alert(1) data:text/html,x file:///etc/passwd //example.com https:// me@www.example.com",
    ],
    [`https://example.com/${")".repeat(30_000)}`, "https://example.com/"],
  ];
  for (const [text] of cases) await say(bob, { to: alice }, text);
  const tab = await open(t, alice, `#to=${bob}`);
  await untilEqual(
    tab.texts,
    cases.map(([text]) => text),
  );
  const links = await tab.page
    .locator(".message .text")
    .evaluateAll((all) =>
      all.map((text) => [...text.children].map((a) => [a.textContent, a.href, a.target, a.rel])),
    );
  const safely = ["_blank", "noopener noreferrer nofollow"];
  assert.deepEqual(
    links,
    cases.map(([, shown, href = shown]) => (shown ? [[shown, href, ...safely]] : [])),
  );
});
