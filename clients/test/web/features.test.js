// The web chat's features, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile("--presence-grace 200ms --rate 1000/s --burst 1000");
const profile = browserForFile();

const open = (context, user, hash) => Tab.open(context, `127.0.0.1:${server.port}`, user, hash);

test("a newcomer picks two names in two tabs, and is chatting", async (t) => {
  const [context, address] = [await profile(t), `http://127.0.0.1:${server.port}/`];
  const names = users("alice", "bob");
  const [alice, bob] = [new Tab(await context.newPage()), new Tab(await context.newPage())];
  for (const [tab, name] of [
    [alice, ` ${names[0]} `],
    [bob, names[1]],
  ]) {
    await tab.page.goto(address);
    const input = tab.page.getByLabel("Your name");
    await input.fill("é".repeat(65));
    assert.equal(
      await input.evaluate(({ validationMessage }) => validationMessage),
      "That is too long.",
    );
    await input.fill(name);
    await tab.button("Start chatting").click();
    await tab.page.getByText("No chats yet").waitFor();
  }

  await alice.page.getByRole("link", { name: names[1] }).click();
  await untilEqual(alice.subtitle, "online");
  await alice.write("Hello", "Are you there?");
  await untilEqual(() => bob.textsOf(".row .badge"), ["2 unread"]);
  await untilEqual(alice.marks, ["Delivered", "Delivered"]);
  assert.equal(await bob.page.title(), `(2) ${names[1]} · Tidings`);

  await bob.row(names[0]).click();
  await untilEqual(bob.texts, ["Hello", "Are you there?"]);
  await untilEqual(alice.marks, ["Read", "Read"]);
  await untilEqual(() => bob.textsOf(".row .badge"), []);
  await bob.composer.pressSequentially("Yes");
  await untilEqual(alice.subtitle, `${names[1]} is typing…`);
  await bob.page.keyboard.press("Enter");
  await untilEqual(alice.texts, ["Hello", "Are you there?", "Yes"]);

  await bob.button("Sign out").click();
  await bob.page.getByLabel("Your name").waitFor();
  await until(async () => (await alice.subtitle()).startsWith("last seen"));
  await alice.write("Gone?");
  await untilEqual(alice.marks, ["Read", "Read", "Sent"]);
});

test("a group is made, and its members reply, react, edit, delete and leave", async (t) => {
  const [context, names] = [await profile(t), users("alice", "bob", "carol", "dave")];
  // One origin, so that each tab knows the other's name.
  const address = `127.0.0.1:${server.port}`;
  const [alice, bob] = [
    await Tab.open(context, address, names[0]),
    await Tab.open(context, address, names[1]),
  ];
  await alice.page.getByLabel("New chat").click();
  await alice.button("Group").click();
  await alice.page.getByLabel("Title").fill("Trip");
  await alice.page.getByLabel("Members").fill(names[1].slice(0, 3).toUpperCase());
  await alice.button(names[1]).click();
  await alice.page.getByLabel("Members").fill(` ${names[2]} `);
  await alice.button("Create group").click();
  await untilEqual(alice.subtitle, "3 members");
  await alice.write("Fridy?", "Oops");

  await bob.row("Trip").click();
  await bob.act("Fridy?", "Reply");
  await bob.write("Works for me");
  await bob.act("Fridy?", "React");
  await bob.button("👍").click();
  await alice.button("👍 1").click();
  await alice.act("Fridy?", "Edit");
  await alice.write("Friday?");
  await alice.act("Oops", "Delete");
  await alice.page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  for (const tab of [alice, bob]) {
    await untilEqual(tab.texts, ["Friday?", "Message deleted", "Works for me"]);
    await untilEqual(() => tab.textsOf(".quote span, .chip"), ["👍 2", "Friday?"]);
    assert.match(await tab.message("Friday?").textContent(), /edited/);
  }

  await alice.button("Details").click();
  for (const [label, text] of [
    ["Add people", names[3]],
    ["Title", "Hike"],
  ]) {
    await alice.page.getByLabel(label).fill(text);
    await alice.page.keyboard.press("Enter");
    if (label === "Add people") await alice.button("Add to group").click();
    await alice.page.locator(".members, #dialog-title").getByText(text).waitFor();
  }
  await alice.button(names[2]).click();
  await alice.button("Remove from group").click();
  await alice.button("Remove").click();
  await bob.row("Hike").waitFor();
  await bob.button("Details").click();
  await bob.button("Mute").click();
  await bob.button("Unmute").waitFor();
  await bob.button("Leave").click();
  await bob.page.getByText("Leave this group?").waitFor();
  await bob.button("Leave").click();
  await bob.page.getByText("No chats yet").waitFor();
  await untilEqual(alice.subtitle, "2 members");
});

