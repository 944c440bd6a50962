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
import { browserForFile, Tab } from "./support/browser.js";
import { online } from "./support/clients.js";
import { untilFound } from "./support/search.js";
import { Server, token } from "./support/server.js";
import { numbered, TIMEOUT_MS, until, untilEqual } from "./support/wait.js";

const MODULES = join(ROOT, "clients/node_modules");
const app = mkdtempSync(join(tmpdir(), "tidings-app-"));
const server = new Server("--presence-grace 100ms --rate 1000/s --burst 1000", false);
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
  // StrictMode runs effects twice only in React's development build.
  options.define = { "process.env.NODE_ENV": '"development"' };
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
  for (const name of ["ws", "@types/react", "csstype"])
    cpSync(join(MODULES, name), join(app, "node_modules", name), { recursive: true });
});

after(async () => {
  await server.remove();
  rmSync(app, { recursive: true });
});

test("it has no dependency, and it is as small as its page says", async (t) => {
  const { packages } = JSON.parse(readFileSync(join(app, "package-lock.json")));
  assert.deepEqual(Object.keys(packages), ["", "node_modules/tidings-client"]);
  const page = readFileSync(join(ROOT, "docs/js-client.md"), "utf8");
  const [, alone, all] = /is (\d+) KB minified and gzipped, or (\d+) KB/.exec(page);
  for (const [names, stated] of [
    ["{ Client }", alone],
    ["*", all],
  ]) {
    const bytes = gzipSync(await bundle(`export ${names} from "tidings-client"`)).length;
    t.diagnostic(`${bytes} bytes`);
    assert.equal(Math.ceil(bytes / 1000), Number(stated));
  }
});

test("the Node example sends a message from JavaScript, and then exits", async () => {
  writeFileSync(join(app, "send.js"), examples("docs/js-client.md", "js")[0]);
  assert.match(await run("node", "send.js"), /^stored as number 1\n$/);
  assert.deepEqual(await server.history("dave", { to: "carol" }), [{ text: "Hello from Node" }]);
});

test("the streaming example leaves one finished message", async () => {
  const [first, streaming] = examples("docs/js-client.md", "js");
  writeFileSync(join(app, "stream.js"), first.replace(/const \{ seq \}.*\n.*\n/, streaming));
  await run("node", "stream.js");
  const { messages } = await server.api("message.list", { actor: "erin", to: "carol" });
  assert.deepEqual(
    messages.map(({ body, streaming }) => [body, streaming]),
    [[{ text: "The café is upstairs." }, undefined]],
  );
});

test("the example with a file sends it, and fetches it again", async () => {
  const [first, , files] = examples("docs/js-client.md", "js");
  writeFileSync(join(app, "files.js"), first.replace(/const \{ seq \}.*\n.*\n/, files));
  assert.match(await run("node", "files.js"), /notes.txt: 5 of 5 bytes\nHello\n$/);
  assert.deepEqual(await server.history("grace", { to: "carol" }), [{}]);
});

