// Stages a conversation and draws the README's picture: `npm run screenshots`.
// With a folder as its argument, it also draws every other view there, to look them over.

import { join } from "node:path";
import { ROOT } from "../tools/paths.js";
import { launch, Tab } from "./support/browser.js";
import { Server } from "./support/server.js";

const folder = process.argv[2];
const server = await new Server("", false).start();
const browser = await launch();
const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });
const react = (actor, chat, seq, reaction) =>
  server.api("message.react", { actor, ...chat, seq, reaction });

async function open(user, options, hash) {
  const context = await browser.newContext({
    viewport: { width: 1120, height: 680 },
    locale: "en-GB",
    ...options,
  });
  context.on("weberror", (fault) => console.error(fault.error()));
  return Tab.open(context, `127.0.0.1:${server.port}`, user, hash);
}

async function draw({ page }, name, awaited) {
  await page.getByText(awaited).filter({ visible: true }).first().waitFor();
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), animations: "disabled" });
}

async function stage() {
  const news = await server.api("channel.create", { actor: "erin", title: "Announcements" });
  await server.api("channel.create", { actor: "dave", title: "Lunch club" });
  await server.api("channel.follow", { actor: "alice", ...news });
  await say("erin", news, "The office is closed on Friday. Have a good long weekend!");
  await say("erin", news, "Version 2.4 is out, with offline drafts and faster search.");
  await react("alice", news, 2, "🎉");
  await say("alice", { to: "dave" }, "Thanks, that fixed it.");
  await say("carol", { to: "alice" }, "Do you have a minute?");
  await say("carol", { to: "alice" }, "It's about the new icons");
  await say("alice", { to: "bob" }, "Lunch at noon?");
  await say("bob", { to: "alice" }, "Sounds good, see you there");
  await server.api("receipt.mark", { actor: "alice", to: "bob", read_seq: 2 });
  const group = await server.api("group.create", {
    actor: "alice",
    title: "Launch crew",
    members: ["bob", "carol"],
  });
  await say("bob", group, "Morning! The release candidate is on staging.");
  await say("bob", group, "Could someone try it on a bad connection?");
  await say("alice", group, "I'm on a train, so that's me.");
  await say(
    "alice",
    group,
    "Wrote five messages in a tunnel. All of them arrived, once and in order.",
  );
  await react("bob", group, 4, "🎉");
  await react("carol", group, 4, "🎉");
  await react("carol", group, 4, "👍");
  await say("carol", group, "Then let's ship it this afternoon.", { reply_to_seq: 4 });
  await server.api("receipt.mark", { actor: "bob", ...group, read_seq: 5 });
  await server.api("receipt.mark", { actor: "alice", ...group, read_seq: 5 });
  return group;
}

async function drawTheRest(tab, prefix) {
  const { page } = tab;
  await tab.message("ship it").locator(".text").click();
  await draw(tab, `${prefix}-chat`, "ship it");
  await tab.button("Details").click();
  await draw(tab, `${prefix}-details`, "Add people");
  await page.keyboard.press("Escape");
  await page.locator(".switch").dispatchEvent("click");
  await tab.composer.fill("Writing the notes now");
  await tab.button("Send").click();
  await tab.act("ship it", "Reply");
  await draw(tab, `${prefix}-offline`, "Replying to");
  await page.evaluate(() => [
    localStorage.clear(),
    sessionStorage.removeItem("tidings-demo:offline"),
  ]);
  await page.reload();
  for (const [hash, awaited] of [
    ["feed", "long weekend"],
    ["channels", "Lunch club"],
    ["to=frank", "No messages"],
    ["", "Launch crew"],
  ]) {
    await page.goto(`${page.url().split("#")[0]}#${hash}`);
    await draw(tab, `${prefix}-page-${hash}`, awaited);
  }
  await page.getByLabel("New chat").click();
  await tab.button("Group").click();
  await draw(tab, `${prefix}-new`, "Create group");
}

try {
  const group = await stage();
  const hash = `#in=${group.conversation}`;
  const bob = await open("bob", {}, hash);
  const alice = await open("alice", { deviceScaleFactor: 1.5 }, hash);
  await bob.composer.fill("W");
  await alice.page.locator("main").getByText("bob is typing").waitFor();
  await alice.page.screenshot({ path: join(ROOT, "docs/web-chat.png") });
  if (folder) {
    await drawTheRest(await open("alice", { colorScheme: "dark" }, hash), "dark");
    const phone = { viewport: { width: 375, height: 680 }, isMobile: true, hasTouch: true };
    await drawTheRest(await open("alice", phone, hash), "phone");
    const newcomer = await open("frank");
    await draw(newcomer, "welcome", "No chats yet");
    await draw(await open("frank", phone), "phone-welcome", "No chats yet");
    await newcomer.button("Sign out").click();
    await draw(newcomer, "sign-in", "Your name");
  }
} finally {
  await browser.close();
  await server.remove();
}
