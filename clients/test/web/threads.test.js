// Threads, mentions, pins and streamed answers, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { online } from "../support/clients.js";
import { PHONE } from "../support/screens.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

const open = async (t, user, hash, options) =>
  Tab.open(await profile(t, options), `127.0.0.1:${server.port}`, user, hash);
const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });
const link = (tab, name) => tab.page.getByRole("link", { name });

async function groupOf(actor, ...members) {
  const group = await server.api("group.create", { actor, members, title: "Team" });
  return [group, `#in=${group.conversation}`];
}

test("a thread is written beside its room, counts apart from it, and can be unfollowed", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [group, hash] = await groupOf(alice, bob);
  await say(bob, group, "Lunch?");
  const tab = await open(t, alice, hash);
  await tab.composer.fill("a draft");
  await tab.act("Lunch?", "Open thread");
  await tab.thread.getByText("Lunch?").waitFor();
  await tab.page.keyboard.type("At one\n");
  await untilEqual(() => tab.textsOf(".thread-panel .text"), ["Lunch?", "At one"]);
  await link(tab, "Close the thread").click();
  await untilEqual(tab.texts, ["Lunch?"]);
  assert.equal(await tab.composer.inputValue(), "a draft");
  assert.equal(await tab.page.evaluate(() => document.activeElement.id), "message-1");

  await say(bob, group, "Fine", { thread_seq: 1 });
  await link(tab, "2 replies 1 unread").waitFor();
  assert.deepEqual(await tab.badges(), []);
  await link(tab, "Threads 1 unread").click();
  await link(tab, `${bob} in Team`).click();
  await tab.thread.getByText("1 new message").waitFor();
  await untilEqual(() => tab.textsOf(".badge"), []);
  await tab.button("Unfollow").click();
  await link(tab, "Threads").click();
  await tab.page.getByText("No threads yet").waitFor();
});

test("on a phone, a mention shows through a mute, and its thread hides the room unread", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [group] = await groupOf(bob, alice);
  await server.api("conversation.mute", { actor: alice, ...group });
  await say(bob, group, "Plans");
  await say(bob, group, `<b>@${alice}</b> look`, { thread_seq: 1, mentions: [alice] });
  const tab = await open(t, alice, "", PHONE);
  await untilEqual(tab.badges, ["@1 unread mentions", "1 unread"]);
  await link(tab, /^Mentions 1 unread/).click();
  await link(tab, `${bob} in Team`).click();
  await untilEqual(() => tab.textsOf(".mentions-me .text"), [`<b>@${alice}</b> look`]);
  assert.deepEqual(await tab.textsOf(".mention"), [`@${alice}`]);
  await untilEqual(tab.badges, ["1 unread"]);
  await link(tab, "Close the thread").click();
  await untilEqual(tab.badges, []);
});

test("the composer suggests names, and an edit keeps the mentions right", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await server.api("profile.set", { actor: carol, name: "Carol Müller" });
  const [group, hash] = await groupOf(alice, bob, carol);
  const tab = await open(t, alice, hash);
  const { keyboard } = tab.page;
  const mentionsOf = async (seq) =>
    (await server.api("message.get", { ...group, seqs: [seq] })).messages[0].mentions?.toString();
  const active = () =>
    tab.composer.evaluate(
      (input) => input.ariaActiveDescendantElement?.querySelector("bdi").textContent,
    );
  await untilEqual(tab.subtitle, "3 members");
  await tab.composer.pressSequentially("Hi @mul");
  await untilEqual(active, "Carol Müller");
  await keyboard.type("\nand @");
  await untilEqual(active, bob);
  await keyboard.press("ArrowUp");
  await untilEqual(active, "@all");
  await keyboard.press("Escape");
  await keyboard.type(`${bob}, not me@${alice}.\n`);
  await untilEqual(tab.texts, [`Hi @Carol Müller and @${bob}, not me@${alice}.`]);
  await untilEqual(async () => (await mentionsOf(1)).split(",").sort(), [bob, carol]);

  for (const [text, mentions] of [
    [`Only @${carol}!`, carol],
    ["Now @all!", "all"],
    ["Now nobody", undefined],
  ]) {
    await tab.act(/Hi|Only|Now/, "Edit");
    await tab.write(text);
    await untilEqual(() => mentionsOf(1), mentions);
  }
  await say(alice, group, "Written elsewhere", { mentions: [bob] });
  await tab.act("elsewhere", "Edit");
  await tab.write("Edited here");
  await tab.message("Edited here").waitFor();
  assert.equal(await mentionsOf(2), bob);
});

