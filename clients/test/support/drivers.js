// Starts Firefox and WebKit, each behind its WebDriver server.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Capabilities, WebDriver } from "selenium-webdriver";
import { Executor, HttpClient } from "selenium-webdriver/http/index.js";
import { findFreePort } from "selenium-webdriver/net/portprober.js";
import { TIMEOUT_MS, until } from "./wait.js";

/** Firefox must call nobody but the test's server. */
const FIREFOX_PREFERENCES = {
  "app.normandy.enabled": false,
  "app.shield.optoutstudies.enabled": false,
  "app.update.auto": false,
  "app.update.disabledForTesting": true,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.safebrowsing.blockedURIs.enabled": false,
  "browser.safebrowsing.downloads.enabled": false,
  "browser.safebrowsing.malware.enabled": false,
  "browser.safebrowsing.phishing.enabled": false,
  "browser.safebrowsing.update.enabled": false,
  "browser.search.update": false,
  "browser.topsites.contile.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "dom.push.connection.enabled": false,
  "extensions.getAddons.cache.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "extensions.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  // This stops whatever a later version adds. The tests use only 127.0.0.1.
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.enabled": false,
  "toolkit.telemetry.server": "data:,",
  "toolkit.telemetry.unified": false,
};

/** A headless Firefox has no pointer. These flags say that it has a fine one, which can hover. */
const FIREFOX_MOUSE = { "ui.allPointerCapabilities": 6, "ui.primaryPointerCapabilities": 6 };

/** MiniBrowser's toolbar keeps its window from being much narrower than this. */
const WEBKIT_LEAST_WIDTH = 450;

/** The path in `variable`, or else that of the first of `names` on PATH. */
function find(variable, ...names) {
  const candidates = process.env[variable] ? [process.env[variable]] : names;
  for (const name of candidates) {
    const { status, stdout } = spawnSync("sh", ["-c", 'command -v "$0"', name], {
      encoding: "utf8",
    });
    if (status === 0) return stdout.trim();
  }
  assert.fail(`${candidates[0]} is missing: see tests/prerequisites, or set ${variable}`);
}

/** Selenium would wait forever for a driver that does not answer. */
class ImpatientExecutor extends Executor {
  execute(command) {
    return new Promise((resolve, reject) => {
      const error = new Error(`the driver did not answer ${command.getName()}`);
      const timer = setTimeout(reject, TIMEOUT_MS, error).unref();
      super
        .execute(command)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }
}

/** A browser with a fresh profile. Call `stop()` even if `start()` has failed. */
class Browser {
  /** Selenium's handle, once started. */
  driver;
  #home;
  #children = [];
  #output = "";

  async stop() {
    for (const child of this.#children.splice(0).reverse()) {
      const closed = once(child, "close");
      child.stdio[3].end();
      if (!child.stdout.closed) await closed;
    }
    if (this.#home) rmSync(this.#home, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Runs a program in a process group of its own. */
  spawn(command, env) {
    this.#home ??= mkdtempSync(join(tmpdir(), "tidings-browser-"));
    // The group ends when descriptor 3 closes, which happens even if this process is killed.
    const script = '(read _ <&3; kill -KILL 0) & exec "$@" 3<&-';
    const child = spawn("sh", ["-c", script, "sh", ...command], {
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
      // Nothing of the user's desktop, profile or proxy may reach the browser.
      env: {
        PATH: process.env.PATH,
        HOME: this.#home,
        TMPDIR: this.#home,
        XDG_RUNTIME_DIR: this.#home,
        LANG: "C.UTF-8",
        ...env,
      },
    });
    this.#children.push(child);
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        this.#output += text;
      });
    }
    return child;
  }

  /** Waits until `check` passes, unless a program ends first. */
  async untilStarted(check) {
    const hasEnded = () => this.#children.some((child) => child.exitCode ?? child.signalCode);
    const result = await until(() => hasEnded() || check());
    assert.ok(!hasEnded(), `the browser did not start: ${this.#output}`);
    return result;
  }

  // Selenium's Builder is not used, since it may run Selenium Manager, which downloads programs.
  async connect(port, capabilities) {
    const url = `http://127.0.0.1:${port}`;
    await this.untilStarted(async () => (await fetch(`${url}/status`)).ok);
    const timeouts = { pageLoad: TIMEOUT_MS, script: TIMEOUT_MS };
    this.driver = WebDriver.createSession(
      new ImpatientExecutor(new HttpClient(url)),
      new Capabilities({ timeouts, ...capabilities }),
    );
    await this.driver.getSession().catch((cause) => {
      throw new Error(`the browser did not start: ${this.#output}`, { cause });
    });
  }
}

export class Firefox extends Browser {
  async start() {
    const binary = find("TIDINGS_TEST_FIREFOX", "firefox-esr", "firefox");
    const geckodriver = find("TIDINGS_TEST_GECKODRIVER", "geckodriver");
    const port = await findFreePort("127.0.0.1");
    this.spawn([geckodriver, `--port=${port}`, "--websocket-port=0"], {
      MOZ_CRASHREPORTER_DISABLE: "1",
      // A release build ignores `services.settings.server` without this.
      MOZ_REMOTE_SETTINGS_DEVTOOLS: "1",
    });
    await this.connect(port, {
      webSocketUrl: true,
      "moz:firefoxOptions": {
        binary,
        args: ["-headless"],
        prefs: { ...FIREFOX_PREFERENCES, ...FIREFOX_MOUSE },
      },
    });
  }

  /** The window itself cannot be narrower than 500 pixels, but the page in it can. */
  async resize(width, height) {
    const context = await this.driver.getWindowHandle();
    const answer = await (await this.driver.getBidi()).send({
      method: "browsingContext.setViewport",
      params: { context, viewport: { width, height } },
    });
    assert.equal(answer.type, "success", answer.message);
    return { width, height };
  }
}

export class WebKit extends Browser {
  #toolbarHeight;

  async start() {
    const webKitDriver = find("TIDINGS_TEST_WEBKIT_DRIVER", "WebKitWebDriver");
    const xvfb = find("TIDINGS_TEST_XVFB", "Xvfb");
    // WebKitGTK has no headless mode. Xvfb picks a free display, and leaves no socket file behind.
    // With no window manager, the focus is under the pointer, which is in the middle of the screen.
    // The screen is so small that the window always covers that point.
    const flags = "-displayfd 1 -nolisten unix -screen 0 640x480x24".split(" ");
    let display;
    createInterface(this.spawn([xvfb, ...flags]).stdout).once("line", (line) => {
      display = `:${line}`;
    });
    await this.untilStarted(() => display);
    const port = await findFreePort("127.0.0.1");
    this.spawn([webKitDriver, `--port=${port}`, "--host=127.0.0.1"], {
      DISPLAY: display,
      DBUS_SESSION_BUS_ADDRESS: "disabled:",
      GSETTINGS_BACKEND: "memory",
      NO_AT_BRIDGE: "1",
    });
    await this.connect(port);
    const { height } = await this.driver.manage().window().getRect();
    this.#toolbarHeight = height - (await this.driver.executeScript("return innerHeight"));
  }

  async resize(wantedWidth, height) {
    const width = Math.max(wantedWidth, WEBKIT_LEAST_WIDTH);
    await this.driver
      .manage()
      .window()
      .setRect({ width, height: height + this.#toolbarHeight });
    return { width, height };
  }
}
