// Users' text stays inside its own box, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { untilFound } from "../support/search.js";
import { serverForFile } from "../support/server.js";

const server = serverForFile();
const profile = browserForFile();

/** A letter under a tower of combining marks, and short enough for a name. */
const tall = (letter) => letter + "\u0302\u0303\u0323".repeat(20);

/**
 * Runs in the page. Returns the elements whose combining marks are not clipped close to their
 * lines.
 */
function unclipped() {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) {
    const text = walker.currentNode;
    if (!text.data.includes("\u0302")) continue;
    let box = text.parentElement;
    while (getComputedStyle(box).display === "inline") box = box.parentElement;
    const isCut = (element) => getComputedStyle(element).overflowY !== "visible";
    // The items of a row are blocks too, so a chip or a heading may do the clipping for them.
    const isItem = getComputedStyle(box.parentElement).flexDirection === "row";
    const isRow = isItem && getComputedStyle(box.parentElement).display.includes("flex");
    if (!isCut(box) && !(isRow && isCut(box.parentElement)))
      found.push(`${box.tagName}.${box.className}`);
  }
  return found;
}

test("stacked combining marks paint over nothing else", async (t) => {
  const [me, other, title, text] = ["m", "o", "t", "x"].map(tall);
  const group = await server.api("group.create", { actor: me, members: [other], title });
  await server.api("profile.set", { actor: other, name: tall("n"), status: tall("s") });
  const channel = await server.api("channel.create", { actor: other, title, category: "c\u0302" });
  await server.api("channel.follow", { actor: me, ...channel });
  for (const chat of [channel, { to: me }, group]) {
    await server.api("message.send", { actor: other, ...chat, body: { text } });
    await server.api("message.send", { actor: other, ...chat, body: { text }, reply_to_seq: 1 });
    await server.api("message.react", { actor: other, ...chat, seq: 2, reaction: tall("r") });
  }
  const tab = await Tab.open(await profile(t), `127.0.0.1:${server.port}`, me);
  const check = async (selector) => {
    await tab.page.locator(selector).first().waitFor();
    assert.deepEqual(await tab.page.evaluate(unclipped), [], selector);
  };
  const visit = (hash) => tab.page.evaluate((hash) => location.assign(hash), hash);

  await check(".empty .person");
  await tab.button("New chat").first().click();
  await check("dialog .person");
  for (const [hash, selector] of [
    ["#feed", ".post .chip"],
    ["#channels", ".directory li"],
    ["#directory", ".rooms li"],
    [`#${new URLSearchParams({ to: tall("n") })}`, ".empty p bdi"],
    [`#${new URLSearchParams({ to: other })}`, ".message .chip"],
    [`#in=${group.conversation}`, ".author"],
  ]) {
    await visit(hash);
    await check(selector);
  }
  await untilFound(server, me, "", 6, { from: other });
  await visit("#search");
  await tab.page.getByRole("searchbox").fill("x");
  await check(".hits mark");
  await tab.button("Filters").click();
  await tab.page.getByLabel("From").fill(other);
  await check(".sender .person");
  await tab.page.locator(".sender .person").click();
  await check(".sender > button");
  await visit(`#in=${group.conversation}`);
  await tab.page.locator("#message-2").focus();
  await tab.page.locator("#message-2").getByRole("button", { name: "Reply" }).click();
  await check(".context");
  await tab.button("Details").click();
  await check(".members li");
  await tab.page.locator(".member").last().click();
  await tab.button("Remove from group").click();
  await check("dialog .buttons .danger");
  await tab.page.keyboard.press("Escape");
  await server.api("contact.add", { actor: me, user: other });
  await visit("#people");
  await check(".people li");
  await tab.page.evaluate(() => sessionStorage.clear());
  await tab.page.reload();
  await check(".sign-in .person");
});
