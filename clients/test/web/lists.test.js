// Preferences, long histories and large groups, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { client } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

const open = async (t, user, hash) =>
  Tab.open(await profile(t), `127.0.0.1:${server.port}`, user, hash);
const say = (actor, to, text) => server.api("message.send", { actor, to, body: { text } });

test("a chat is pinned, marked unread, archived and cleared", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await say(bob, alice, "Hello");
  await say(carol, alice, "Later");
  const tab = await open(t, alice, `#to=${bob}`);
  const rows = () => tab.textsOf(".row .title");
  const badges = () => tab.row(bob).locator(".badge").allTextContents();
  await untilEqual(async () => [await rows(), await badges()], [[carol, bob], []]);

  await tab.button("Details").click();
  await tab.button("Pin").click();
  await untilEqual(rows, [bob, carol]);
  await tab.button("Mentions").click();
  await tab.page.getByRole("button", { name: "Mentions", pressed: true }).waitFor();
  await tab.button("Mark unread").click();
  await untilEqual(async () => [await tab.texts(), await badges()], [[], ["1 unread"]]);

  await tab.button("Unread").click();
  await untilEqual(rows, [carol, bob]);
  await tab.row(bob).click();
  await untilEqual(rows, [carol]);
  await tab.button("All").click();
  await tab.button("Details").click();
  await tab.button("Archive").click();
  await untilEqual(rows, [carol]);
  await tab.button("Close").click();
  await tab.button("Archived").click();
  await untilEqual(rows, [bob]);
  await say(bob, alice, "Again");
  await tab.page.getByText("Nothing is archived").waitFor();
  await tab.button("All").click();
  await untilEqual(rows, [bob, carol]);

  await tab.button("Details").click();
  await tab.button("Clear chat").click();
  await tab.button("Clear").click();
  await untilEqual(rows, [carol]);
  await say(bob, alice, "Fresh");
  await tab.row(bob).click();
  await untilEqual(tab.texts, ["Fresh"]);
});

test("a user keeps strangers out", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const tab = await open(t, alice);
  await tab.button("Settings").click();
  await tab.button("My contacts").last().click();
  await tab.page.getByRole("button", { name: "My contacts", pressed: true }).waitFor();
  await assert.rejects(say(bob, alice, "Hello"), /forbidden/);
});

test("a quote leads to a message that is not loaded, and the way back is open", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const writer = client(t, server, bob);
  const write = (text, fields) => writer.message.send({ to: alice, body: { text }, ...fields });
  await Promise.all(numbered(300, "line ").map((text) => write(text)));
  await write("About that", { reply_to_seq: 100 });
  await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 301 });
  const tab = await open(t, alice, `#to=${bob}`);
  const isOnScreen = (text) =>
    tab.message(text).evaluate((one) => {
      const { top, bottom } = one.getBoundingClientRect();
      return top > 0 && bottom < innerHeight;
    });
  const jump = async () => {
    await tab.page.locator("button.quote", { hasText: "line 99" }).click();
    await until(() => isOnScreen("line 99"));
    assert.equal(await tab.message("About that").count(), 0);
  };
  await jump();
  await tab.button("Go to the latest message").click();
  await until(() => isOnScreen("About that"));
  await jump();
  await tab.write("Indeed");
  await until(() => isOnScreen("Indeed"));
  await jump();
  const passed = new Set();
  await until(async () => {
    await tab.scroll(2);
    for (const text of await tab.texts()) passed.add(text);
    return passed.has("Indeed");
  });
  assert.deepEqual([...passed].slice(-203, -2), numbered(300, "line ").slice(99));
});

test("the history says who joined, left and renamed, and a crowd's members come in pages", async (t) => {
  const [alice, bob, carol, ...crowd] = users("alice", "bob", "carol", ...numbered(1000));
  const group = await server.api("group.create", { actor: alice, members: [bob] });
  const tab = await open(t, alice, `#in=${group.conversation}`);
  await tab.write("Hello");
  await untilEqual(tab.marks, ["Sent"]);
  await server.api("member.add", { actor: alice, ...group, users: [carol] });
  await server.api("member.remove", { actor: bob, ...group, users: [bob] });
  await server.api("conversation.update", { actor: alice, ...group, title: "Town" });
  const lines = ["Hello", `You added ${carol}`, `${bob} left`, "You changed the title to Town"];
  const lastLines = async () => (await tab.textsOf(".change, .message .text")).slice(-4);
  await untilEqual(lastLines, lines);

  await server.api("member.add", { ...group, users: crowd });
  await tab.page.reload();
  await untilEqual(async () => [await lastLines(), await tab.subtitle()], [lines, "1,002 members"]);
  await tab.button("Details").click();
  const listed = () => tab.page.locator(".members .title").count();
  await untilEqual(listed, 200);
  await tab.button("Show more").click();
  await untilEqual(listed, 400);

  const scrolled = () => tab.page.locator(".sheet-body").evaluate(({ scrollTop }) => scrollTop);
  await tab.page.locator(".member").nth(300).scrollIntoViewIfNeeded();
  const before = await scrolled();
  await tab.page.locator(".member").nth(300).click();
  await tab.button("Back").click();
  assert.ok(before > 10_000 && (await scrolled()) === before);
  const names = await tab.textsOf(".members bdi");
  const unloaded = crowd.find((name) => !names.includes(name));
  await server.api("profile.set", { actor: unloaded, name: "Zoë Park" });
  await tab.page.getByLabel("Find by name").fill("zoe");
  await untilEqual(() => tab.textsOf(".members .title"), ["Zoë Park"]);
  await tab.page.getByLabel("Find by name").fill(unloaded);
  await tab.page.getByRole("button", { name: "by this exact id" }).click();
  await tab.button("Admin").click();
  await tab.page.getByRole("button", { name: "Admin", pressed: true }).waitFor();
  await tab.button("Remove from group").click();
  await tab.button("Remove").click();
  await untilEqual(tab.subtitle, "1,001 members");
});

test("a long list is drawn as it is scrolled, and a chat is found by its name", async (t) => {
  const [shop, ...customers] = users("shop", ...numbered(150, "Customer "));
  for (const customer of customers) await say(customer, shop, "hi");
  const tab = await open(t, shop);
  const count = () => tab.page.locator(".row").count();
  await untilEqual(count, 60);
  await until(async () => {
    await tab.page.locator(".rows").evaluate((rows) => rows.scrollTo(0, rows.scrollHeight));
    return (await count()) === 150;
  });
  await tab.page.getByLabel("Find a chat").fill(" customer 7- ");
  await untilEqual(() => tab.textsOf(".row .title"), [customers[7]]);
});