test("a pin leads far back, and the room scrolls and reads past the replies between", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [group, hash] = await groupOf(bob, alice);
  const writer = await online(t, server, bob);
  await Promise.all(
    numbered(480).map((index) =>
      writer.message.send({
        ...group,
        body: { text: `m${index}.` },
        thread_seq: index % 4 ? 1 : undefined,
      }),
    ),
  );
  await server.api("message.pin", { ...group, seq: 41 });
  await server.api("receipt.mark", { actor: alice, ...group, read_seq: 470 });
  const tab = await open(t, alice, hash);
  await tab.page.getByText("2 new messages").waitFor();
  await untilEqual(tab.badges, []);
  await tab.button("Pinned messages").click();
  await tab.page.getByRole("dialog").getByRole("link").click();
  await until(async () => (await tab.inView()).includes("m40."));
  assert.equal(await tab.message("m40.").getByRole("img", { name: "Pinned" }).count(), 1);
  assert.equal(await tab.page.getByLabel("pin message").count(), 0);
  await tab.message("m40.").press("ArrowDown");
  assert.equal(await tab.page.evaluate(() => document.activeElement.id), "message-45");
  await until(async () => {
    await tab.scroll(1);
    return (await tab.inView()).includes("m476.");
  });
});

test("a streamed answer is followed at the end, moves nothing above it, and can be stopped", async (t) => {
  const [alice, bot] = users("alice", "bot");
  for (const text of numbered(30)) await say(alice, { to: bot }, text);
  const tab = await open(t, alice, `#to=${bot}`);
  await tab.message("29").waitFor();
  const stream = await (await online(t, server, bot)).stream({ to: alice });
  const grow = async (word) => {
    stream.append(`${"\n".repeat(10)}${word}`);
    await tab.message(word).waitFor();
  };
  const scroller = tab.page.locator(".scroller");
  const place = () =>
    scroller.evaluate(({ scrollTop, scrollHeight, clientHeight }) => ({
      scrollTop,
      isAtEnd: scrollHeight - scrollTop - clientHeight < 2,
    }));
  for (const word of ["first", "second"]) await grow(word);
  assert.equal((await place()).isAtEnd, true);
  assert.deepEqual(await tab.textsOf(".log [aria-live]"), [`${bot}: writing`]);
  await tab.scroll(-0.03);
  const { scrollTop } = await place();
  await grow("third");
  assert.deepEqual(await place(), { scrollTop, isAtEnd: false });

  await tab.button("Stop").click();
  await tab.message("third").getByText("stopped").waitFor();
  await until(() => stream.signal.aborted);
  assert.equal(await tab.button("Stop").count(), 0);
});

