// Only what was on screen is read, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { client } from "../support/clients.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 10000/s --burst 10000");
const profile = browserForFile();

const open = async (t, user, hash) =>
  Tab.open(await profile(t), `127.0.0.1:${server.port}`, user, hash);

/** Bob has written `count` messages, each of which has its `seq` as its text. */
async function chatWith(t, count, read, suffix = "") {
  const [alice, bob] = users("alice", "bob");
  const writer = client(t, server, bob);
  let last = 0;
  const write = (count, fields) =>
    Promise.all(
      numbered(count).map(() => writer.message.send({ to: alice, body: `${++last}`, ...fields })),
    );
  await write(count);
  if (read) await server.api("receipt.mark", { actor: alice, to: bob, read_seq: read });
  const tab = await open(t, alice, `#to=${bob}${suffix}`);
  const readSeq = async () =>
    (await server.api("conversation.get", { actor: alice, to: bob })).read_seq;
  const inView = async () => (await tab.inView()).map(Number);
  /** The line and its message are at the top, and the mark is at the last message in view. */
  const assertReadsFrom = async (seq, line) => {
    await untilEqual(() => tab.textsOf(".divider.new"), [line]);
    const { y } = await tab.page.locator(".divider.new").boundingBox();
    assert.ok(y > 64 && y < 200, `${y}`);
    await until(
      async () => (await readSeq()) > seq && (await readSeq()) === (await inView()).at(-1),
    );
    assert.ok((await inView()).includes(seq));
  };
  await until(async () => (await inView()).length > 0);
  return { tab, write, readSeq, inView, assertReadsFrom };
}

test("130 unread open at the first, and are read as they are scrolled through", async (t) => {
  const { tab, readSeq, assertReadsFrom } = await chatWith(t, 200, 70);
  await assertReadsFrom(71, "130 new messages");
  await tab.scroll(0.9);
  await until(async () => (await readSeq()) > 90);
  await until(async () => (await tab.scroll(0.9)) ?? (await readSeq()) === 200);
  await untilEqual(tab.badges, []);
});

test("what is jumped over stays unread, even after an answer, and a bar leads back to it", async (t) => {
  const { tab, readSeq, inView, assertReadsFrom } = await chatWith(t, 200, 70);
  await assertReadsFrom(71, "130 new messages");
  const read = await readSeq();
  await tab.button("Go to the latest message").click();
  await until(async () => (await inView()).includes(200));
  await tab.write("201");
  await untilEqual(tab.marks, ["Sent"]);
  assert.equal(await readSeq(), read);
  await tab.button(`${200 - read} unread messages`).click();
  await until(async () => (await inView()).includes(read + 1) && (await readSeq()) > read);
  await tab.button("Go to the latest message").click();
  await tab.button("Mark as read").click();
  await untilEqual(tab.badges, []);
  assert.equal(await tab.button("Mark as read").count(), 0);
});

test("40 that arrive while the chat is offline, hidden or covered start at a line", async (t) => {
  const { tab, write, readSeq, inView, assertReadsFrom } = await chatWith(t, 30, 30);
  const absences = [
    () => tab.onlineSwitch.click(),
    (isAway) => tab.setHidden(isAway),
    (isAway) => tab.button(isAway ? "Settings" : "Close").click(),
  ];
  for (const [index, setAway] of absences.entries()) {
    const read = 30 + 40 * index;
    await setAway(true);
    await write(40);
    if (index > 0) await untilEqual(tab.badges, ["40 unread"]);
    assert.equal(await readSeq(), read);
    await setAway(false);
    await assertReadsFrom(read + 1, "40 new messages");
    await until(async () => (await tab.scroll(0.9)) ?? (await readSeq()) === read + 40);
    await tab.scroll(1);
  }
  for (const seq of [151, 152]) {
    await write(1);
    await untilEqual(async () => [(await inView()).at(-1), await readSeq()], [seq, seq]);
  }
});