test("the picker takes back a reaction that another app spelled without U+FE0F", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.api("message.send", { actor: bob, to: alice, body: "hi" });
  await server.api("message.react", { actor: alice, to: bob, seq: 1, reaction: "\u2764" });
  const tab = await open(await profile(t), alice, `#to=${bob}`);
  await untilEqual(() => tab.textsOf(".chip"), ["\u2764 1"]);
  await tab.act("hi", "React");
  await tab.button("\u2764\ufe0f").click();
  await untilEqual(() => tab.textsOf(".chip"), []);
});

test("a channel is found, followed and read in the feed", async (t) => {
  const [context, [title, ...names]] = [await profile(t), users("News", "alice", "bob")];
  const alice = await open(context, names[0], "#channels");
  await alice.button("New channel").click();
  await alice.page.getByLabel("Title").fill(title);
  await alice.button("Create channel").click();
  await alice.page.getByText("No posts yet", { exact: true }).last().waitFor();
  await alice.write("First");
  await untilEqual(alice.marks, ["Sent"]);

  const bob = await open(context, names[1], "#feed");
  await bob.page.getByRole("link", { name: "Browse channels" }).click();
  await bob.page.getByRole("link", { name: title }).click();
  await untilEqual(bob.texts, ["First"]);
  await bob.button("Follow this channel").click();
  await bob.page.getByText("Only admins post here").waitFor();
  await bob.page.getByRole("link", { name: "Feed" }).click();
  await alice.write("Second");
  await untilEqual(() => bob.textsOf(".post .text"), ["Second", "First"]);
  await untilEqual(() => bob.textsOf(".row .badge"), []);
  await bob.button("React").first().click();
  await bob.button("🎉").click();
  await alice.message("Second").getByText("🎉 1").waitFor();

  await bob.page.getByRole("link", { name: "Channels" }).click();
  await bob.page
    .locator(".directory li", { hasText: title })
    .getByRole("button", { name: "Unfollow" })
    .click();
  await bob.page.getByRole("link", { name: "Feed" }).click();
  await bob.page.getByText("Your feed is empty").waitFor();
});

test("it works by keyboard alone", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const tab = await open(await profile(t), alice);
  const { page, texts } = tab;
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.id);
  await press("Tab", "Tab", "Tab", "Enter", "Escape");
  await untilEqual(focused, "New chat");
  await press("Enter");
  await page.keyboard.type(`${bob}\n`);
  await tab.button(`Use the id ${bob}`).waitFor();
  await press("Tab", "Tab", "Enter");
  await untilEqual(focused, "Message");
  await page.keyboard.type("one\ntwo");
  await press("Shift+Enter", "3", "Enter");
  await untilEqual(() => page.locator(".mark.sent").count(), 2);
  await untilEqual(() => page.locator(".pending").count(), 0);
  await press("ArrowUp", "End", "4", "Enter");
  await untilEqual(texts, ["one", "two\n34"]);

  await press("Shift+Tab", "ArrowUp");
  await untilEqual(focused, "message-1");
  await press("Tab", "Enter", "Tab", "Enter");
  await untilEqual(() => tab.textsOf(".chip"), ["❤️ 1"]);
  assert.equal(await focused(), "message-1");
  await press("Tab", "Tab", "Enter");
  await untilEqual(focused, "Message");
  await press("Escape", "Shift+Tab");
  await untilEqual(focused, "message-2");
});

test("a phone shows one pane at a time, and nothing is wider than it", async (t) => {
  const [alice, bob] = users("alice", "b".repeat(100));
  await server.api("message.send", { actor: bob, to: alice, body: { text: "w".repeat(500) } });
  const phone = await profile(t, {
    viewport: { width: 340, height: 640 },
    hasTouch: true,
    isMobile: true,
  });
  const tab = await open(phone, alice);
  const isWithin = async (locator) => {
    const { x, width } = await locator.boundingBox();
    return x >= 0 && x + width <= 340;
  };
  assert.ok(await isWithin(tab.row(bob).locator("time")));
  await tab.row(bob).tap();
  await tab.message("www").tap();
  for (const part of [
    tab.message("www").locator(".bubble"),
    tab.button("Reply"),
    tab.button("Details"),
    tab.button("Send"),
  ]) {
    assert.ok(await isWithin(part));
  }
  assert.equal(await tab.row(bob).isVisible(), false);
  await tab.page.getByLabel("Back to the list").tap();
  await tab.row(bob).waitFor();
});

