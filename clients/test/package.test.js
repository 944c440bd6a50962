// The package as a user gets it, and the examples in the docs.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { ROOT } from "../tools/paths.js";
import { browserForFile } from "./support/browser.js";
import { Server } from "./support/server.js";
import { TIMEOUT_MS, untilEqual } from "./support/wait.js";

const MODULES = join(ROOT, "clients/node_modules");
const app = mkdtempSync(join(tmpdir(), "tidings-app-"));
const server = new Server("", false);
const profile = browserForFile();

async function run(command, ...args) {
  const finished = promisify(execFile)(command, args, { cwd: app, timeout: TIMEOUT_MS });
  return (await finished.catch((error) => assert.fail(`${error}${error.stdout}`))).stdout;
}

/** The code blocks of a page, pointed at the test's server. */
function examples(page, language) {
  const blocks = readFileSync(join(ROOT, page), "utf8").split(`\`\`\`${language}\n`).slice(1);
  assert.ok(blocks.length > 0, `${page} has no ${language} block`);
  return blocks.map((rest) => rest.split("```")[0].replaceAll(":7400", `:${server.port}`));
}

async function bundle(contents) {
  const stdin = { contents, resolveDir: app, loader: "jsx" };
  const options = { bundle: true, minify: true, format: "esm", jsx: "automatic", write: false };
  return (await build({ stdin, nodePaths: [MODULES], ...options })).outputFiles[0].text;
}