test("a burst before the user's eyes is scrolled through, and a flood waits under a line", async (t) => {
  const { tab, write, readSeq, inView, assertReadsFrom } = await chatWith(t, 30, 30);
  // Frames that were held up arrive all at once.
  const burst = async (count) => {
    await tab.page.evaluate(() => Object.assign(globalThis, { held: [] }));
    await write(count);
    await tab.page.waitForFunction(
      (count) =>
        globalThis.held
          .flatMap(({ frame }) => frame.events ?? [])
          .filter(({ type }) => type === "message").length === count,
      count,
    );
    await tab.page.evaluate(() => {
      const { held } = globalThis;
      globalThis.held = undefined;
      for (const { deliver } of held) deliver();
    });
  };
  await tab.page.addInitScript(() => {
    const { addEventListener } = WebSocket.prototype;
    WebSocket.prototype.addEventListener = function (type, listener) {
      addEventListener.call(this, type, (event) => {
        const deliver = () => listener(event);
        if (type === "message" && globalThis.held)
          globalThis.held.push({ frame: JSON.parse(event.data), deliver });
        else deliver();
      });
    };
  });
  await tab.page.reload();
  await tab.untilOnline();
  await write(1);
  await untilEqual(readSeq, 31);
  await burst(40);
  await untilEqual(async () => [(await inView()).at(-1), await readSeq()], [71, 71]);
  await burst(100);
  await assertReadsFrom(72, "100 new messages");
});

test("the keyboard reads on from what is in view", async (t) => {
  const { tab, readSeq, inView, assertReadsFrom } = await chatWith(t, 200, 0);
  await assertReadsFrom(1, "Today · 200 new messages");
  await tab.composer.press("PageDown");
  await until(async () => (await readSeq()) > 20 && (await readSeq()) === (await inView()).at(-1));
  const read = await readSeq();
  await tab.page.keyboard.press("Shift+Tab");
  assert.equal(await tab.page.evaluate(() => document.activeElement.id), `message-${read}`);
  await tab.page.keyboard.press("End");
  await until(async () => (await inView()).includes(200));
});

test("offline, reading clears the badge, and a jump that cannot be made is not made later", async (t) => {
  const { tab, write, readSeq, inView } = await chatWith(t, 300, 300);
  await tab.setHidden(true);
  await write(2);
  await write(1, { reply_to_seq: 5 });
  await tab.page.locator("button.quote").waitFor();
  await tab.onlineSwitch.click();
  await tab.setHidden(false);
  await untilEqual(tab.badges, []);
  await until(async () => /readMarks[^}]*303/.test(await tab.stored()));
  await tab.page.reload();
  await tab.page.locator("button.quote").click();
  await untilEqual(tab.toast, "Those messages load when you are back online.");
  assert.deepEqual([await tab.badges(), await readSeq()], [[], 300]);
  await tab.onlineSwitch.click();
  await untilEqual(readSeq, 303);
  assert.ok((await inView()).includes(303));
});

test("turning the phone keeps the place, and keeps to the end", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const say = (text) =>
    server.api("message.send", { actor: bob, to: alice, body: `${text} ${"word ".repeat(30)}` });
  for (const text of numbered(100)) await say(text);
  await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 60 });
  const tab = await open(t, alice, `#to=${bob}`);
  const inView = async () => (await tab.inView()).map((text) => Number.parseInt(text, 10));
  const turn = async (check) => {
    for (const [width, height] of [
      [390, 844],
      [844, 390],
      [390, 844],
    ]) {
      await tab.page.setViewportSize({ width, height });
      await tab.scroll(0);
      await until(async () => check(await inView()));
    }
  };
  await until(async () => (await inView()).includes(60));
  await turn((seen) => seen.includes(60));
  await tab.button("Go to the latest message").click();
  await until(async () => (await inView()).includes(99));
  await turn((seen) => seen.includes(99));
  await say(100);
  await until(async () => (await inView()).includes(100));
});

test("what is written offline shows, although the end of the chat is not loaded", async (t) => {
  const { tab } = await chatWith(t, 300, 300, "&at=100");
  await tab.onlineSwitch.click();
  await tab.write("301");
  await until(async () => (await tab.inView()).includes("301"));
  await tab.onlineSwitch.click();
  await untilEqual(async () => (await tab.inView()).slice(-2), ["300", "301"]);
});

