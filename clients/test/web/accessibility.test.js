// axe-core on every screen, in Chromium against the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { browserForFile, Tab } from "../support/browser.js";
import { PHONE, stage, tour } from "../support/screens.js";
import { serverForFile, users } from "../support/server.js";

const server = serverForFile("--rate 1000/s --burst 1000");
const profile = browserForFile();

/** Runs all of axe-core's default rules, best practices included. */
async function violationsOn(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
  return violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${id} at ${target}`));
}

for (const [name, options] of [
  ["a light desktop", { colorScheme: "light" }],
  ["a dark phone", { ...PHONE, colorScheme: "dark" }],
]) {
  test(`no screen breaks a rule on ${name}`, async (t) => {
    const [me] = users("alice");
    const chats = await stage(server, me);
    const tab = await Tab.open(await profile(t, options), `127.0.0.1:${server.port}`, me);
    const found = [];
    await tour(server, tab, me, chats, async (screen) => {
      for (const violation of await violationsOn(tab.page)) found.push(`${screen}: ${violation}`);
    });
    assert.deepEqual(found, []);

    await tab.page.evaluate(() =>
      document.querySelector("nav").append(document.createElement("button")),
    );
    assert.match((await violationsOn(tab.page)).join(), /button-name/);
  });
}
