// What the web chat shows when someone leaves, blocks or is erased, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();
const profile = browserForFile();

const open = async (t, user, hash) =>
  Tab.open(await profile(t), `127.0.0.1:${server.port}`, user, hash);

test("a channel's last owner is warned before unfollowing, unless an admin will succeed", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const channel = await server.api("channel.create", { actor: alice, title: "News" });
  await server.api("channel.follow", { actor: bob, ...channel });
  const tab = await open(t, alice, `#in=${channel.conversation}`);
  const question = async () => {
    await tab.button("Details").click();
    await tab.button("Unfollow").click();
    await tab.page.getByText("Unfollow this channel?").waitFor();
    return (await tab.textsOf("dialog .sheet p")).join();
  };
  const roles = async () =>
    (await server.api("member.list", channel)).members.map(({ user, role }) => [user, role]);

  assert.match(await question(), /last owner, and it has no admin.*nobody can post/);
  await tab.button("Cancel").click();
  assert.deepEqual(await roles(), [
    [alice, "owner"],
    [bob, "member"],
  ]);
  await server.api("member.role", { ...channel, users: [bob], role: "admin" });
  assert.equal(await question(), "You lose any role that you have in it.");
  await tab.button("Unfollow").click();
  await untilEqual(roles, [[bob, "owner"]]);
});

test("a chat with an erased user keeps one's own messages, and takes no more", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await server.api("message.send", { actor: bob, to: alice, body: "his" });
  const tab = await open(t, alice, `#to=${bob}`);
  await tab.write("mine");
  await untilEqual(() => server.history(bob, { to: alice }), ["his", { text: "mine" }]);
  await tab.row(bob).waitFor();
  await server.api("user.erase", { user: bob });
  for (const step of [() => {}, () => tab.page.reload()]) {
    await step();
    await tab.page.getByText("This user has been deleted.").waitFor();
    await untilEqual(tab.texts, ["Message deleted", "mine"]);
    assert.deepEqual(await tab.textsOf("h1, .row .title"), ["Deleted user", "Deleted user"]);
    assert.equal(await tab.composer.count(), 0);
    await until(async () => !(await tab.page.content()).includes(bob));
  }
});

test("someone who is blocked clears the badge by opening the chat, and can mute it", async (t) => {
  const [ann, ben] = users("ann", "ben");
  await server.api("message.send", { actor: ann, to: ben, body: "bye" });
  await server.api("block.add", { actor: ann, user: ben });
  const tab = await open(t, ben);
  await untilEqual(() => tab.textsOf(".row .badge"), ["1 unread"]);
  await tab.row(ann).click();
  await untilEqual(() => tab.textsOf(".row .badge"), []);
  await tab.button("Details").click();
  await tab.button("Mute").click();
  await tab.button("Unmute").waitFor();
});