test("screenfuls of people who joined can be scrolled through", async (t) => {
  const [alice, ...others] = users("alice", ...numbered(60));
  const group = await server.api("group.create", { actor: alice, members: [] });
  await server.api("message.send", { actor: alice, ...group, body: "first" });
  for (const user of others) await server.api("member.add", { ...group, users: [user] });
  const tab = await open(t, alice, `#in=${group.conversation}`);
  const scrollTop = () => tab.page.locator(".scroller").evaluate(({ scrollTop }) => scrollTop);
  const atEnd = await until(async () => (await scrollTop()) || undefined);
  await tab.scroll(-0.5);
  await tab.composer.fill("this draws the page again");
  assert.ok((await scrollTop()) < atEnd - 200);
});

test("scrolling up loads older history, and what is being read stays in place", async (t) => {
  const { tab, write, inView } = await chatWith(t, 120, 120);
  const top = async () => (await tab.page.locator("#bubble-71").boundingBox()).y;
  const before = await tab.page.locator(".scroller").evaluate((scroller) => {
    scroller.scrollTop = 0;
    return scroller.querySelector("#bubble-71").getBoundingClientRect().top;
  });
  await tab.page.locator("#bubble-55").waitFor();
  await write(1);
  await untilEqual(tab.badges, ["1 unread"]);
  assert.ok(Math.abs((await top()) - before) < 2);
  await until(async () => (await tab.scroll(-2)) ?? (await inView()).includes(1));
  await tab.button("Go to the latest message").click();
  await untilEqual(tab.badges, []);
});

test("a link opens at its message, and a chat is marked as unread from any message", async (t) => {
  const { tab, readSeq, inView } = await chatWith(t, 300, 300, "&at=120");
  assert.ok((await inView()).includes(120));
  assert.doesNotMatch(tab.page.url(), /at=/);
  await tab.act("121", "Mark unread from here");
  await untilEqual(async () => [await tab.badges(), await readSeq()], [["180 unread"], 120]);
});

test("with 10,000 messages loaded, the page holds a few screens of them, and skips none", async (t) => {
  const { tab, inView } = await chatWith(t, 10_000, 10_000);
  const walk = (direction) =>
    tab.page.locator(".scroller").evaluate(async (scroller, direction) => {
      const [passed, goal] = [new Set(), direction < 0 ? "1" : "10000"];
      let most = 0;
      while (!passed.has(goal)) {
        const drawn = scroller.querySelectorAll(".bubble .text");
        for (const { textContent } of drawn) passed.add(textContent);
        most = Math.max(most, drawn.length);
        scroller.scrollTop = direction < 0 ? 0 : scroller.scrollHeight;
        await new Promise(requestAnimationFrame);
      }
      return [passed.size, most < 200];
    }, direction);
  assert.deepEqual(await walk(-1), [10_000, true]);
  await tab.onlineSwitch.click();
  await tab.composer.pressSequentially("typed");
  await tab.button("Go to the latest message").click();
  await until(async () => (await inView()).includes(10_000));
  assert.equal(await tab.composer.inputValue(), "typed");
});

test("the feed reads only the posts that were in view, and Back returns to the same place", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const channel = await server.api("channel.create", { actor: bob, title: "News" });
  await server.api("channel.follow", { actor: alice, ...channel });
  for (const body of numbered(70))
    await server.api("message.send", { actor: bob, ...channel, body });
  const other = await server.api("channel.create", { actor: bob, title: "Brief" });
  await server.api("channel.follow", { actor: alice, ...other });
  await server.api("message.send", { actor: bob, ...other, body: "top" });
  const tab = await open(t, alice, "#feed");
  await untilEqual(tab.badges, ["70 unread"]);

  await until(async () => (await tab.scroll(0.8)) ?? (await tab.inView()).includes("10"));
  const place = await tab.inView();
  await tab.row("Brief").click();
  await untilEqual(tab.texts, ["top"]);
  await tab.page.goBack();
  await untilEqual(() => tab.inView(), place);
  assert.deepEqual(await tab.badges(), ["70 unread"]);
  await until(async () => (await tab.scroll(0.8)) ?? (await tab.badges()).length === 0);
});
