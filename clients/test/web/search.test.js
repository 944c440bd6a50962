// Searching messages, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { online } from "../support/clients.js";
import { picture, sendFiles } from "../support/files.js";
import { PHONE } from "../support/screens.js";
import { untilFound } from "../support/search.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });
const groupOf = (actor, members, title, rules) =>
  server.api("group.create", { actor, members, title, ...rules });

/** A tab whose searches are recorded. Their answers wait in `held` while that is set. */
async function open(t, user, hash, options, where = server) {
  const context = await profile(t, options);
  const wire = { asked: [], held: undefined, rewrite: (answer) => answer };
  await context.routeWebSocket(/v1\/ws/, (page) => {
    const [socket, refs] = [page.connectToServer(), new Set()];
    page.onMessage((text) => {
      const frame = JSON.parse(text);
      if (frame.type === "message.search" && refs.add(frame.ref)) wire.asked.push(frame.query);
      socket.send(text);
    });
    socket.onMessage((text) => {
      const frame = JSON.parse(text);
      if (!refs.has(frame.ref)) return page.send(text);
      const pass = () => page.send(JSON.stringify(wire.rewrite(frame)));
      return wire.held ? wire.held.push(pass) : pass();
    });
  });
  const tab = await Tab.open(context, `127.0.0.1:${where.port}`, user, hash);
  const { page } = tab;
  return Object.assign(tab, {
    wire,
    query: page.getByRole("searchbox"),
    link: (name) => page.getByRole("link", { name, exact: true }),
    hit: (text) => page.locator(".hits li", { hasText: text }),
    hits: () => tab.textsOf(".hits .text"),
    summary: () => page.locator(".summary").textContent(),
    focused: () =>
      page.evaluate(() => document.activeElement.closest("li")?.lastChild.textContent ?? "none"),
    nextAnswer: () => until(() => wire.held.shift()),
  });
}

test("it searches one chat or everywhere, in either order, and marks words as text", async (t) => {
  const [me, bob] = users("me", "bob");
  await server.api("profile.set", { actor: bob, name: "Bob" });
  const group = await groupOf(bob, [me], "Crew");
  const markup = "<img src=x onerror=alert(1)> about the Budget <b>and</b> much else besides";
  await say(bob, group, "budget");
  await say(bob, group, markup);
  await say(me, { to: bob }, "My budgets");
  await sendFiles(server, bob, { to: me }, [new File(["…"], "budget \u202efdp.exe")]);
  await untilFound(server, me, "budg", 4);
  const tab = await open(t, me, `#in=${group.conversation}`);

  await tab.link("Search this chat").click();
  await tab.page.getByText("phrase in quotes").waitFor();
  await tab.page.keyboard.type("budget");
  await untilEqual(tab.hits, [markup, "budget"]);
  assert.deepEqual(await tab.textsOf(".hits mark"), ["Budget", "budget"]);
  assert.equal(await tab.summary(), "2 messages found");
  await tab.button("Best match").click();
  await untilEqual(tab.hits, ["budget", markup]);
  await tab.button("Newest").click();
  await tab.button("Everywhere").click();
  await untilEqual(tab.hits, ["budget \ufffdfdp.exe", "My budgets", markup, "budget"]);
  await untilEqual(
    () => tab.textsOf(".hits a"),
    ["Bob to you", `${me} to Bob`, "Bob in Crew", "Bob in Crew"],
  );

  await tab.button("This chat").click();
  await tab.query.fill("my");
  await tab.page.getByText("Nothing found").waitFor();
  await tab.button("Search everywhere").click();
  await untilEqual(tab.hits, ["My budgets"]);
});