/** A page of the app's own site, on another port than the chat server's. */
async function pageWith(t, code) {
  const files = {
    "/": ["text/html", '<div id="root"></div><script type="module" src="app.js"></script>'],
    "/app.js": ["text/javascript", await bundle(code)],
  };
  const site = createServer(({ url }, response) => {
    const [type, text] = files[url] ?? ["text/plain", ""];
    response.setHeader("content-type", type).end(text);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await (await profile(t)).newPage();
  t.after(() => site.close());
  const logged = [];
  page.on("console", (line) => logged.push(line.text()));
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  return { page, logged };
}

before(async () => {
  await server.start();
  const packed = (await run("npm", "pack", "--silent", join(ROOT, "clients/js"))).trim();
  writeFileSync(join(app, "package.json"), '{"type":"module"}');
  await run("npm", "install", "--offline", "--no-audit", `./${packed}`);
  cpSync(join(MODULES, "ws"), join(app, "node_modules/ws"), { recursive: true });
});

after(async () => {
  await server.remove();
  rmSync(app, { recursive: true });
});

test("it has no dependency, and all of it is under 20 KB minified and gzipped", async (t) => {
  const { packages } = JSON.parse(readFileSync(join(app, "package-lock.json")));
  assert.deepEqual(Object.keys(packages), ["", "node_modules/tidings-client"]);
  const bytes = gzipSync(await bundle('export * from "tidings-client"')).length;
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes > 5000 && bytes < 20_000, `${bytes}`);
});

test("the Node example sends a message from JavaScript, and then exits", async () => {
  writeFileSync(join(app, "send.js"), examples("docs/js-client.md", "js")[0]);
  assert.match(await run("node", "send.js"), /^stored as number 1\n$/);
  assert.deepEqual(await server.history("dave", { to: "carol" }), [{ text: "Hello from Node" }]);
});

test("TypeScript checks a program against the shipped types, which then sends a message", async () => {
  writeFileSync(
    join(app, "send.ts"),
    `import { ChatState, Client, type Conversation, type Sent, TidingsError } from "tidings-client";
    // @ts-expect-error: the types of ws are not installed
    import WebSocket from "ws";
    const response = await fetch("http://127.0.0.1:${server.port}/demo/token", { method: "POST", body: '{"user":"tess"}' });
    const client = new Client({ url: "${server.url}", token: (await response.json()).token, WebSocket });
    const sent: Sent = await client.message.send({ to: "tom", body: { text: "typed" } });
    const listed: Conversation[] = (await client.conversation.list()).conversations;
    client.on("event", (event) => event.type === "reaction" && event.count.toFixed());
    export function mistakes(state: ChatState, error: TidingsError) {
      const unread: number | undefined = state.timeline(listed[0]).entry?.unread;
      // @ts-expect-error: an id is text
      const id: number = sent.id;
      // @ts-expect-error: a body is required
      client.message.send({ to: "tom" });
      // @ts-expect-error: no such role
      client.member.role({ to: "tom", users: [], role: "king" });
      // @ts-expect-error: only some events have a body
      client.on("event", (event) => event.body);
      // @ts-expect-error: no such code
      return error.code === "oops" && [id, unread];
    }
    console.log(sent.seq, listed[0].peer);
    await client.close();`,
  );
  await run(
    join(MODULES, ".bin/tsc"),
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "es2022",
    "send.ts",
  );
  assert.equal(await run("node", "send.js"), "1 tom\n");
});

test("the README's lines work in a page of another site", async (t) => {
  const { logged } = await pageWith(t, examples("README.md", "js")[0]);
  await untilEqual(() => server.history("bob", { to: "alice" }), [{ text: "Hello, Bob" }]);
  await server.api("message.send", { actor: "bob", to: "alice", body: { text: "Hi" } });
  await untilEqual(() => logged, ["alice: Hello, Bob", "bob: Hi"]);
});

/** The React example in a page. `show` is the code that puts `<Chat>` there. */
function reactPage(t, user, show) {
  return pageWith(
    t,
    `import { StrictMode } from "react";
    import { createRoot, hydrateRoot } from "react-dom/client";
    import { Client } from "tidings-client";
    const login = await fetch("http://127.0.0.1:${server.port}/demo/token", { method: "POST", body: '{"user":"${user}"}' });
    const client = new Client({ url: "${server.url}", token: (await login.json()).token, start: "now" });
    ${examples("docs/js-client.md", "jsx")[0]}
    globalThis.isLoaded = (to) => state.timeline({ to }).loaded;
    const root = document.getElementById("root");
    ${show}`,
  );
}

const showChat = 'createRoot(root).render(<StrictMode><Chat peer="ct" /></StrictMode>);';
const unreadOf = async (actor) => (await server.api("conversation.list", { actor })).unread_total;

test("the React example shows a conversation and keeps it up to date", async (t) => {
  const { page } = await reactPage(t, "rea", showChat);
  const lines = () => page.locator("p").allTextContents();
  await page.getByRole("button", { name: "Wave" }).click();
  await untilEqual(lines, ["rea: 👋"]);
  await server.api("message.send", { actor: "ct", to: "rea", body: { text: "Hi" } });
  await untilEqual(lines, ["rea: 👋", "ct: Hi"]);
  await server.api("message.send", { actor: "other", to: "rea", body: 1 });
  await untilEqual(() => page.locator("h1").textContent(), "1 unread");

  await server.api("block.add", { actor: "ct", user: "rea" });
  await page.getByRole("button", { name: "Wave" }).click();
  await page.getByRole("button", { name: "Discard" }).click();
  await untilEqual(lines, ["rea: 👋", "ct: Hi"]);
});

test("the React example reads a peer's first message, and nothing while its tab is hidden", async (t) => {
  const { page } = await reactPage(t, "first", showChat);
  const say = (text) => server.api("message.send", { actor: "ct", to: "first", body: { text } });
  await page.waitForFunction(() => globalThis.isLoaded?.("ct"));
  await say("Hi");
  await untilEqual(() => unreadOf("first"), 0);

  const hide = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };
  await page.evaluate(hide, true);
  await say("Unseen");
  const marks = async () => {
    const { members } = await server.api("member.list", { actor: "ct", to: "first" });
    return members.flatMap((one) =>
      one.user === "first" ? [one.delivered_seq, one.read_seq] : [],
    );
  };
  await page.getByText("Unseen").waitFor();
  await untilEqual(marks, [2, 1]);
  await page.evaluate(hide, false);
  await untilEqual(marks, [2, 2]);
});

test("the React example renders on a server, and a page hydrates it", async (t) => {
  const code = `import { renderToString } from "react-dom/server.edge";
    const client = undefined;
    ${examples("docs/js-client.md", "jsx")[0]}
    console.log(renderToString(<Chat peer="ct" />));`;
  writeFileSync(join(app, "render.js"), await bundle(code));
  const html = (await run("node", "render.js")).trim();
  assert.match(html, /^<main><h1>0.* unread<\/h1>.*Wave/);

  await server.api("message.send", { actor: "ct", to: "ssr", body: { text: "Hi" } });
  // Until the list is in, the page's own state would match the server's anyway.
  const { page } = await reactPage(
    t,
    "ssr",
    `root.innerHTML = ${JSON.stringify(html)};
    await new Promise((loaded) => state.subscribe(() => state.getSnapshot().loaded && loaded()));
    hydrateRoot(root, <Chat peer="ct" />);`,
  );
  await untilEqual(() => page.locator("p").allTextContents(), ["ct: Hi"]);
});
