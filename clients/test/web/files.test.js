// Files in the web chat, in Chromium against the real server.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { browserForFile, Tab } from "../support/browser.js";
import { assertServes, MIB, picture, png, sendFiles, urlOf, wav } from "../support/files.js";
import { PHONE } from "../support/screens.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000 --max-file-size 10MiB");
const profile = browserForFile();

const open = async (t, user, hash, options) =>
  Tab.open(await profile(t, options), `127.0.0.1:${server.port}`, user, hash);
const messagesOf = async (actor, to) => (await server.api("message.list", { actor, to })).messages;
const namesOf = async (actor, to) =>
  (await messagesOf(actor, to)).map(({ attachments = [] }) =>
    attachments.map(({ name }) => name).join(),
  );
const loaded = (tab) => tab.page.locator(".message:not(.pending) .thumbnail[data-loaded]").count();
const chosenPicture = (name) => ({ name, mimeType: "image/png", buffer: png(300, 200) });
const chosenBytes = (name, size) => ({
  name,
  mimeType: "application/zip",
  buffer: Buffer.alloc(size, name),
});

async function choose(tab, button, files) {
  const [chooser] = await Promise.all([
    tab.page.waitForEvent("filechooser"),
    tab.button(button).click(),
  ]);
  await chooser.setFiles(files);
}

/** Drags files and folders in from the disk, as a file manager does. */
async function dragIn(tab, files) {
  const browser = await tab.page.context().newCDPSession(tab.page);
  const { x, y } = await tab.page.locator(".scroller").boundingBox();
  const drag = { x: x + 50, y: y + 50, data: { items: [], files, dragOperationsMask: 1 } };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await browser.send("Input.dispatchDragEvent", { type, ...drag });
  }
}

/** Pastes or drops a text file. No driver can put a file on the clipboard. */
function handOver(locator, type, name) {
  return locator.evaluate(
    (element, [type, name]) => {
      const data = new DataTransfer();
      data.items.add(new File(["text"], name));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      element.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, init));
    },
    [type, name],
  );
}

test("files are attached, pasted and dropped, then captioned and forwarded", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  await server.api("message.send", { actor: carol, to: alice, body: "Hi" });
  const tab = await open(t, alice, `#to=${bob}`);
  await choose(tab, "Attach files", [
    chosenPicture("a.png"),
    chosenBytes("large.zip", 10 * MIB + 1),
  ]);
  await until(async () => /large\.zip.* is too large/.test(await tab.toast()));
  await handOver(tab.composer, "paste", "pasted.txt");
  await handOver(tab.page.locator(".scroller"), "drop", "dropped.txt");
  await tab.button("Remove pasted.txt").click();
  assert.deepEqual(await tab.textsOf(".chosen .file-name"), ["a.png", "dropped.txt"]);
  await tab.button("Send").click();
  await untilEqual(() => namesOf(bob, alice), ["a.png,dropped.txt"]);
  await untilEqual(() => loaded(tab), 1);
  assert.deepEqual(await tab.texts(), []);
  assert.equal(await tab.row(bob).locator(".preview").textContent(), "You: 2 files");

  await tab.composer.press("ArrowUp");
  assert.equal(await tab.composer.inputValue(), "");
  await tab.write("Look");
  await untilEqual(tab.texts, ["Look"]);
  await tab.button("Forward dropped.txt").click();
  await tab.page.getByRole("dialog").getByRole("button", { name: carol }).click();
  await untilEqual(() => namesOf(carol, alice), ["", "dropped.txt"]);

  await tab.act("Look", "Open thread");
  await handOver(tab.thread.getByRole("textbox"), "paste", "one.txt");
  await handOver(tab.thread.locator(".scroller"), "drop", "two.txt");
  await tab.thread.getByRole("textbox").press("Enter");
  await untilEqual(() => namesOf(bob, alice), ["a.png,dropped.txt", "one.txt,two.txt"]);
  assert.equal((await messagesOf(bob, alice))[1].thread_seq, 1);
  await tab.page.getByRole("link", { name: "Close the thread" }).click();
  await tab.thread.waitFor({ state: "detached" });
  await choose(
    tab,
    "Attach files",
    numbered(12).map((name) => chosenBytes(name, 1)),
  );
  await untilEqual(tab.toast, "A message can have 10 files, so the last 2 were left out.");

  await tab.button("Your profile").click();
  await choose(tab, "Upload a picture", chosenPicture("me.png"));
  await tab.page.locator(".identity img[data-loaded]").waitFor();
});

