import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { TIMEOUT_MS } from "./wait.js";

/** The full browser would draw a background tab once a second, and every click would wait for that. */
export function launch() {
  return chromium.launch({
    executablePath: process.env.TIDINGS_TEST_CHROMIUM ?? onPath("chromium-headless-shell"),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** Only the full browser shows notifications. It would call its maker's services, if it could. */
export function launchFull() {
  return chromium.launch({
    executablePath: process.env.TIDINGS_TEST_FULL_CHROMIUM ?? onPath("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

function onPath(program) {
  return execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();
}

/**
 * The chat's modules as one script. Fetching them one by one would take half the time of these
 * tests. Those of opening offline, and those in other browsers, still do so.
 */
async function bundledChat() {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("../../web/src/main.js", import.meta.url))],
    bundle: true,
    format: "esm",
    write: false,
  });
  return { contentType: "text/javascript", body: outputFiles[0].text };
}

/** One Chromium for all the tests of a file. Returns a function that makes a browser profile. */
export function browserForFile(start = launch) {
  let browser, script;
  before(async () => {
    [browser, script] = await Promise.all([start(), bundledChat()]);
  });
  after(() => browser?.close());

  /** The test fails if a page of it throws, or breaks the content security policy. */
  return async function profile(t, options, isBundled = options?.serviceWorkers !== "allow") {
    const context = await browser.newContext({
      viewport: { width: 1100, height: 700 },
      // A service worker would hide the page's requests from `context.route`.
      serviceWorkers: "block",
      ...options,
    });
    if (isBundled) {
      await context.route("**/web/src/main.js", (route) => route.fulfill(script));
    }
    context.setDefaultTimeout(TIMEOUT_MS);
    context.pageErrors = [];
    context.on("weberror", (event) => context.pageErrors.push(event.error().stack));
    context.on(
      "dialog",
      (dialog) => context.pageErrors.push(`a script ran: ${dialog.message()}`) && dialog.dismiss(),
    );
    context.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && context.pageErrors.push(line.text()),
    );
    t.after(async () => {
      await context.close();
      assert.deepEqual(context.pageErrors, []);
    });
    return context;
  };
}

/** One tab of the web chat, used as a person would. */
export class Tab {
  constructor(page) {
    this.page = page;
    this.composer = page.getByRole("textbox", { name: "Message" });
    this.thread = page.getByRole("region", { name: "Thread" });
    this.onlineSwitch = page.getByRole("switch", { name: "Online" });
  }

  /** Signed in as `user`, at `hash`. `address` is a server's or a proxy's. */
  static async open(context, address, user, hash = "") {
    const tab = new Tab(await context.newPage());
    await tab.page.goto(`http://${address}/?${new URLSearchParams({ as: user })}${hash}`);
    await tab.untilOnline();
    return tab;
  }

  untilOnline() {
    return this.page.locator(".switch", { hasText: /Online|Away/ }).waitFor({ state: "attached" });
  }

  async write(...texts) {
    for (const text of texts) {
      await this.composer.fill(text);
      await this.composer.press("Enter");
    }
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  row(title) {
    return this.page.locator(".row", { has: this.page.locator(".title", { hasText: title }) });
  }

  message(text) {
    return this.page.locator(".message", { has: this.page.locator(".text", { hasText: text }) });
  }

  async act(text, action) {
    await this.message(text).focus();
    await this.message(text).getByRole("button", { name: action }).click();
  }

  /** The texts of the messages or posts of which at least half is in view. */
  inView() {
    return this.page.evaluate(() => {
      const view = document.querySelector(".scroller, .page").getBoundingClientRect();
      return [...document.querySelectorAll(".bubble, .post")].flatMap((item) => {
        const { top, height } = item.getBoundingClientRect();
        const middle = top + height / 2;
        return middle >= view.top && middle <= view.bottom
          ? item.querySelector(".text").textContent
          : [];
      });
    });
  }

  /** Scrolls the messages or the feed by some screenfuls, and waits until the page has seen it. */
  scroll(screens) {
    return this.page.locator(".scroller, .page").evaluate(async (list, screens) => {
      list.scrollBy(0, screens * list.clientHeight);
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    }, screens);
  }

  /** A headless browser never hides a tab, so this says that it has. */
  setHidden(isHidden) {
    return this.page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }, isHidden);
  }

  /** All that the page has stored, as one text. */
  stored() {
    return this.page.evaluate(async () => {
      const { indexedDbStorage } = await import("/js/src/index.js");
      return JSON.stringify([await indexedDbStorage().load(""), localStorage, sessionStorage]);
    });
  }

  textsOf(selector) {
    return this.page.locator(selector).allTextContents();
  }

  texts = () => this.textsOf(".message .text");
  badges = () => this.textsOf(".row .badge");
  toast = async () => (await this.textsOf(".toast")).join();
  banner = async () => (await this.textsOf(".banner p")).join();
  subtitle = async () => (await this.textsOf("main .heading p"))[0];
  marks = () => this.page.locator(".mark").evaluateAll((all) => all.map((mark) => mark.ariaLabel));
}
