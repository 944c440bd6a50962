// The web chat in Firefox and WebKit, which Playwright can drive only in its own builds of them.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { after, before } from "node:test";
import { Key } from "selenium-webdriver";
import { Firefox, WebKit } from "./drivers.js";
import { recordingProxy, takePageErrors } from "./page-errors.js";
import { FaultyProxy } from "./proxy.js";
import { until, untilEqual } from "./wait.js";

export { Key };

export const BROWSERS = { Firefox, WebKit };

const CONTROLS = "button, a[href], [role=button], [role=link], [role=switch]";
const FIELDS = "input, textarea, select";

/**
 * One browser for all the tests of a suite, which must run one at a time. Returns a function that
 * gives a test the browser's tab. The test fails if its page throws, or breaks the content security
 * policy.
 */
export function browserForSuite(Browser, server) {
  const browser = new Browser();
  before(() => browser.start());
  after(() => browser.stop());

  return async function newTab(t) {
    // A new port is a new origin, so a test finds nothing that another has stored.
    const port = await recordingProxy(t, server.port);
    const proxy = await new FaultyProxy(() => port).listen();
    const tab = new Tab(browser, proxy);
    t.after(async () => {
      try {
        assert.deepEqual(await tab.takeErrors(), []);
      } finally {
        await tab.driver.get("about:blank").finally(() => proxy.close());
      }
    });
    await tab.resize(1100, 700);
    return tab;
  };
}

/** Runs in the page. Lists what a person could see and use, which a modal dialog narrows. */
function findAll(selector, { name, text }, within) {
  const nameOf = (element) =>
    (element.getAttribute("aria-label") ?? (element.labels?.[0] ?? element).textContent).trim();
  const root = within ?? document.querySelector("dialog:modal") ?? document;
  return [...root.querySelectorAll(selector)].filter(
    (element) =>
      element.checkVisibility({ visibilityProperty: true }) &&
      !element.matches(":disabled") &&
      (!name || nameOf(element) === name) &&
      (!text || element.textContent.includes(text)),
  );
}

/** The tab of the web chat, used as a person would. Every action waits until it is possible. */
export class Tab {
  #browser;

  constructor(browser, proxy) {
    this.#browser = browser;
    /** Selenium's handle, for whatever this class lacks. */
    this.driver = browser.driver;
    /** All of the page's traffic passes through this. */
    this.proxy = proxy;
  }

  goto(path = "/") {
    return this.driver.get(`http://${this.proxy.address}${path}`);
  }

  /** Signed in as `user`, at `hash`. */
  async open(user, hash = "") {
    await this.goto(`/?${new URLSearchParams({ as: user })}${hash}`);
    await this.untilOnline();
    return this;
  }

  untilOnline() {
    return untilEqual(() => this.textsOf("[role=switch][aria-label=Online]"), ["Online"]);
  }

  /** Firefox's driver has a reload of its own, but that one bypasses service workers. */
  async reload() {
    await this.run(() => {
      document.isOld = true;
      setTimeout(() => location.reload());
    });
    // A script that the reload interrupts gives null.
    await untilEqual(() => this.run(() => !document.isOld && document.readyState), "complete");
  }

  /** Runs a function in the page, and awaits its result. Elements can pass both ways. */
  run(script, ...args) {
    return this.driver.executeScript(script, ...args);
  }

  /**
   * The one visible and enabled element that matches. `filter` may give its whole `name`, a part of
   * its `text`, and an element that it is `within`.
   */
  find(selector, filter) {
    return this.#use(selector, filter, (element) => element);
  }

  click(selector, filter) {
    return this.#use(selector, filter, async (element) => {
      // WebKit's driver does not always scroll to what it should click.
      await this.run((one) => one.scrollIntoView({ block: "nearest" }), element);
      await element.click();
    });
  }

  /** Clicks a button, link or switch. */
  press(name, within) {
    return this.click(CONTROLS, { name, within });
  }

  /** Presses keys, wherever the focus is. */
  type(...keys) {
    const keyboard = this.driver.actions();
    return keyboard.sendKeys(...keys).perform();
  }

  /** Replaces the text of the field with this label. */
  async fill(name, ...keys) {
    await this.#use(FIELDS, { name }, async (field) => {
      await field.click();
      await this.run((element) => element.select(), field);
    });
    await this.type(...keys);
  }

  async write(...texts) {
    for (const text of texts) await this.fill("Message", text, Key.ENTER);
  }

  /** Points at the message with this text, and clicks one of the actions that appear. */
  act(text, action) {
    return until(async () => {
      const shown = await this.#only(".message .text", { text });
      const within = await this.run((element) => {
        element.scrollIntoView({ block: "nearest" });
        return element.closest(".message");
      }, shown);
      await this.driver.actions().move({ origin: shown, duration: 0 }).perform();
      await (await this.#only(CONTROLS, { name: action, within })).click();
      return true;
    });
  }

  /** Turns the mouse wheel over an element. Negative `pixels` scroll up. */
  async wheel(selector, pixels) {
    const origin = await this.find(selector);
    await this.#untilPainted();
    await this.driver.actions().scroll(0, 0, 0, pixels, origin).perform();
    // WebKit's driver would subtract this turn from the next.
    await this.driver.actions().clear();
  }

  /** Returns the size that the page got, since WebKit cannot be as narrow as a phone. */
  async resize(width, height) {
    const size = await this.#browser.resize(width, height);
    await untilEqual(() => this.run(() => ({ width: innerWidth, height: innerHeight })), size);
    return size;
  }

  async screenshot(path) {
    await this.#untilPainted();
    await writeFile(path, await this.driver.takeScreenshot(), "base64");
  }

  /** Errors that a test has taken do not fail it. */
  takeErrors() {
    return takePageErrors(this.driver);
  }

  textsOf(selector) {
    return this.run(
      (all) => [...document.querySelectorAll(all)].map((one) => one.textContent),
      selector,
    );
  }

  texts = () => this.textsOf(".message .text");
  banner = async () => (await this.textsOf(".banner p")).join();
  marks = () => this.run(() => [...document.querySelectorAll(".mark")].map((one) => one.ariaLabel));

  /** WebKit takes screenshots of the last frame that it painted, and aims the wheel by it. */
  #untilPainted() {
    return this.run(async () => {
      for (let frame = 0; frame < 3; frame++)
        await new Promise((next) => requestAnimationFrame(next));
    });
  }

  async #only(selector, { within = null, ...filter } = {}) {
    // WebKit's driver passes an element only as an argument of its own.
    const found = await this.run(findAll, selector, filter, within);
    assert.equal(
      found.length,
      1,
      `${found.length} of ${selector} ${filter.name ?? filter.text ?? ""}`,
    );
    return found[0];
  }

  /** Tries again if the element is covered, or is drawn anew before `use` reaches it. */
  async #use(selector, filter, use) {
    const { result } = await until(async () => ({
      result: await use(await this.#only(selector, filter)),
    }));
    return result;
  }
}