test("a dropped folder is refused, and the file beside it is taken", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const tab = await open(t, alice, `#to=${bob}`);
  await tab.button("Attach files").waitFor();
  await dragIn(tab, [import.meta.dirname, import.meta.filename]);
  await until(async () => /A folder cannot be sent/.test(await tab.toast()));
  assert.deepEqual(await tab.textsOf(".chosen .file-name"), ["files.test.js"]);
});

test("an upload shows its progress, is cancelled, and is finished by another tab", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [proxy, context] = [await server.proxy(t), await profile(t)];
  const tab = await Tab.open(context, proxy.address, alice, `#to=${bob}`);
  const file = chosenBytes("a.zip", 5 * MIB);
  proxy.stallUploadsAt = MIB;
  await choose(tab, "Attach files", file);
  await tab.write("Here");
  await untilEqual(() => tab.textsOf(".upload"), ["80%"]);
  await tab.button("Cancel").click();
  await untilEqual(() => tab.textsOf(".chosen .file-name"), ["a.zip"]);
  await tab.write("Again", "After");
  const stored = (page) =>
    page.evaluate(async () => {
      const { indexedDbStorage } = await import("/js/src/index.js");
      return (await indexedDbStorage("tidings-unsent-files").load("")).length;
    });
  await untilEqual(() => tab.textsOf(".upload"), ["80%"]);
  await untilEqual(() => stored(tab.page), 1);

  proxy.stallUploadsAt = Infinity;
  const other = await Tab.open(context, proxy.address, alice, `#to=${bob}`);
  await until(() =>
    other.page.evaluate(async () => (await navigator.locks.query()).pending.length === 1),
  );
  assert.deepEqual(await other.marks(), ["Waiting", "Waiting"]);
  await tab.page.close();
  await untilEqual(() => namesOf(bob, alice), ["a.zip", ""]);
  await assertServes(
    await urlOf(server, (await messagesOf(bob, alice))[0]),
    new Blob([file.buffer]),
  );
  await untilEqual(() => stored(other.page), 0);

  await choose(other, "Attach files", {
    ...chosenPicture("b.png"),
    buffer: png(9, 9).subarray(0, 50),
  });
  await other.write("Broken");
  await other.page.getByText(/Not sent.*b\.png.* is damaged/).waitFor();
  await other.button("Edit").click();
  await untilEqual(() => other.composer.inputValue(), "Broken");
  await other.composer.press("Enter");
  await other.button("Send as a file").click();
  await untilEqual(async () => (await namesOf(bob, alice)).at(-1), "b.png");
});

test("all ten pictures show above a caption", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const files = numbered(10).map((name) => picture(name));
  await sendFiles(server, alice, { to: bob }, files, { body: { text: "Ten" } });
  const tab = await open(t, bob, `#to=${alice}`);
  await untilEqual(tab.texts, ["Ten"]);
  const hidden = (grid) => grid.scrollHeight - grid.clientHeight;
  assert.ok((await tab.page.locator(".pictures").evaluate(hidden)) <= 1);
});

