// What typing, scrolling and a new message cost the page, with few messages loaded and with many:
// `npm run bench`.

import { launch, Tab } from "./support/browser.js";
import { client } from "./support/clients.js";
import { Server } from "./support/server.js";
import { numbered, until } from "./support/wait.js";

const SIZES = [300, 10_000];
const [ROUNDS, STEPS] = [5, 60];
const TEXT = "A line of the usual length, with https://example.com/a-link in some of them".split(
  " ",
);

const server = await new Server("--rate 100000/s --burst 100000", false).start();
const browser = await launch();
const closers = [];

/** A tab in which all of a chat's messages are loaded. */
async function loadedTab(size) {
  const [me, peer] = [`reader ${size}`, `writer ${size}`];
  const writer = client({ after: (close) => closers.push(close) }, server, peer);
  const write = (text) => writer.message.send({ to: me, body: { text } });
  await Promise.all(numbered(size).map((n) => write(`#${n} ${TEXT.slice(0, n % 14).join(" ")}`)));
  await server.api("receipt.mark", { actor: me, to: peer, read_seq: size });
  const context = await browser.newContext({ viewport: { width: 1100, height: 700 } });
  const hash = `#${new URLSearchParams({ to: peer })}`;
  const tab = await Tab.open(context, `127.0.0.1:${server.port}`, me, hash);
  await tab.page.locator(".scroller").evaluate(async (scroller) => {
    while (!document.getElementById("message-1")) {
      scroller.scrollTop = 0;
      await new Promise(requestAnimationFrame);
    }
  });
  await tab.button("Go to the latest message").click();
  const devtools = await context.newCDPSession(tab.page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busyMs = async () => {
    const { metrics } = await devtools.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  };
  return { tab, write, busyMs };
}

const frame = ({ page }) => page.evaluate(() => new Promise(requestAnimationFrame));

const WORK = {
  "a keystroke": ({ tab }) => tab.page.keyboard.press("x").then(() => frame(tab)),
  "a scroll by 100 px": ({ tab }, step) => tab.scroll(step < STEPS / 2 ? -0.18 : 0.18),
  "a new message": async ({ tab, write }) => {
    const { seq } = await write("One more");
    await until(() =>
      tab.page.evaluate((id) => document.getElementById(id) !== null, `message-${seq}`),
    );
    await frame(tab);
  },
};

try {
  const tabs = [];
  for (const size of SIZES) tabs.push(await loadedTab(size));
  console.log(
    `| main thread's time for | ${SIZES.join(" loaded | ")} loaded | ratio |\n|---|---|---|---|`,
  );
  for (const [name, work] of Object.entries(WORK)) {
    const samples = tabs.map(() => []);
    for (const _ of numbered(ROUNDS)) {
      for (const [index, one] of tabs.entries()) {
        await one.tab.composer.fill("");
        await one.tab.scroll(100);
        const before = await one.busyMs();
        for (let step = 0; step < STEPS; step++) await work(one, step);
        samples[index].push(((await one.busyMs()) - before) / STEPS);
      }
    }
    const [few, many] = samples.map((all) => all.sort((a, b) => a - b)[ROUNDS >> 1]);
    console.log(
      `| ${name} | ${few.toFixed(1)} ms | ${many.toFixed(1)} ms | ${(many / few).toFixed(2)} |`,
    );
  }
} finally {
  await Promise.all([browser.close(), ...closers.map((close) => close())]);
  await server.remove();
}
