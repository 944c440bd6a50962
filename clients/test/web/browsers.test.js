// The web chat's main flows, in Firefox and WebKit against the real server.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MIB, png } from "../support/files.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";
import { BROWSERS, browserForSuite, Key } from "../support/webdriver.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const say = (actor, to, text) => server.api("message.send", { actor, to, body: { text } });
const history = async (actor, to) => (await server.history(actor, { to })).map(({ text }) => text);

for (const [name, Browser] of Object.entries(BROWSERS)) {
  describe(name, () => flows(browserForSuite(Browser, server)));
}

function flows(newTab) {
  const open = async (t, user, hash) => (await newTab(t)).open(user, hash);

  /** The details of a group that is too large for the window. */
  async function openDetails(t) {
    const [alice, ...members] = users("alice", ...numbered(30, "member"));
    await server.api("group.create", { actor: alice, title: "Trip", members });
    const tab = await open(t, alice);
    await tab.click(".row", { text: "Trip" });
    await tab.press("Details");
    await until(async () => (await tab.textsOf(".members li")).length === 31);
    return tab;
  }

  test("a newcomer signs in through the form, and is still signed in after a reload", async (t) => {
    const [tab, [alice]] = [await newTab(t), users("alice")];
    await tab.goto();
    await tab.fill("Your name", alice);
    await tab.press("Start chatting");
    await tab.untilOnline();
    await tab.reload();
    await tab.untilOnline();
    assert.deepEqual(await tab.textsOf(".account strong"), [alice]);
  });

  test("messages go both ways in a direct chat, and are marked as read", async (t) => {
    const [alice, bob] = users("alice", "bob");
    const tab = await open(t, alice);
    await say(bob, alice, "Hello");
    await untilEqual(() => tab.textsOf(".row .badge"), ["1 unread"]);
    await tab.click(".row", { text: bob });
    await untilEqual(tab.texts, ["Hello"]);
    await untilEqual(() => tab.textsOf(".row .badge"), []);
    await until(async () => {
      const entry = await server.api("conversation.get", { actor: alice, to: bob });
      return entry.read_seq === 1;
    });

    await tab.write("Hi, Bob!");
    await untilEqual(() => history(bob, alice), ["Hello", "Hi, Bob!"]);
    await untilEqual(tab.marks, ["Sent"]);
    await server.api("receipt.mark", { actor: bob, to: alice, read_seq: 2 });
    await untilEqual(tab.marks, ["Read"]);
    await say(bob, alice, "Bye");
    await untilEqual(tab.texts, ["Hello", "Hi, Bob!", "Bye"]);
  });

  test("a user replies, edits, reacts and deletes", async (t) => {
    const [alice, bob] = users("alice", "bob");
    await say(bob, alice, "When?");
    await say(alice, bob, "Oops");
    const tab = await open(t, alice, `#to=${bob}`);
    await tab.act("When?", "Reply");
    await tab.type("Fridy", Key.ENTER);
    await untilEqual(() => tab.textsOf(".quote span"), ["When?"]);
    await tab.act("Fridy", "Edit");
    await tab.find("button", { name: "Save" });
    await tab.write("Friday");
    await untilEqual(tab.texts, ["When?", "Oops", "Friday"]);
    await tab.act("When?", "React");
    await tab.press("👍");
    await untilEqual(() => tab.textsOf(".chip"), ["👍 1"]);
    await tab.act("Oops", "Delete");
    await tab.find("h2", { name: "Delete this message?" });
    await tab.press("Delete");
    await untilEqual(tab.texts, ["When?", "Message deleted", "Friday"]);

    await tab.reload();
    await untilEqual(tab.texts, ["When?", "Message deleted", "Friday"]);
    await untilEqual(() => tab.textsOf(".chip, .quote span"), ["👍 1", "When?"]);
  });

  test("an upload shows its progress and resumes after a cut, and its picture is shown", async (t) => {
    const [alice, bob] = users("alice", "bob");
    const tab = await open(t, alice, `#to=${bob}`);
    tab.proxy.stallUploadsAt = MIB;
    await tab.find("button", { name: "Attach files" });
    await tab.run(
      (bytes, size) => {
        const [data, input] = [new DataTransfer(), document.querySelector("[type=file]")];
        data.items.add(new File([new Uint8Array(size)], "zeros"));
        data.items.add(new File([new Uint8Array(bytes)], "a.png", { type: "image/png" }));
        input.files = data.files;
        input.dispatchEvent(new Event("change"));
      },
      [...png(30, 20)],
      2 * MIB,
    );
    await tab.press("Send");
    // No request has been answered, so only the browser can have told of this progress.
    await until(() => tab.run(() => document.querySelector("progress").value > 0));
    await until(() => tab.proxy.uploadedBytes === MIB);
    tab.proxy.stallUploadsAt = Infinity;
    tab.proxy.cut();
    await tab.find("button .thumbnail[data-loaded]");
    await tab.press("Open the picture a.png");
    await tab.find(".original[data-loaded]");
  });

  test("a group's details open, scroll and close", async (t) => {
    const tab = await openDetails(t);
    const lastMember = await tab.find(".members li:last-child");
    assert.equal(await tab.run(isInSight, lastMember), false);
    await tab.wheel(".sheet-body", 3000);
    await until(() => tab.run(isInSight, lastMember));

    await tab.press("Close");
    await untilEqual(() => tab.textsOf("dialog[open]"), []);
    await tab.press("Details");
    await tab.find(".members");
    await tab.type(Key.ESCAPE);
    await untilEqual(() => tab.textsOf("dialog[open]"), []);
    await untilEqual(() => tab.run(() => document.activeElement.ariaLabel), "Details");
  });

  test("the last buttons of a tall dialog can be reached", async (t) => {
    const tab = await openDetails(t);
    const overhang = await tab.run(
      () => document.querySelector("dialog").getBoundingClientRect().bottom - innerHeight,
    );
    assert.ok(overhang <= 0, `it ends ${overhang} pixels below the window`);
    await tab.click(".members li:last-child button");
    await tab.find("button", { name: "Remove from group" });
  });

  test("scrolling up loads older history, and what is being read stays in place", async (t) => {
    const [alice, bob] = users("alice", "bob");
    for (const text of numbered(120, "#")) await say(bob, alice, text);
    await server.api("receipt.mark", { actor: alice, to: bob, read_seq: 120 });
    const tab = await open(t, alice, `#to=${bob}`);
    await until(async () => (await tab.texts())[0] === "#70");

    // One script scrolls and measures, so that the older page cannot arrive in between.
    const before = await tab.run(
      (scroller) => {
        scroller.scrollTop = 0;
        return scroller.querySelector(".message .text").getBoundingClientRect().top;
      },
      await tab.find(".scroller"),
    );
    await until(async () => (await tab.texts()).includes("#60"));
    await say(bob, alice, "new");
    await untilEqual(() => tab.textsOf(".row .badge"), ["1 unread"]);
    const line = await tab.find(".message .text", { text: "#70" });
    const after = await tab.run((element) => element.getBoundingClientRect().top, line);
    assert.ok(Math.abs(after - before) < 2, `it moved from ${before} to ${after}`);

    await tab.press("Go to the latest message");
    await until(async () => tab.run(isInSight, await tab.find(".message .text", { text: "new" })));
    await untilEqual(() => tab.textsOf(".row .badge"), []);
  });

  test("a chat opens at its first unread message, and only what was in view is read", async (t) => {
    const [alice, bob] = users("alice", "bob");
    for (const text of numbered(130, "#")) await say(bob, alice, `${text}.`);
    const tab = await open(t, alice, `#to=${bob}`);
    const readSeq = async () =>
      (await server.api("conversation.get", { actor: alice, to: bob })).read_seq;
    assert.ok(await tab.run(isInSight, await tab.find(".divider.new", { text: "130 new" })));
    const first = await until(async () => (await readSeq()) || undefined);
    assert.ok(first < 30, `${first}`);
    await tab.wheel(".scroller", 200);
    await until(async () => (await readSeq()) > first);
    await tab.press("Go to the latest message");
    await until(async () =>
      tab.run(isInSight, await tab.find(".message .text", { text: "#129." })),
    );
    assert.ok((await readSeq()) < 60);
    await tab.press("Mark as read");
    await untilEqual(readSeq, 130);
  });

  test("with no network a reload shows the history, which then catches up", async (t) => {
    const [alice, bob] = users("alice", "bob");
    for (const text of ["kept", "regretted"]) await say(bob, alice, text);
    const tab = await open(t, alice, `#to=${bob}`);
    const stored = () =>
      tab.run(async () => {
        await navigator.serviceWorker.ready;
        return (await (await import("/js/src/index.js")).indexedDbStorage().load("")).join();
      });
    await until(async () => (await stored()).includes("regretted"));
    tab.proxy.cut("refuse");
    await tab.reload();
    await untilEqual(tab.texts, ["kept", "regretted"]);
    await server.api("message.delete", { actor: bob, to: alice, seq: 2 });
    await say(bob, alice, "later");
    await until(async () => (await tab.banner()).startsWith("Reconnecting"));
    tab.proxy.cut();
    await untilEqual(tab.texts, ["kept", "Message deleted", "later"]);
    await until(async () => !(await stored()).includes("regretted"));
  });

  test("what is written offline outlasts a reload, and is sent once", async (t) => {
    const [alice, bob] = users("alice", "bob");
    await say(bob, alice, "There?");
    const tab = await open(t, alice, `#to=${bob}`);
    await untilEqual(tab.texts, ["There?"]);
    await tab.press("Online");
    await tab.write("one", "two");
    await untilEqual(tab.banner, "You are offline. 2 messages waiting.");
    assert.deepEqual(await tab.marks(), ["Waiting", "Waiting"]);
    assert.deepEqual(await history(bob, alice), ["There?"]);

    await tab.reload();
    await untilEqual(tab.banner, "You are offline. 2 messages waiting.");
    await tab.write("three");
    await untilEqual(tab.marks, ["Waiting", "Waiting", "Waiting"]);
    assert.deepEqual(await history(bob, alice), ["There?"]);
    await tab.press("Go online");
    // Messages are sent in order, so a second copy would have come before the last one.
    await untilEqual(tab.marks, ["Sent", "Sent", "Sent"]);
    await untilEqual(tab.texts, ["There?", "one", "two", "three"]);
    assert.deepEqual(await history(bob, alice), ["There?", "one", "two", "three"]);
  });

  test("a narrow window shows one pane at a time, and nothing is wider than it", async (t) => {
    const [alice, bob] = users("alice", "b".repeat(100));
    await say(bob, alice, "w".repeat(500));
    const tab = await newTab(t);
    const { width } = await tab.resize(390, 844);
    await tab.open(alice);
    await tab.click(".row", { text: bob });
    for (const [selector, filter] of [
      [".message .text"],
      ["button", { name: "Details" }],
      ["textarea", { name: "Message" }],
    ]) {
      const box = await (await tab.find(selector, filter)).getRect();
      assert.ok(box.x >= 0 && box.x + box.width <= width, `${selector}: ${JSON.stringify(box)}`);
    }
    assert.equal(await tab.run(() => document.querySelector(".row").checkVisibility()), false);
    await tab.press("Back to the list");
    await tab.find(".row", { text: bob });
  });

  // Without this, the other tests could pass only because errors went unnoticed.
  test("a page's errors and breaches of its policy are noticed, also across a reload", async (t) => {
    const tab = await open(t, users("alice")[0]);
    await tab.run(() => {
      reportError(new Error("thrown"));
      document.body.append(Object.assign(new Image(), { src: "http://127.0.0.1:9/" }));
    });
    await until(() => tab.run(() => window.name.split("\n").length === 3));
    await tab.reload();
    const errors = await tab.takeErrors();
    assert.equal(errors.length, 2, errors.join("\n"));
    assert.match(errors[0], /thrown/);
    assert.match(errors[1], /breaks img-src/);
  });
}

/** Runs in the page. Whether the middle of the element is neither scrolled away nor covered. */
function isInSight(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}
