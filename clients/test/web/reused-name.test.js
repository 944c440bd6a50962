// An erased user's name passes to someone else, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();
const profile = browserForFile();

const say = (actor, to, body) => server.api("message.send", { actor, to, body });
const readBy = async (actor, to) =>
  (await server.api("message.list", { actor, to })).messages.map(({ body }) => body.text ?? body);

/** A new user's tab, open at their chat with `peer`. It has one message, by default theirs. */
async function chatWith(t, peer, isMine = true) {
  const [name] = users("ben");
  await (isMine ? say(name, peer, "old") : say(peer, name, "old"));
  const tab = await Tab.open(await profile(t), `127.0.0.1:${server.port}`, name, `#to=${peer}`);
  await untilEqual(tab.texts, ["old"]);
  return Object.assign(tab, { name });
}

test("what was written offline for an erased user is not sent, across reloads too", async (t) => {
  const [ed] = users("ed");
  const [plain, reloaded, late] = [
    await chatWith(t, ed),
    await chatWith(t, ed),
    await chatWith(t, ed),
  ];
  const unanswered = await chatWith(t, ed, false);
  for (const tab of [plain, reloaded, late, unanswered]) {
    await tab.onlineSwitch.click();
    if (tab === late) await tab.page.reload();
    await tab.write("private");
    if (tab === reloaded) await tab.page.reload();
  }
  await server.erase(ed);

  for (const tab of [plain, reloaded, late]) {
    await tab.onlineSwitch.click();
    for (const step of [() => {}, () => tab.page.reload()]) {
      await step();
      await untilEqual(tab.marks, ["Sent", "Not sent"]);
      await untilEqual(() => tab.textsOf("h1, .row .title"), ["Deleted user", "Deleted user"]);
    }
    assert.deepEqual(await readBy(ed, tab.name), []);
  }
  // With no message of the user's own in it, the conversation was erased with its peer.
  await unanswered.onlineSwitch.click();
  await untilEqual(unanswered.marks, ["Not sent"]);
  await untilEqual(() => unanswered.textsOf(".row .title"), ["Unsent"]);
  assert.deepEqual(await readBy(ed, unanswered.name), []);
});

test("the name's next holder gets no old draft, and begins below a line", async (t) => {
  const [ed] = users("ed");
  const [watching, elsewhere, offline] = [
    await chatWith(t, ed),
    await chatWith(t, ed),
    await chatWith(t, ed),
  ];
  const tabs = [watching, elsewhere, offline];
  for (const tab of tabs) await tab.composer.fill("private");
  await elsewhere.page.getByRole("link", { name: "Feed" }).click();
  await offline.onlineSwitch.click();
  await server.erase(ed);

  for (const tab of tabs) {
    await say(ed, tab.name, "new");
    await tab.page.reload();
    if (tab === offline) await tab.onlineSwitch.click();
    await tab.row(ed).click();
    await untilEqual(
      () => tab.textsOf(".message .text, .new-peer"),
      [
        "old",
        `The name ${ed} now belongs to a new account, which cannot read the messages above.`,
        "new",
      ],
    );
    assert.equal(await tab.composer.inputValue(), "");
    await tab.composer.fill("welcome");
    await tab.page.reload();
    await untilEqual(tab.texts, ["old", "new"]);
    await tab.composer.press("Enter");
    await until(() => server.api("receipt.mark", { actor: ed, to: tab.name, read_seq: 3 }));
    await untilEqual(tab.marks, ["Sent", "Read"]);
    assert.deepEqual(await readBy(ed, tab.name), ["new", "welcome"]);
  }
  const newcomer = await Tab.open(
    await profile(t),
    `127.0.0.1:${server.port}`,
    ed,
    `#to=${watching.name}`,
  );
  await untilEqual(() => newcomer.textsOf(".message .text, .new-peer"), ["new", "welcome"]);
});
