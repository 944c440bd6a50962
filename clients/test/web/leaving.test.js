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
  await tab.button("Details").click();
  const question = async () => {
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

test("an open group's only owner is warned before leaving", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: alice, members: [], join: "open" });
  await server.api("conversation.join", { actor: bob, ...group });
  const tab = await open(t, alice, `#in=${group.conversation}`);
  await tab.button("Details").click();
  await tab.button("Leave").click();
  await tab.page.getByText("may be left with no owner").waitFor();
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

test("a send to a group that the user was removed from has a row until it is discarded", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: alice, members: [bob], title: "Trip" });
  const tab = await open(t, bob, `#in=${group.conversation}`);
  await tab.row("Trip").waitFor();
  await tab.onlineSwitch.click();
  await tab.write("a long letter");
  await server.api("member.remove", { ...group, users: [bob] });
  await tab.onlineSwitch.click();
  await untilEqual(tab.marks, ["Not sent"]);
  await tab.page.getByRole("link", { name: "Tidings" }).click();
  await tab.page.reload();
  await tab.row("Unsent").click();
  await tab.page.getByText("you are no longer in it").waitFor();
  assert.deepEqual(await tab.texts(), ["a long letter"]);
  await tab.button("Discard").click();
  await untilEqual(() => tab.textsOf(".row"), []);
  await until(() => tab.page.evaluate(() => !JSON.stringify(localStorage).includes("letter")));
});

test("someone who joins a group has not read what was sent before", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const group = await server.api("group.create", { actor: alice, members: [] });
  const tab = await open(t, alice, `#in=${group.conversation}`);
  await tab.write("before");
  await untilEqual(tab.marks, ["Sent"]);
  await server.api("member.add", { ...group, users: [bob] });
  await tab.write("after");
  await until(() => server.api("receipt.mark", { actor: bob, ...group, read_seq: 2 }));
  await untilEqual(tab.marks, ["Sent", "Read"]);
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
