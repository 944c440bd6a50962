// Reports, timeouts, bans and slow mode, in Chromium against the real server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

/** An open group, and the tabs of its owner and of one member. */
async function room(t) {
  const [alice, bob] = users("alice", "bob");
  const fields = { actor: alice, members: [bob], title: "Team", join: "open", history: "all" };
  const group = await server.api("group.create", fields);
  const open = async (user) =>
    Tab.open(await profile(t), `127.0.0.1:${server.port}`, user, `#in=${group.conversation}`);
  return { alice, bob, group, owner: await open(alice), member: await open(bob) };
}

async function press(tab, ...names) {
  for (const name of names)
    await tab.page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
}

test("an admin sees a report's evidence after an edit, deletes the message and resolves it", async (t) => {
  const { bob, group, owner, member } = await room(t);
  await server.api("conversation.join", { actor: "mallory", ...group });
  await server.api("message.send", {
    actor: "mallory",
    ...group,
    body: { text: "<i>Buy</i> now" },
  });
  await member.act("Buy", "Report");
  await member.page.keyboard.type("spam\n");
  await untilEqual(member.toast, "Your report was sent.");
  await server.api("message.edit", { actor: "mallory", ...group, seq: 1, body: { text: "Hello" } });

  await owner.button("See reports").click();
  await untilEqual(
    () => owner.textsOf(".report :is(.tag, .evidence)"),
    ["edited since", "<i>Buy</i> now"],
  );
  assert.match(
    (await owner.textsOf(".report .note"))[0],
    new RegExp(`^Reported by ${bob}, .*: spam$`),
  );
  await press(owner, "Delete message", "Delete");
  await untilEqual(member.texts, ["Message deleted"]);
  await press(owner, "Resolve");
  await owner.page.getByText("No open reports").waitFor();
  await press(owner, "Resolved");
  await untilEqual(() => owner.textsOf(".evidence"), ["<i>Buy</i> now"]);
  assert.equal(await member.button("See reports").count(), 0);
});

test("a user is told of a timeout and of a ban, and can write again when each ends", async (t) => {
  const { bob, group, owner, member } = await room(t);
  const controls = () =>
    member.page.locator(".actions button").evaluateAll((all) => all.map(({ title }) => title));
  await member.write("Hi");
  await owner.page.getByRole("button", { name: bob }).click();
  await press(owner, "Time out", "1 day", "Time out", "Close");
  await member.page.getByText(/You are timed out until .*You can read/).waitFor();
  assert.deepEqual(await controls(), ["Delete"]);
  await server.api("member.timeout", { ...group, users: [bob], until: Date.now() + 1000 });
  await member.composer.waitFor();
  assert.ok((await controls()).includes("Edit"));

  await owner.page.getByRole("button", { name: bob }).click();
  await press(owner, "Ban", "Ban", "Close");
  await member.page.locator("main").getByText("You are banned from this conversation.").waitFor();
  assert.deepEqual([await member.texts(), await member.button("Join").count()], [[], 0]);
  await member.button("Check again").click();
  await untilEqual(member.toast, "You are still banned.");
  await owner.button("Details").click();
  await press(owner, "Timeouts and bans", `Lift for ${bob}`);
  await owner.page.getByText("Nobody is timed out or banned").waitFor();
  await member.button("Check again").click();
  await member.button("Join").click();
  await member.composer.waitFor();
});

test("slow mode counts down in a member's composer, and keeps what they write", async (t) => {
  const { group, owner, member } = await room(t);
  await owner.button("Details").click();
  await press(owner, "Room settings", "1 min", "Back", "Close");
  await member.page.getByText("Slow mode: one message every 1 minute.").waitFor();
  await member.write("one");
  await member.page.getByText(/you can write again in 5\d seconds/).waitFor();
  await member.write("two");
  assert.equal(await member.button("Send").isDisabled(), true);
  assert.equal(await owner.page.getByRole("timer").count(), 0);
  await server.api("conversation.update", { ...group, slow_mode_ms: 2000 });
  await member.button("Send").click();
  await untilEqual(owner.texts, ["one", "two"]);
});

test("a long queue of reports keeps its pages, folds a crowd, and leaves one's own to others", async (t) => {
  const [alice, bob, ...crowd] = users("alice", "bob", ...numbered(60));
  const group = await server.api("group.create", { actor: alice, members: [bob, ...crowd] });
  const say = (actor) => server.api("message.send", { actor, ...group, body: { text: "Spam" } });
  const report = (actor, { seq }) => server.api("message.report", { actor, ...group, seq });
  const [own, worst, ...others] = await Promise.all([alice, bob, ...crowd].map(say));
  await Promise.all(others.slice(1).map((message) => report(bob, message)));
  await Promise.all(crowd.slice(0, 40).map((user) => report(user, worst)));
  await report(bob, own);
  const address = `127.0.0.1:${server.port}`;
  const tab = await Tab.open(await profile(t), address, alice, `#in=${group.conversation}`);
  await tab.page.getByText(/^\d+\+ messages are reported/).waitFor();
  await tab.button("See reports").click();
  const cards = tab.page.locator(".report");
  const mine = cards.filter({ hasText: "somebody else has to resolve it" });
  await mine.waitFor();
  assert.deepEqual(await mine.getByRole("button").allTextContents(), ["Delete message"]);
  await press(tab, "Show more");
  await untilEqual(() => cards.count(), 61);
  const crowded = cards.filter({ hasText: "37 more reports" });
  assert.ok((await crowded.boundingBox()).height < 400);
  await cards.last().getByRole("button", { name: "Resolve" }).click();
  await untilEqual(() => cards.count(), 60);
  await report(bob, others[0]);
  await untilEqual(() => cards.count(), 61);
});

test("a send that the hook holds back shows why and for how long, and can be taken back", async (t) => {
  const verdict = { action: "reject", message: "too many links", retry_after_ms: 50_000 };
  const hook = createServer((_, response) =>
    response.setHeader("content-type", "application/json").end(JSON.stringify(verdict)),
  );
  await once(hook.listen(0, "127.0.0.1"), "listening");
  t.after(() => hook.close().closeAllConnections());
  const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
  const flags = `--before-send-url http://127.0.0.1:${hook.address().port}/ --webhook-secret ${secret}`;
  const context = await profile(t);
  const hooked = await new Server(flags, false).start();
  t.after(() => hooked.remove());
  const tab = await Tab.open(context, `127.0.0.1:${hooked.port}`, "alice", "#to=bob");
  await tab.write("Hello");
  await tab
    .message("Hello")
    .getByText(/Too many links\. Trying again in [1-4]\d seconds/)
    .waitFor();
  await tab.button("Do not send").click();
  await untilEqual(() => tab.composer.inputValue(), "Hello");
});