test("it is light or dark as the system is, until the user chooses", async (t) => {
  const tab = await open(await profile(t, { colorScheme: "dark" }), users("alice")[0]);
  const isDark = () =>
    tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
  assert.equal(await isDark(), true);
  await tab.button("Light or dark").click();
  await tab.page.reload();
  await tab.onlineSwitch.waitFor();
  assert.equal(await isDark(), false);
});

test("markup in names, titles and bodies stays text, under a strict content security policy", async (t) => {
  const markup = `"'><img src=x onerror=alert(1)><script>alert(2)</script>&amp;#`;
  const [alice, mallory, title] = users(`a${markup}`, `m${markup}`, markup);
  const [group, channel] = await Promise.all([
    server.api("group.create", { actor: mallory, title, members: [alice] }),
    server.api("channel.create", { actor: mallory, title: `c${title}` }),
  ]);
  await server.api("channel.follow", { actor: alice, ...channel });
  const bodies = [
    { text: markup },
    markup,
    { tag: "img", props: { src: "x" }, children: [] },
    { text: { tag: "img" } },
    null,
  ];
  for (const chat of [group, channel, { to: alice }]) {
    for (const body of bodies)
      await server.api("message.send", {
        actor: mallory,
        ...chat,
        body,
        reply_to_seq: body === null ? 1 : undefined,
      });
    await server.api("message.react", { actor: mallory, ...chat, seq: 1, reaction: markup });
  }
  const shown = [
    markup,
    markup,
    '{"tag":"img","props":{"src":"x"},"children":[]}',
    '{"text":{"tag":"img"}}',
    "null",
  ];
  const context = await profile(t);
  const tab = await open(context, alice);
  const assertNoElements = async () =>
    assert.equal(await tab.page.locator("body script, img:not([src$='icon.svg'])").count(), 0);
  for (const [index, name] of [mallory, `c${title}`, title].entries()) {
    await tab.page.locator(".row").nth(index).click();
    await untilEqual(() => tab.textsOf("h1"), [name]);
    await untilEqual(tab.texts, shown);
    assert.deepEqual(await tab.textsOf(".chip bdi, .quote span"), [markup, markup]);
    await assertNoElements();
  }
  await tab.button("Details").click();
  await untilEqual(() => tab.textsOf(".members bdi"), [alice, mallory]);
  await assertNoElements();
  await tab.page.keyboard.press("Escape");
  for (const page of ["Feed", "Channels"]) {
    await tab.page.getByRole("link", { name: page, exact: true }).click();
    await tab.page
      .locator("main")
      .getByRole("link", { name: `c${title}` })
      .first()
      .waitFor();
    await assertNoElements();
  }
  assert.deepEqual(context.pageErrors, []);

  // The policy would stop a mistake, too.
  const blocked = await tab.page.evaluate(async () => {
    const attempts = [
      () => document.body.insertAdjacentHTML("beforeend", "<b>bold</b>"),
      () =>
        document.body.append(Object.assign(document.createElement("script"), { text: "alert(3)" })),
    ];
    return (await Promise.allSettled(attempts.map(async (attempt) => attempt()))).map(
      ({ status }) => status,
    );
  });
  assert.deepEqual(blocked, ["rejected", "rejected"]);
  await until(() => context.pageErrors.length === 2);
  context.pageErrors.length = 0;
  const policy = (await fetch(tab.page.url())).headers.get("content-security-policy");
  assert.ok(policy.startsWith("default-src 'none'") && !/unsafe|\*/.test(policy), policy);
});

test("a dialog opens again even before the browser has reported its closing", async (t) => {
  const tab = await open(await profile(t), users("alice")[0]);
  await tab.page.getByLabel("New chat").click();
  const isOpen = await tab.page.getByRole("dialog").evaluate(async (dialog) => {
    const reported = new Promise((resolve) => dialog.addEventListener("close", resolve));
    dialog.close();
    document.querySelector("button[aria-label='New chat']").click();
    await reported;
    return document.querySelector("dialog")?.open;
  });
  assert.equal(isOpen, true);
});