test("the filters work with no words too, and a day is the device's own", async (t) => {
  const [me, bob] = users("me", "bob");
  await server.api("profile.set", { actor: bob, name: "Robert" });
  const { at } = await say(me, { to: bob }, "see https://example.com");
  await sendFiles(server, bob, { to: me }, [picture("dusk.png")]);
  await untilFound(server, me, "", 2, { after: 1 });
  // In one of these zones the date is always another than in UTC.
  const timeZone = new Date(at).getUTCHours() < 11 ? "Pacific/Pago_Pago" : "Pacific/Kiritimati";
  const day = (later) => new Date(at + later * 86_400_000).toLocaleDateString("sv", { timeZone });
  const tab = await open(t, me, "#search", { timezoneId: timeZone });
  const field = (label) => tab.page.getByLabel(label, { exact: true });
  const both = ["dusk.png", "see https://example.com"];

  await tab.button("Filters").click();
  assert.deepEqual(await tab.textsOf("option:checked"), ["Anything"]);
  await tab.page.getByRole("combobox").selectOption("A link");
  await untilEqual(tab.hits, [both[1]]);
  await tab.button("Clear the filters").click();
  await field("From").fill("rob");
  await tab.page.locator(".sender .person").click();
  await untilEqual(tab.hits, [both[0]]);
  await tab.page.keyboard.press("Enter");
  await tab.button("Me").click();
  await untilEqual(tab.hits, [both[1]]);
  await tab.button("Clear the filters").click();
  for (const [label, later, hits] of [
    ["On or after", 0, both],
    ["On or before", -1, []],
    ["On or before", 0, both],
    ["On or after", 1, []],
  ]) {
    await field(label).fill(day(later));
    await untilEqual(tab.hits, hits);
  }
});

test("the keys lead to a hit far back, and Back to the same place in the results", async (t) => {
  const [me, bob] = users("me", "bob");
  const group = await groupOf(bob, [me], "Crew");
  const writer = await online(t, server, bob);
  const texts = [...numbered(30, "needle "), ...numbered(200, "hay ")];
  await Promise.all(texts.map((text) => writer.message.send({ ...group, body: { text } })));
  await untilFound(server, me, "needle", 30);
  const tab = await open(t, me);
  const { page } = tab;
  const topOf = async (text) => Math.round((await tab.hit(text).boundingBox()).y);

  await tab.link("Search messages").click();
  await tab.query.fill("needle");
  await untilEqual(tab.summary, "More than 20 messages found");
  await page.keyboard.press("ArrowDown");
  assert.equal(await tab.focused(), "needle 29");
  await tab.button("Show more").press("Enter");
  await untilEqual(tab.focused, "needle 9");
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"])
    await page.keyboard.press(key);
  const top = await topOf("needle 7");
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.getElementById("message-8")?.getAnimations().length);
  assert.ok((await tab.inView()).includes("needle 7"));

  await page.goBack();
  await untilEqual(tab.focused, "needle 7");
  assert.deepEqual([await tab.query.inputValue(), await topOf("needle 7")], ["needle", top]);
  await tab.link("Search messages").click();
  await untilEqual(tab.summary, "More than 20 messages found");
  await page.keyboard.type("hay 199");
  await untilEqual(tab.hits, ["hay 199"]);
});

test("a jump shows and marks the words, however far down a long message they are", async (t) => {
  const [me, bob] = users("me", "bob");
  await say(bob, { to: me }, `${"concat\n".repeat(200)}the Cat (1)${"\nend".repeat(200)}`);
  await untilFound(server, me, "cat", 1);
  const tab = await open(t, me, "#search");
  const marks = () =>
    tab.page.evaluate(() =>
      [...(CSS.highlights.get("found") ?? [])].map((range) => {
        const { x, y } = range.getBoundingClientRect();
        return [
          `${range}`,
          document.elementFromPoint(x + 1, y + 5)?.contains(range.startContainer),
        ];
      }),
    );
  await tab.query.fill('"cat 1"');
  await tab.hit("Cat").click();
  await untilEqual(marks, [["Cat (1", true]]);
  await tab.link("People").click();
  await untilEqual(marks, []);
});

test("the focus outlasts its hit, and a query that cannot work says why", async (t) => {
  const [me, bob] = users("me", "bob");
  for (const text of numbered(2, "rm -rf ")) await say(bob, { to: me }, text);
  await untilFound(server, me, "rm", 2);
  const tab = await open(t, me, "#search");
  await tab.query.fill("rm");
  await untilEqual(tab.summary, "2 messages found");
  await tab.page.keyboard.press("ArrowDown");
  await server.api("message.delete", { actor: bob, to: me, seq: 2 });
  await untilEqual(tab.focused, "rm -rf 0");

  await tab.query.fill("rm -rf");
  await tab.page.getByText("leaves out the word after it").waitFor();
  await tab.query.fill("語".repeat(400));
  await tab.page.getByText("Try fewer words.").waitFor();
  await tab.button("Filters").click();
  await tab.button("Me").click();
  await tab.button(/^Filters/).click();
  await tab.link("Search messages").click();
  await tab.button("Clear the filters").waitFor();
});