test("the search example prints a message with its words marked", async () => {
  await server.api("message.send", { actor: "ivan", to: "carol", body: "Lunch at the Café?" });
  await untilFound(server, "carol", "lunch", 1);
  const [first, , , search] = examples("docs/js-client.md", "js");
  writeFileSync(join(app, "search.js"), first.replace(/const \{ seq \}.*\n.*\n/, search));
  assert.equal(await run("node", "search.js"), "ivan: [Lunch] at the [Café]?\n");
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

test("a misspelt field of a typed body does not compile, in the client, the state or a hook", async () => {
  writeFileSync(
    join(app, "typed.ts"),
    `${examples("docs/js-client.md", "ts")[0]}
    import { messageAt, type Timeline } from "tidings-client";
    import { useChatState, useConversations, usePresence, useSeen, useSnapshot, useTimeline } from "tidings-client/react";
    const hooked = useChatState<Body>({ url: "", token });
    const timeline: Timeline<Body> = useTimeline(hooked, { to: "bob" });
    const bodies = [
      (await client.message.list({ to: "bob" })).messages[0].body,
      (await client.message.search({ query: "hi" })).messages[0].body,
      (await client.conversation.get({ to: "bob" })).last?.body,
      client.outbox[0].fields.body,
      state.entry({ to: "bob" })?.last?.body,
      state.getSnapshot().feed.messages[0].body,
      messageAt(timeline, 1)?.body,
      useTimeline(hooked, { to: "bob" }).pending[0].fields.body,
      useConversations(hooked).conversations[0].last?.body,
      useSnapshot(hooked).pending[0].fields.body,
    ];
    // One body of type any would make them all so.
    // @ts-expect-error
    bodies.map((body) => body?.txet);
    // @ts-expect-error
    client.on("event", (event) => event.type === "message.edited" && event.body?.txet);
    // @ts-expect-error
    client.message.edit({ to: "bob", seq: 1, body: { txet: "" } });
    // @ts-expect-error
    hooked?.send({ to: "bob", body: { txet: "" } });
    hooked?.send({ to: "bob", body: { text: usePresence(hooked, "bob")?.state ?? "" } });
    useSeen(hooked, { to: "bob" });`,
  );
  const options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  assert.equal(await run(join(MODULES, ".bin/tsc"), ...options, "typed.ts"), "");
});

test("the README's lines work in a page of another site", async (t) => {
  const { logged } = await pageWith(t, examples("README.md", "js")[0]);
  await untilEqual(() => server.history("bob", { to: "alice" }), [{ text: "Hello, Bob" }]);
  await server.api("message.send", { actor: "bob", to: "alice", body: { text: "Hi" } });
  await untilEqual(() => logged, ["alice: Hello, Bob", "bob: Hi"]);
});

const say = (actor, to, text) => server.api("message.send", { actor, to, body: { text } });
const tokenOf = (user) =>
  `async () => (await (await fetch("http://127.0.0.1:${server.port}/demo/token", { method: "POST", body: JSON.stringify({ user: ${user} }) })).json()).token`;
const readSeq = async (actor, to) => (await server.api("conversation.get", { actor, to })).read_seq;

/** The React example in a page, under StrictMode. `show(user)` in the page draws it. */
async function reactPage(t, user, html) {
  const { page, logged } = await pageWith(
    t,
    `import { StrictMode } from "react";
    import { createRoot, hydrateRoot } from "react-dom/client";
    ${examples("docs/chat-state.md", "jsx")[0]}
    const app = (user) => <StrictMode><App user={user} token={${tokenOf("user")}} /></StrictMode>;
    const element = document.getElementById("root");
    element.innerHTML = ${JSON.stringify(html ?? "")};
    const root = ${html ? `hydrateRoot(element, app("${user}"))` : "createRoot(element)"};
    globalThis.show = (user) => root.render(user && app(user));
    ${html ? "" : `show("${user}");`}`,
  );
  t.after(() =>
    assert.deepEqual(
      logged.filter((line) => !/DevTools|WebSocket|ERR_|token callback failed/.test(line)),
      [],
    ),
  );
  const press = (name) => page.getByRole("button", { name }).click();
  return { page, press, lines: () => page.locator("p").allTextContents() };
}

test("the React example keeps a list, a conversation and presence up to date", async (t) => {
  await say("ct", "rea", "Hi");
  const { page, press, lines } = await reactPage(t, "rea");
  await press("ct (1)");
  await press("Wave");
  await untilEqual(lines, ["ct: Hi", "rea: 👋"]);
  await untilEqual(() => page.locator("h2").textContent(), "offline");
  await online(t, server, "ct");
  await untilEqual(() => page.locator("h2").textContent(), "online");
  await say("named", "rea", "Hey");
  await server.api("profile.set", { actor: "named", name: "Ned" });
  await untilEqual(() => page.locator("main > button").allTextContents(), ["Ned (1)", "ct (0)"]);

  await server.api("block.add", { actor: "ct", user: "rea" });
  await press("Wave");
  await press("Discard");
  await untilEqual(lines, ["ct: Hi", "rea: 👋"]);
});

test("the React example opens at the first unread message, and reads only what it shows", async (t) => {
  for (const text of numbered(130)) await say("many", "reader", text);
  await server.api("receipt.mark", { actor: "reader", to: "many", read_seq: 40 });
  const { page, press } = await reactPage(t, "reader");
  await press("many (90)");
  await page.getByText("90 new").waitFor();
  const read = await until(async () => {
    const seq = await readSeq("reader", "many");
    return seq > 40 && seq;
  });
  assert.ok(read < 52, `${read}`);

  const tab = new Tab(page);
  await tab.setHidden(true);
  await page.locator(`[data-seq="${read + 1}"]`).evaluate((next) => next.scrollIntoView());
  await press("Wave");
  await until(async () => (await server.history("many", { to: "reader" })).length === 131);
  assert.equal(await readSeq("reader", "many"), read);
  await tab.setHidden(false);
  await until(async () => (await readSeq("reader", "many")) > read);
});

test("the React example has one connection, shows nothing of the last user, and opens offline", async (t) => {
  await say("friend", "one", "for one");
  await say("other", "two", "for two");
  const { page, press, lines } = await reactPage(t, "one");
  const presenceOf = async (user) =>
    (await server.api("presence.get", { users: [user] })).users[0].state;
  await page.getByText("friend (1)").waitFor();
  await page.evaluate(() => globalThis.show("two"));
  await untilEqual(() => page.locator("main > button").allTextContents(), ["other (1)"]);
  // A client that StrictMode had left open would keep the user online.
  await untilEqual(() => presenceOf("one"), "offline");

  await page.route("**/demo/token", (route) => route.abort());
  await page.reload();
  await press("friend (1)");
  await untilEqual(lines, ["friend: for one"]);
});

test("the example of the hooks for threads, mentions and pins stays up to date", async (t) => {
  await say("fred", "ct", "Lunch?");
  const { page } = await pageWith(
    t,
    `import { createRoot } from "react-dom/client";
    import { useChatState } from "tidings-client/react";
    ${examples("docs/chat-state.md", "jsx")[1]}
    const App = () => <LatestThread state={useChatState({ url: "${server.url}", token: "${token("fred")}" })} />;
    createRoot(document.getElementById("root")).render(<App />);`,
  );
  const lines = () => page.locator("h2, p").allTextContents();
  const chat = { actor: "ct", to: "fred" };
  await server.api("message.send", {
    ...chat,
    body: { text: "Yes" },
    thread_seq: 1,
    mentions: ["fred"],
  });
  await untilEqual(lines, ["1 unread, 1 mentions, 0 pins", "Lunch?", "Yes"]);
  await server.api("message.pin", { ...chat, seq: 1 });
  await untilEqual(lines, ["1 unread, 1 mentions, 1 pins", "Lunch?", "Yes"]);
});

test("the React example renders on a server, and a page hydrates it", async (t) => {
  const code = `import { renderToString } from "react-dom/server.edge";
    ${examples("docs/chat-state.md", "jsx")[0]}
    console.log(renderToString(<App user="ssr" token={() => ""} />));
    console.log(renderToString(<Chat state={undefined} chat={{ to: "ct" }} />));`;
  writeFileSync(join(app, "render.js"), await bundle(code));
  const [html, chat] = (await run("node", "render.js")).split("\n");
  assert.equal(html, "<main><h1>Chats</h1></main>");
  assert.match(chat, /^<section>.*Wave/);

  await say("ct", "ssr", "Hi");
  const { press, lines } = await reactPage(t, "ssr", html);
  await press("ct (1)");
  await untilEqual(lines, ["ct: Hi"]);
});

test("only elements that can be seen count as on screen, wherever the container is", async (t) => {
  const { page } = await pageWith(
    t,
    'import { onScreen } from "tidings-client"; globalThis.onScreen = onScreen;',
  );
  await page.waitForFunction(() => globalThis.onScreen);
  const seen = await page.evaluate(() => {
    const lines = Array.from(
      { length: 30 },
      (_, id) => `<p id="${id}" style="height:40px;margin:0">x</p>`,
    );
    document.body.innerHTML = `<main><div style="height:110px;overflow:auto"><div>${lines.join("")}</div></div></main>`;
    const [main, scroller, list] = document.querySelectorAll("main, div");
    const ids = (container) =>
      globalThis
        .onScreen(container, "p")
        .map(({ id }) => id)
        .join();
    scroller.scrollTop = 30;
    const hidden = ["transform: translateX(110%)", "visibility: hidden", "display: none"];
    return [
      ...[main, scroller, list].map(ids),
      ...hidden.map((style) => main.setAttribute("style", style) ?? ids(list)),
    ];
  });
  assert.deepEqual(seen, ["1,2", "1,2", "1,2", "", "", ""]);
});

test("a script with a `ChatState` exits once it has disconnected, also if history expires", async (t) => {
  const expiring = await new Server("--history-retention 1h", false).start();
  t.after(() => expiring.remove());
  writeFileSync(
    join(app, "exit.js"),
    `import { ChatState, Client } from "tidings-client";
    import WebSocket from "ws";
    const state = new ChatState(new Client({ url: "${expiring.url}", token: "${token("ann")}", WebSocket }));
    state.subscribe(() => state.getSnapshot().settings && state.client.status.state === "online" && state.client.disconnect());
    process.on("exit", () => console.log(state.client.status.state));`,
  );
  assert.equal(await run("node", "exit.js"), "offline\n");
});

test("a view that only opens a chat and calls `markRead` gets the latest messages, and reads them", async (t) => {
  for (const text of numbered(60)) await say("ct", "plain", text);
  const { page } = await pageWith(
    t,
    `import { useEffect, useSyncExternalStore } from "react";
    import { createRoot } from "react-dom/client";
    import { ChatState, Client } from "tidings-client";
    const state = new ChatState(new Client({ url: "${server.url}", token: ${tokenOf('"plain"')}, start: "now" }));
    function Chat({ peer }) {
      const { messages } = useSyncExternalStore(state.subscribe, () => state.timeline({ to: peer }));
      useEffect(() => state.open({ to: peer }), [peer]);
      useEffect(() => state.markRead({ to: peer }), [peer, messages]);
      return <p>{messages.at(-1)?.body.text}</p>;
    }
    createRoot(document.getElementById("root")).render(<Chat peer="ct" />);`,
  );
  const view = async () => [await page.locator("p").textContent(), await readSeq("plain", "ct")];
  await untilEqual(view, ["59", 60]);
  await say("ct", "plain", "new");
  await untilEqual(view, ["new", 61]);
});
