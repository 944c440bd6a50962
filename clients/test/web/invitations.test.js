// A user who is in 1,000 large groups, in Chromium against the real server.

import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, untilEqual } from "../support/wait.js";

// A cluster may overshoot the limit a little, and this needs it exact.
const server = serverForFile("", false);
const profile = browserForFile();

test("further groups leave invitations, which are declined or accepted", async (t) => {
  const [alice, ...others] = users("alice", ...numbered(64));
  const create = (title) => server.api("group.create", { title, members: [alice, ...others] });
  for (const _ of numbered(40)) await Promise.all(numbered(25).map(create));
  await create("Dull");
  const tab = await Tab.open(await profile(t), `127.0.0.1:${server.port}`, alice);
  const titles = () => tab.textsOf(".invitations strong");
  const answer = (text) => tab.page.locator(".invitations button", { hasText: text }).click();
  await untilEqual(titles, ["Dull"]);
  await answer("Decline");
  await untilEqual(titles, []);

  await create("Choir");
  await untilEqual(titles, ["Choir"]);
  await answer("Join");
  // The others are at their limit too, so they are only invited.
  await untilEqual(async () => [await titles(), await tab.subtitle()], [[], "1 member"]);
  await tab.row("Choir").waitFor();
});