test("a phone fits any script, opens a reply in its thread, and leads back", async (t) => {
  const [me, bob] = users("me", "b".repeat(100));
  const group = await groupOf(bob, [me], "w".repeat(200));
  const [arabic, japanese] = ["مرحبا بالفريق 🎉", "明日の会議は十時です🎉"];
  await say(bob, group, arabic);
  await say(bob, group, japanese, { thread_seq: 1 });
  await say(bob, group, `${"w".repeat(400)}${"\n".repeat(30)}🎉`);
  await untilFound(server, me, "🎉", 3);
  const tab = await open(t, me, `#in=${group.conversation}`, {
    ...PHONE,
    viewport: { width: 320, height: 640 },
  });
  await tab.link("Search this chat").click();
  await tab.query.fill("🎉");
  await tab.button("Filters").click();
  await untilEqual(tab.summary, "3 messages found");
  const outside = await tab.page
    .locator("main :is(input, select, button, li, mark)")
    .evaluateAll((all) => all.filter((one) => one.getBoundingClientRect().right > 320).length);
  assert.equal(outside, 0);
  assert.deepEqual(await tab.textsOf(".found:dir(rtl)"), [arabic]);

  await tab.query.fill("会議");
  await untilEqual(() => tab.textsOf(".hits mark"), ["会議"]);
  await tab.hit(japanese).click();
  await tab.thread.locator(".text", { hasText: japanese }).waitFor();
  await tab.link("Back to the results").click();
  await untilEqual(tab.focused, japanese);
  await tab.link("Back to the chat").click();
  await tab.message(arabic).waitFor();
});

test("it searches for text that is being composed, but only after a pause, and shows no answer to an older query", async (t) => {
  const [me, bob] = users("me", "bob");
  for (const text of ["apple", "pear", "会議"]) await say(bob, { to: me }, text);
  await untilFound(server, me, "", 3, { from: bob });
  const tab = await open(t, me, "#search");
  const { page, wire } = tab;
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 5000);
  const input = await page.context().newCDPSession(page);
  for (const text of ["かい", "会議"])
    await input.send("Input.imeSetComposition", { text, selectionStart: 2, selectionEnd: 2 });
  await page.clock.runFor(1000);
  await untilEqual(tab.hits, ["会議"]);
  await input.send("Input.insertText", { text: "会議" });

  wire.held = [];
  await tab.query.clear();
  await page.keyboard.type("apple");
  await page.clock.resume();
  const passApple = await tab.nextAnswer();
  await tab.query.fill("pear");
  await tab.query.press("Enter");
  passApple();
  const passPear = await tab.nextAnswer();
  assert.deepEqual([await tab.hits(), await tab.summary()], [["会議"], "Searching…"]);
  passPear();
  await untilEqual(tab.hits, ["pear"]);
  assert.deepEqual(wire.asked, ["会議", "apple", "pear"]);
});

test("old words go at once, also from an answer that is on its way", async (t) => {
  const [me, bob] = users("me", "bob");
  const [group, left] = [await groupOf(bob, [me], "Stay"), await groupOf(bob, [me], "Go")];
  const channel = await server.api("channel.create", { actor: bob, title: "News" });
  await server.api("channel.follow", { actor: me, ...channel });
  for (const text of ["plan late", "plan deleted", "plan edited", "plan reworded"])
    await say(bob, group, text);
  await say(bob, left, "plan left");
  await say(bob, channel, "plan unfollowed");
  await say(bob, { to: me }, "plan cleared");
  await untilFound(server, me, "plan", 7);
  const tab = await open(t, me, "#search");
  const act = (type, fields) => server.api(type, { actor: bob, ...group, ...fields });

  tab.wire.held = [];
  await tab.query.fill("plan");
  const pass = await tab.nextAnswer();
  await act("message.delete", { seq: 1 });
  await say(bob, group, "after the deletion");
  await tab.row("Stay").getByText("after the deletion").waitFor();
  pass();
  await untilEqual(tab.summary, "6 messages found");

  // No later answer gets through, so only the events can do this.
  await act("message.delete", { seq: 2 });
  await act("message.edit", { seq: 3, body: { text: "nothing" } });
  await act("message.edit", { seq: 4, body: { text: "new plan" } });
  await server.api("member.remove", { ...left, users: [me] });
  await server.api("channel.unfollow", { actor: me, ...channel });
  await server.api("conversation.clear", { actor: me, to: bob });
  await untilEqual(tab.hits, ["new plan", "nothing"]);
  const passLast = await tab.nextAnswer();
  tab.wire.held = undefined;
  passLast();
  await untilEqual(tab.hits, ["new plan"]);
  await untilEqual(() => tab.textsOf(".hits mark"), ["plan"]);

  await tab.hit("new plan").click();
  await act("message.delete", { seq: 4 });
  await untilEqual(() => tab.message("new plan").count(), 0);
  await tab.page.goBack();
  await tab.page.getByText("Nothing found").waitFor();
});