test("the viewer shows a WebP that is stored on its side upright", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const tab = await open(t, bob, `#to=${alice}`);
  const encoded = await tab.page.evaluate(() =>
    Object.assign(document.createElement("canvas"), { width: 90, height: 30 }).toDataURL(
      "image/webp",
    ),
  );
  const exif = "EXIF\x1a\0\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
  const bytes = Buffer.concat([Buffer.from(encoded.split(",")[1], "base64"), Buffer.from(exif)]);
  bytes.writeUInt32LE(bytes.length - 8, 4);
  // This flag of the VP8X chunk announces the Exif data.
  bytes[20] |= 8;
  await sendFiles(server, alice, { to: bob }, [new File([bytes], "a.webp")]);
  await tab.button("Open the picture a.webp").click();
  const shown = (images) =>
    images.every(({ naturalWidth }) => naturalWidth > 0) &&
    images
      .filter((image) => getComputedStyle(image).opacity === "1")
      .map((image) => [image.naturalWidth, image.naturalHeight]);
  await untilEqual(() => tab.page.locator(".stage img").evaluateAll(shown), [[30, 90]]);
});

test("pictures load only in view and move nothing, and the viewer steps through them", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const shapes = [...Array(6).fill([300, 300]), [4000, 10], [10, 4000], [1, 1], [800, 600]];
  for (const [index, shape] of shapes.entries())
    await sendFiles(server, alice, { to: bob }, [picture(`${index}.png`, ...shape)]);
  const context = await profile(t, { serviceWorkers: "allow" });
  const held = [];
  const isFile = (url) => url.pathname.startsWith("/v1/");
  await context.route(isFile, (route) => held.push(route));
  const tab = await Tab.open(context, `127.0.0.1:${server.port}`, alice, `#to=${bob}`);
  const { page } = tab;
  const boxes = () =>
    page
      .locator(".picture")
      .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
  await until(() => held.length >= 3);
  const before = await boxes();
  for (const { width, height } of before)
    assert.ok(
      Math.min(width, height) >= 44 && Math.max(width, height) <= 320,
      `${width} by ${height}`,
    );
  assert.equal(await page.locator(".picture .placeholder").count(), 10);
  await context.unroute(isFile);
  for (const route of held) await route.continue().catch(() => {});
  await until(async () => (await loaded(tab)) >= 3);
  assert.deepEqual(await boxes(), before);
  assert.ok((await page.locator(".thumbnail[src]").count()) < 8);

  const title = () => tab.textsOf("dialog[open] h2");
  await tab.button("Open the picture 9.png").click();
  assert.equal(
    await page.locator(".original[data-loaded]").evaluate((image) => image.naturalWidth),
    800,
  );
  for (const key of ["ArrowRight", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  await untilEqual(title, ["7.png"]);
  await tab.button("Next picture").click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    tab.button("Download 8.png").click(),
  ]);
  assert.deepEqual(
    [download.suggestedFilename(), readFileSync(await download.path())],
    ["8.png", png(1, 1)],
  );
  await page.keyboard.press("Escape");
  await untilEqual(
    () => page.evaluate(() => document.activeElement.ariaLabel),
    "Open the picture 9.png",
  );

  await page.evaluate(() => navigator.serviceWorker.ready);
  await page.reload();
  await tab.button("Open the picture 9.png").click();
  const url = await page.locator(".original[data-loaded]").getAttribute("src");
  await server.api("message.delete", { actor: alice, to: bob, seq: 10 });
  await untilEqual(title, []);
  assert.equal(await page.evaluate(async (url) => (await fetch(url)).status, url), 404);
  const kept = await page.evaluate(async () =>
    (await (await caches.open("tidings-files")).keys()).map(({ url }) => url),
  );
  assert.doesNotMatch(kept.join(), /\/v1\//);
});

