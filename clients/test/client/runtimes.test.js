// Safari and React Native cannot run here, so a bare context stands in for what they lack.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createContext, runInContext } from "node:vm";
import { build } from "esbuild";
import { hostAndPath, socketUrl } from "../../js/src/address.js";
import { ROOT } from "../../tools/paths.js";
import { slowStorage, WebSocket } from "../support/clients.js";
import { serverForFile, token, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();

const AFTER_ES2022 = `
  for (const name of ["findLast", "findLastIndex", "toReversed", "toSorted", "toSpliced", "with"])
    delete Array.prototype[name];
  delete String.prototype.toWellFormed;
  delete String.prototype.isWellFormed;
  delete Object.groupBy;
  delete Promise.withResolvers;`;

const RUNTIMES = {
  "no URL, crypto or TextEncoder": {},
  "a page whose URL has no canParse, and whose crypto fills no 64-bit array": {
    location: { href: "http://localhost/" },
    URL: class extends URL {
      static canParse = undefined;
    },
    crypto: {
      getRandomValues(array) {
        assert.ok(array.BYTES_PER_ELEMENT <= 4);
        return crypto.getRandomValues(array);
      },
    },
  },
};

for (const [name, globals] of Object.entries(RUNTIMES)) {
  test(`the client and its state layer run on ES2022 with ${name}`, async (t) => {
    const { outputFiles } = await build({
      entryPoints: [`${ROOT}/clients/js/src/index.js`],
      bundle: true,
      globalName: "tidings",
      write: false,
    });
    const needed = { WebSocket, setTimeout, clearTimeout, queueMicrotask, performance, console };
    const context = createContext({ ...needed, ...globals });
    const { Client, ChatState } = runInContext(
      `${AFTER_ES2022}${outputFiles[0].text};tidings`,
      context,
    );

    const [user] = users("alice");
    const own = new Client({ url: server.url, user, token: token(user), storage: slowStorage() });
    t.after(() => own.close());
    const state = new ChatState(own);
    const chats = [
      await own.group.create({ members: [] }),
      await own.channel.create({ title: "News" }),
    ];
    state.loadFeed();
    for (const chat of chats) {
      state.open(chat);
      await until(() => state.timeline(chat).loaded && state.getSnapshot().feed.loaded);
      await own.message.send({ ...chat, body: "one" });
      await own.message.edit({ ...chat, seq: 1, body: "cut \ud83d" });
    }
    const lists = () => [...chats.map((chat) => state.timeline(chat)), state.getSnapshot().feed];
    await untilEqual(
      () => lists().map(({ messages }) => messages[0].body),
      Array(3).fill("cut \ufffd"),
    );
  });
}

test("an address names the same storage as it does through `URL`", () => {
  for (const text of [
    "wss://Chat.Example.com:443/v1/ws?a=/b#c",
    "ws://chat.example.com:443/Chat/v1/ws",
    "HTTP://name:word@[::1]:80",
    "https://chat.example.com:8443?query",
  ]) {
    const { host, pathname } = new URL(text);
    assert.equal(hostAndPath(socketUrl(text)), host + pathname);
  }
});
