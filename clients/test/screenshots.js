// Draws the README's picture: `npm run screenshots`. With a folder as its argument, it instead
// draws every screen there, at desktop and phone width, light and dark, to look them over.

import { join } from "node:path";
import { ROOT } from "../tools/paths.js";
import { launch, Tab } from "./support/browser.js";
import { PHONE, stage, tour } from "./support/screens.js";
import { Server } from "./support/server.js";

const folder = process.argv[2];
const browser = await launch();

/** Each run has a server of its own, so that the names stay plain. */
async function staged(work) {
  const server = await new Server("--rate 100/s", false).start();
  const open = async (user, options, hash) => {
    const desktop = { viewport: { width: 1120, height: 700 }, locale: "en-GB" };
    const context = await browser.newContext({ ...desktop, ...options });
    context.on("weberror", (fault) => console.error(fault.error()));
    return Tab.open(context, `127.0.0.1:${server.port}`, user, hash);
  };
  await work(server, await stage(server, "alice"), open).finally(() => server.remove());
}

async function drawReadme(_server, { group }, open) {
  const hash = `#in=${group.conversation}`;
  const bob = await open("bob", {}, hash);
  const { page } = await open("alice", { deviceScaleFactor: 1.5 }, hash);
  await bob.composer.fill("W");
  await page.locator("main").getByText("bob is typing").waitFor();
  await page.screenshot({ path: join(ROOT, "docs/web-chat.png") });
}

async function drawAll() {
  for (const [width, options] of Object.entries({ desktop: {}, phone: PHONE })) {
    for (const colorScheme of ["light", "dark"]) {
      await staged(async (server, chats, open) => {
        const tab = await open("alice", { ...options, colorScheme });
        await tour(server, tab, "alice", chats, (name) => {
          const path = join(folder, `${width}-${colorScheme}-${name}.png`);
          return tab.page.screenshot({ path, animations: "disabled" });
        });
      });
    }
  }
}

await (folder ? drawAll() : staged(drawReadme)).finally(() => browser.close());