test("every root shows its unread replies, and a mention stays until its thread is read", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [group, hash] = await groupOf(bob, alice);
  // One page of the list of threads has 50.
  const roots = await Promise.all(numbered(52).map(() => say(alice, group, "Root")));
  await say(bob, group, "Look", { thread_seq: 1, mentions: [alice] });
  await Promise.all(
    roots
      .filter(({ seq }) => seq > 1)
      .map(({ seq }) => say(bob, group, "Yes", { thread_seq: seq })),
  );
  const { seq: read_seq } = await say(bob, group, "Later");
  await server.api("receipt.mark", { actor: alice, ...group, read_seq });
  const tab = await open(t, alice, `${hash}&at=1`);
  const onRoot = () => tab.textsOf("#message-1 .badge");
  await untilEqual(onRoot, ["@1 unread mentions", "1 unread"]);
  assert.deepEqual(await tab.badges(), []);
  await link(tab, "Threads @1 unread mentions 52 unread").click();
  await tab.button("Show more").click();
  await tab.page.locator(".card", { hasText: "@1" }).getByRole("link").click();
  await link(tab, "Threads 51 unread").waitFor();
  await untilEqual(onRoot, []);
});

test("a member who joined after a thread began is led there, and can reply", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [group] = await groupOf(bob);
  await say(bob, group, "Before");
  await server.api("member.add", { ...group, users: [alice] });
  await say(bob, group, "Look", { thread_seq: 1, mentions: [alice] });
  const tab = await open(t, alice, "#threads");
  await untilEqual(() => tab.textsOf(".card .badge"), ["@1 unread mentions", "1 unread"]);
  await link(tab, "A thread in Team").waitFor();
  await link(tab, /^Mentions/).click();
  await link(tab, `${bob} in Team`).click();
  await tab.thread.getByText("You cannot read the start of this thread.").waitFor();
  await tab.thread.getByRole("textbox").fill("Seen");
  await tab.page.keyboard.press("Enter");
  await untilEqual(
    () => tab.textsOf(".thread-panel .message:not(.pending) .text"),
    ["Look", "Seen"],
  );
  await untilEqual(() => tab.textsOf(".badge"), []);
  await tab.button("Unfollow").waitFor();
});

test("mentions need no spaces in scripts that have none, and a member is told that @all is idle", async (t) => {
  const [alice, owner] = users("alice", "owner");
  const [group, hash] = await groupOf(
    owner,
    alice,
    "张伟",
    "a@b.com",
    "b.com",
    "b",
    ...numbered(62, "u"),
  );
  const tab = await open(t, alice, hash);
  await untilEqual(tab.subtitle, "68 members");
  for (const [typed, user] of [
    ["你好@张", "张伟"],
    ["@a@", "a@b.com"],
  ]) {
    await tab.composer.fill(typed);
    await tab.page.getByRole("option", { name: user }).waitFor();
  }
  const cases = {
    "你好@u17。": ["u17"],
    "@b你好": ["b"],
    "@张伟你好": ["张伟"],
    "สวัสดี@u1ครับ": ["u1"],
    "写给a@b.com吧": undefined,
    "Ask a@b.com or @u17x.": undefined,
  };
  await tab.write(...Object.keys(cases));
  await untilEqual(
    async () => (await server.api("message.list", group)).messages.map(({ mentions }) => mentions),
    Object.values(cases),
  );
  await tab.composer.fill("Hello @all!");
  await tab.page.getByText("@all notifies nobody").waitFor();
});

test("deltas that come in a rush share a draw", async (t) => {
  const [alice, bot] = users("alice", "bot");
  const [group, hash] = await groupOf(alice, bot);
  const { seq } = await say(bot, group, "Go", { streaming: true });
  const tab = await open(t, alice, hash);
  await tab
    .message("Go")
    .locator(".text")
    .evaluate((text) => {
      window.drawnAt = [];
      const observer = new MutationObserver(() => window.drawnAt.push(performance.now()));
      observer.observe(text, { subtree: true, characterData: true });
    });
  for (let offset = 2; offset < 82; offset++)
    await server.api("message.append", { ...group, seq, offset, text: "o" });
  await tab.message(`G${"o".repeat(81)}`).waitFor();
  const times = await tab.page.evaluate(() => window.drawnAt);
  // The page also draws for other reasons, such as a bubble that wraps.
  assert.ok(times.length < 10 + (times.at(-1) - times[0]) / 40, `${times.length} draws`);
});