test("odd names stay text on a phone, and what cannot be shown is a card", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const names = {
    '"><img src=x onerror=alert(1)>': '"><img src=x onerror=alert(1)>',
    "two\r\nlines": "two lines",
    "photo\u202egpj.exe": "photo\ufffdgpj.exe",
    "تقرير 报告 🎉.pdf": "تقرير 报告 🎉.pdf",
    ["w".repeat(1000)]: "w".repeat(1000),
  };
  const files = [
    ...Object.keys(names).map((name) => new File(["text"], name)),
    new File(["none"], "a.heic", { type: "image/heic" }),
    new File(["none"], "a.webm", { type: "video/webm" }),
  ];
  await sendFiles(server, bob, { to: alice }, files);
  const tab = await open(t, alice, `#to=${bob}`, PHONE);
  await untilEqual(() => tab.textsOf(".file-name"), [...Object.values(names), "a.heic", "a.webm"]);
  await tab.page.locator(".player").scrollIntoViewIfNeeded();
  await tab.page.getByText("cannot play it").waitFor();
  for (const card of await tab.page.locator(".file").all()) {
    const { x, width, height } = await card.boundingBox();
    assert.ok(x >= 0 && x + width <= 360 && height < 60, `${[x, width, height]}`);
  }
  const [download] = await Promise.all([
    tab.page.waitForEvent("download"),
    tab.button("Download تقرير 报告 🎉.pdf").click(),
  ]);
  assert.equal(download.suggestedFilename(), "تقرير 报告 🎉.pdf");
});

test("a file is never run: not when opened, framed or loaded as a script", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const script = "alert(document.domain)";
  const html = `<!doctype html><script>${script}</script>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg"><script>${script}</script></svg>`;
  const files = [
    ["a.html", html, "text/html"],
    ["b.html", html, "video/mp4"],
    ["c.html", html, "audio/mpeg;x=,text/html"],
    ["d.html", html, ""],
    ["a.svg", svg, "image/svg+xml"],
    ["b.svg", svg, "application/xhtml+xml"],
    ["a.js", script, "text/javascript"],
    ["b.js", script, "application/octet-stream"],
  ].map(([name, text, type]) => new File([text], name, { type }));
  const message = await sendFiles(server, alice, { to: bob }, files);
  const { port } = server;
  const onOneNode = (url) => Object.assign(new URL(url), { port }).href;
  const urls = await Promise.all(files.map((_, at) => urlOf(server, message, at).then(onOneNode)));
  // A page of the same origin with no policy of its own, so that only the file's headers protect it.
  const context = await profile(t);
  const host = new URL("/host", urls[0]).href;
  await context.route(host, (route) => route.fulfill({ contentType: "text/html", body: "<body>" }));
  const page = await context.newPage();
  await page.goto(host);
  const scripts = await page.evaluate(
    (urls) =>
      Promise.all(
        urls.map(
          (src) =>
            new Promise((done) => {
              const handlers = { onload: () => done("ran"), onerror: () => done("refused") };
              document.body.append(
                Object.assign(document.createElement("script"), { src, ...handlers }),
              );
            }),
        ),
      ),
    urls,
  );
  assert.deepEqual(scripts, Array(urls.length).fill("refused"));
  for (const src of urls) {
    await Promise.all([
      page.waitForResponse(src),
      page.evaluate(
        (src) => document.body.append(Object.assign(document.createElement("iframe"), { src })),
        src,
      ),
    ]);
  }
  for (const url of urls) {
    const shown = await page
      .goto(url)
      .catch((error) => assert.match(error.message, /Download is starting|ERR_ABORTED/));
    if (shown) assert.match(await page.evaluate(() => document.contentType), /^(video|audio)\//);
  }
});

test("a player seeks, also after its URL has expired, and denied uploads have no control", async (t) => {
  const strict = await new Server("--file-url-lifetime 2s --deny attachment.create", false).start();
  t.after(() => strict.remove());
  const [alice, bob] = users("alice", "bob");
  await sendFiles(strict, bob, { to: alice }, [wav(200)]);
  const tab = await Tab.open(await profile(t), `127.0.0.1:${strict.port}`, alice, `#to=${bob}`);
  const audio = tab.page.locator("audio");
  await until(() => audio.evaluate(({ duration }) => duration === 200));
  assert.equal(await tab.button("Attach files").count(), 0);
  const url = await audio.getAttribute("src");
  await until(async () => (await fetch(url, { method: "HEAD" })).status === 403);
  await audio.evaluate((media) => {
    Object.assign(media, { muted: true, currentTime: 150 });
    media.play().catch(() => {});
  });
  await until(() => audio.evaluate(({ currentTime, paused }) => !paused && currentTime > 150.1));
  assert.notEqual(await audio.getAttribute("src"), url);
});
