// Follows docs/quickstart.md in each language. Only the ports and the home folder are changed.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash, randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, describe, test } from "node:test";
import { promisify } from "node:util";
import { BINARY, ROOT } from "../tools/paths.js";
import { browserForFile } from "./support/browser.js";
import { Terminal } from "./support/terminal.js";
import { numbered, until, untilEqual } from "./support/wait.js";

const read = (...path) => readFileSync(join(ROOT, ...path), "utf8");
const PAGE = read("docs/quickstart.md");
const PASSWORD = "correct horse";
const MARKUP = '<img src="x" onerror="alert(1)"><b>Hi</b>';
const scratch = mkdtempSync(join(tmpdir(), "tidings-quickstart-"));
const profile = browserForFile();
after(() => rmSync(scratch, { recursive: true, maxRetries: 3 }));

/** The blocks in one language under a heading. */
function blocks(page, heading, language = "sh") {
  const section = page.split(/^##+ /m).find((text) => text.startsWith(heading));
  return [...section.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(
    ([, code]) => code,
  );
}

let nextPort = randomInt(20_000, 30_000);

/** It is below the ports that the system hands out, so it stays free across a restart. */
async function freePort() {
  const port = nextPort++;
  const probe = createServer().listen(port, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch {
    return freePort();
  }
  await once(probe.close(), "close");
  return port;
}

/** With the packages in the cache, the page's `pip install` needs no network. */
async function pipSettings() {
  const requirements = "examples/quickstart/python/requirements.txt";
  const run = (...args) => promisify(execFile)("python3", args, { cwd: ROOT });
  const { stdout: version } = await run("--version");
  const hash = createHash("sha256").update(version).update(read(requirements)).digest("hex");
  const { TIDINGS_SERVERS_CACHE, XDG_CACHE_HOME = join(homedir(), ".cache") } = process.env;
  const cache = TIDINGS_SERVERS_CACHE ?? join(XDG_CACHE_HOME, "tidings");
  const wheels = join(cache, `quickstart-wheels-${hash.slice(0, 12)}`);
  if (!existsSync(join(wheels, "complete"))) {
    const venv = join(scratch, "pip");
    await run("-m", "venv", venv);
    const download = ["download", "--quiet", "--dest", wheels, "-r", join(ROOT, requirements)];
    await promisify(execFile)(join(venv, "bin/pip"), download);
    writeFileSync(join(wheels, "complete"), "");
  }
  return { PIP_NO_INDEX: "1", PIP_FIND_LINKS: wheels, PIP_COMPILE: "0" };
}

/** Somebody at the quickstart's page, in a browser profile of their own. */
class Visitor {
  static async open(t, address) {
    const visitor = new Visitor();
    // This stands for accepting the browser's warning. curl verifies the certificate.
    visitor.context = await profile(t, { ignoreHTTPSErrors: true }, false);
    visitor.page = await visitor.context.newPage();
    visitor.sockets = [];
    visitor.page.on("websocket", (socket) => visitor.sockets.push(socket.url()));
    await visitor.page.goto(address);
    return visitor;
  }

  press(name) {
    return this.page.getByRole("button", { name }).click();
  }

  async submit(button, user, password) {
    await this.page.getByLabel("Name").fill(user);
    await this.page.getByLabel("Password").fill(password);
    await this.press(button);
  }

  async enter(button, user) {
    await this.submit(button, user, PASSWORD);
    const text = () => this.page.locator("main").innerText();
    await until(async () => assert.match(await text(), new RegExp(`${user} is online`)) ?? true);
  }

  async signOut() {
    await this.press("Sign out");
    await this.page.getByLabel("Password").waitFor();
  }

  async write(text) {
    await this.page.getByRole("textbox", { name: "Message" }).fill(text);
    await this.press("Send");
  }

  untilShown(...lines) {
    return untilEqual(() => this.page.getByRole("listitem").allTextContents(), lines);
  }

  untilProblem(text) {
    return untilEqual(() => this.page.getByRole("alert").textContent(), text);
  }

  /** A request with this visitor's cookie. */
  post(path, fields, type = "application/json") {
    const request = { method: "POST", headers: { "content-type": type }, body: fields };
    if (typeof fields === "object") request.body = JSON.stringify(fields);
    return this.page.evaluate(
      async ([path, request]) => {
        const response = await fetch(path, request);
        return { status: response.status, text: await response.text() };
      },
      [path, request],
    );
  }

  async status(...request) {
    return (await this.post(...request)).status;
  }
}

/** Steps 1 to 3, up to where the servers are started. */
async function install(t, language) {
  assert.ok(existsSync(BINARY), `${BINARY} is missing, so PATH might give another build`);
  const home = mkdtempSync(join(scratch, `${language}-`));
  let page = PAGE.replaceAll("~/", `${home}/`);
  const ports = { 7400: await freePort(), 7401: await freePort(), 8000: await freePort() };
  page = page.replace(/(?<=127\.0\.0\.1:)\d+/g, (port) => ports[port]);
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TIDINGS|APP)_/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    PATH: `${dirname(BINARY)}:${process.env.PATH}`,
    no_proxy: "127.0.0.1",
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    ...(language === "Python" && (await pipSettings())),
  };
  const [tidings, backend, shell] = [1, 2, 3].map(() => new Terminal(t, ROOT, env));
  const [configure, serve] = blocks(page, "2.");
  const [prepare, start] = blocks(page, language);
  await tidings.run(blocks(page, "1.")[1]);
  await tidings.run(configure);
  await backend.run(prepare);

  const curl = `curl --silent --show-error --fail --cacert ${home}/my-chat/cert.pem`;
  async function startBoth(scheme) {
    tidings.start(serve);
    backend.start(start);
    const [chat, app] = [7400, 8000].map((port) => `${scheme}://127.0.0.1:${ports[port]}`);
    const get = scheme === "https" ? curl : curl.replace(/ --cacert.*/, "");
    await until(() => shell.run(`${get} ${chat}/readyz && ${get} ${app}`)).catch((error) =>
      assert.fail(`${error}\n${tidings.output}\n${backend.output}`),
    );
  }
  return { page, home, ports, tidings, backend, shell, startBoth };
}

async function checkTokens(alice) {
  const { text } = await alice.post("/token?user=bob", { user: "bob", sub: "bob" });
  const claims = JSON.parse(Buffer.from(JSON.parse(text).token.split(".")[1], "base64url"));
  assert.equal(claims.sub, "alice");
  // The two times may be read in different seconds.
  assert.ok([600, 601].includes(claims.exp - claims.iat), JSON.stringify(claims));
}

async function checkRefusals(stranger) {
  await stranger.submit("Sign in", "alice", "wrong password");
  await stranger.untilProblem("The name or the password is wrong.");
  await stranger.submit("Create account", "alice", "wrong password");
  await stranger.untilProblem("That name is taken.");
  const alice = { user: "alice", password: PASSWORD };
  for (const [status, ...request] of [
    [401, "/login", { ...alice, user: "nobody" }],
    [400, "/login", alice, "text/plain"],
    [400, "/login", `{"user":"alice","password":${PASSWORD}}`],
    [400, "/signup", { ...alice, user: "../carol" }],
    [400, "/signup", { user: "carol", password: "short" }],
    [401, "/token", alice],
  ]) {
    assert.equal(await stranger.status(...request), status, JSON.stringify(request));
  }
  const answers = [];
  for (const password of numbered(12, "a wrong guess ")) {
    answers.push(await stranger.status("/login", { ...alice, password }));
  }
  assert.ok(answers.includes(429), `guessing is not throttled: ${answers}`);
}

async function follow(t, language) {
  const { page, home, ports, tidings, backend, shell, startBoth } = await install(t, language);
  const [plain, secure] = ["http", "https"].map((name) => `${name}://127.0.0.1:${ports[8000]}`);
  const [forge] = blocks(page, "4.");
  const [unread] = blocks(page, "4.", "text");
  for (const address of [plain, secure]) assert.ok(page.includes(`<${address}>`));

  await startBoth("http");
  const [alice, bob] = await Promise.all([1, 2].map(() => Visitor.open(t, plain)));
  await alice.enter("Create account", "alice");
  await alice.write("Anybody here?");
  await bob.enter("Create account", "bob");
  await bob.untilShown("alice: Anybody here?");
  assert.match(await shell.run(forge), /^HTTP\S+ 401/m);
  await Promise.all([alice, bob].map(({ page }) => page.goto("about:blank")));
  await Promise.all([tidings.interrupt(), backend.interrupt()]);

  await tidings.run(blocks(page, "5.")[0]);
  await startBoth("https");
  await Promise.all([alice, bob].map(({ page }) => page.goto(secure)));
  await Promise.all([alice.enter("Sign in", "alice"), bob.enter("Sign in", "bob")]);
  assert.equal(alice.sockets.at(-1), `wss://127.0.0.1:${ports[7400]}/v1/ws`);
  await alice.write(MARKUP);
  await bob.untilShown("alice: Anybody here?", `alice: ${MARKUP}`);
  await bob.write("Hello");
  for (const visitor of [alice, bob]) {
    await visitor.untilShown("alice: Anybody here?", `alice: ${MARKUP}`, "bob: Hello");
  }

  const cookies = await bob.context.cookies();
  const flags = cookies.map(({ httpOnly, secure, sameSite }) => [httpOnly, secure, sameSite]);
  assert.deepEqual(flags, [[true, true, "Strict"]]);
  await bob.signOut();
  const printed = backend.output.length;
  await alice.write("Still there?");
  await bob.context.addCookies(cookies);
  assert.equal(await bob.status("/token"), 401, "a copy of the cookie outlasts signing out");

  await checkTokens(alice);
  await checkRefusals(bob);
  const forgeOverTls = forge.replace(plain, `--cacert ${home}/my-chat/cert.pem ${secure}`);
  assert.match(await shell.run(forgeOverTls), /^HTTP\S+ 401/m);
  await until(() => assert.ok(backend.output.includes(unread, printed), backend.output) ?? true);

  await alice.page.goto("about:blank");
  await Promise.all([tidings.interrupt(), backend.interrupt()]);
  assert.doesNotMatch(backend.output, /mallory/);
  assert.doesNotMatch(tidings.output, /WARN.*TIDINGS_/);
  const secrets = readFileSync(join(home, "my-chat/.env"), "utf8").match(/(?<=(SECRET|I_KEY)=).+/g);
  assert.equal(secrets.length, 3);
  for (const text of [...secrets, PASSWORD.slice(0, 7), "Still there"]) {
    assert.ok(!`${tidings.output}${backend.output}`.includes(text), `a log has ${text}`);
  }
}

test("the quickstart shows the code that it runs, and the install command that is tested", () => {
  const shown = [...PAGE.matchAll(/^```(?!sh|text)\w+\n(.*?)^```/gms)];
  assert.equal(shown.length, 5);
  for (const { 1: code, index } of shown) {
    const [, file] = [...PAGE.slice(0, index).matchAll(/\]\(\.\.\/(examples\/.*?)\)/g)].at(-1);
    assert.ok(read(file).includes(code), `${file} no longer has:\n${code}`);
  }
  assert.deepEqual([blocks(PAGE, "1.")[0]], blocks(read("docs/install.md"), "Cargo"));
});

// They run side by side, because each waits for its webhook.
describe("the quickstart leads to a chat with a login, a webhook and TLS", {
  concurrency: 3,
}, () => {
  for (const language of ["Python", "Node", "Go"]) test(language, (t) => follow(t, language));
});