test("the hits of a room that the user is not in follow it too", async (t) => {
  const [me, bob] = users("me", "bob");
  const room = await groupOf(bob, [], "Lobby", { join: "open", history: "all" });
  for (const text of numbered(3, "chess ")) await say(bob, room, text);
  await untilFound(server, me, "chess", 3, room);
  const tab = await open(t, me, `#in=${room.conversation}&search`);
  const act = (type, fields) => server.api(type, { actor: bob, ...room, ...fields });
  await tab.query.fill("chess");
  await untilEqual(() => tab.textsOf(".hits a"), Array(3).fill(`${bob} in Lobby`));
  await act("message.delete", { seq: 1 });
  await untilEqual(tab.hits, ["chess 2", "chess 1"]);
  await tab.link("People").click();
  await act("message.delete", { seq: 2 });
  await tab.page.goBack();
  await untilEqual(tab.hits, ["chess 2"]);
  await act("conversation.update", { join: "invite" });
  await tab.page.getByText("Search is not available").waitFor();
});

test("it says when it is offline, limited or incomplete, and a sign-out leaves no query", async (t) => {
  const [me, bob] = users("me", "bob");
  await say(bob, { to: me }, "secret");
  await untilFound(server, me, "secret", 1);
  const tab = await open(t, me, "#search");
  const { page, wire } = tab;
  const shown = (text) => page.locator("main :is(h2, p:not(.summary))", { hasText: text });

  await tab.onlineSwitch.click();
  await tab.query.fill("secret -zebra");
  await shown("Search needs a connection").waitFor();
  // The index of so few messages is built too fast to be caught at it.
  wire.rewrite = (answer) => ({ ...answer, incomplete: true });
  await tab.button("Go online").click();
  await shown("Some messages may be missing").waitFor();
  assert.deepEqual(await tab.hits(), ["secret"]);
  wire.rewrite = (answer) => answer;
  await tab.button("Search again").click();
  await shown("Some messages may be missing").waitFor({ state: "detached" });

  await server.setQuota(me, "read", "1/h", 5);
  await until(async () => {
    await tab.query.press("Enter");
    return (await shown("You have reached a limit. Try again in").count()) > 0;
  });
  await server.unsetQuota(me, "read");
  await until(async () => {
    if (await tab.button("Try again").isVisible()) await tab.query.press("Enter");
    return (await tab.hits()).length === 1;
  });

  assert.doesNotMatch(page.url() + (await tab.stored()), /zebra/);
  await tab.button("Sign out").click();
  await page.getByLabel("Your name").fill(me);
  await page.keyboard.press("Enter");
  await tab.link("Search messages").click();
  assert.equal(await tab.query.inputValue(), "");
});

test("search that is denied has no control, and search that is off says so", async (t) => {
  const tabOn = async (flags) => {
    const strict = await new Server(flags, false).start();
    t.after(() => strict.remove());
    return open(t, "alice", "#search", {}, strict);
  };
  const [denied, off] = await Promise.all(["--deny message.list", "--search off"].map(tabOn));
  await denied.page.getByText("Search is not available").waitFor();
  assert.equal(await denied.link("Search messages").count(), 0);
  await off.query.fill("anything");
  await off.page.locator(".empty", { hasText: "Search is off on this server." }).waitFor();
});
