// Streamed answers: the writer, and what a `ChatState` makes of the deltas.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadedState, online, recordingSocket, slowStorage } from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000");

const stored = async ({ conversation, seq }, where = server) =>
  (await where.api("message.get", { conversation, seqs: [seq] })).messages[0];
const untilStored = (stream, text) =>
  untilEqual(async () => (await stored(stream)).body.text, text);
const appendsOf = ({ sent }) => sent.filter(({ type }) => type === "message.append");

test("offsets count bytes, and half an emoji waits for its other half", async (t) => {
  const [bot, alice] = users("bot", "alice");
  const WebSocket = recordingSocket();
  const [writer, reader] = [
    await online(t, server, bot, { WebSocket }),
    await online(t, server, alice),
  ];
  const got = [];
  reader.on("event", ({ type }) => void got.push(type));
  reader.on("delta", ({ offset, text }) => void got.push([offset, text]));
  await until(() => reader.seen.synced.length > 0);
  const stream = await writer.stream({ to: alice, body: { text: "é", model: "m" } });
  stream.append("a\ud83d");
  await until(() => got.length === 2);
  stream.append("\ude00");
  await until(() => got.length === 3);
  stream.append("\ud83d");
  assert.deepEqual(await stream.finish(), { stopped: undefined });
  const pieces = [
    [2, "a"],
    [3, "😀"],
    [7, "\ufffd"],
  ];
  assert.deepEqual(
    appendsOf(WebSocket).map(({ offset, text }) => [offset, text]),
    pieces,
  );
  await untilEqual(() => got, ["message", ...pieces, "message.edited"]);
  assert.deepEqual((await stored(stream)).body, { text: "éa😀\ufffd", model: "m" });
  assert.equal(stream.signal.aborted, false);
});

test("text joins while the quota or the connection is gone, and lost answers repeat nothing", async (t) => {
  const [bot, alice] = users("bot", "alice");
  const [proxy, WebSocket] = [await server.proxy(t), recordingSocket()];
  await server.setQuota(bot, "append", "5/s", 1);
  const writer = await online(t, proxy, bot, { WebSocket });
  const stream = await writer.stream({ to: alice });
  const words = numbered(50, " ü");
  for (const word of words) stream.append(word);
  await until(() => stream.unsent === "");
  assert.ok(WebSocket.received.some(({ code }) => code === "rate_limited"));
  assert.ok(appendsOf(WebSocket).length < 10);

  await server.setQuota(bot, "append", "100/s", 100);
  proxy.traffic = "drop answers";
  stream.append("!");
  await untilStored(stream, `${words.join("")}!`);
  proxy.cut("refuse");
  stream.append("?");
  proxy.traffic = "forward";
  await until(() => stream.unsent === "");
  await untilStored(stream, `${words.join("")}!?`);

  proxy.traffic = "drop answers";
  const finished = stream.finish({ text: "with sources" });
  await untilStored(stream, "with sources");
  proxy.cut();
  assert.deepEqual(await finished, { stopped: undefined });
});

test("the signal fires at a stop, a deletion, too much text and a close", async (t) => {
  const [bot, alice] = users("bot", "alice");
  const writer = await online(t, server, bot);
  // A listener that never returns must not hide the stop.
  writer.on("event", () => new Promise(() => {}));
  const [stopped, deleted, long, closed] = await Promise.all(
    numbered(4).map(() => writer.stream({ to: alice })),
  );
  await server.api("message.stop", { actor: alice, to: bot, seq: stopped.seq });
  await untilEqual(() => stopped.signal.reason?.code, "stopped");
  assert.deepEqual(await stopped.finish(), { stopped: "requested" });

  await server.api("message.delete", { actor: bot, to: alice, seq: deleted.seq });
  await until(() => deleted.signal.aborted);
  await assert.rejects(deleted.finish(), { code: "not_found" });

  const text = "x".repeat(40_000);
  long.append(text);
  await assert.rejects(long.finish(), { code: "too_large" });
  const { body, streaming } = await stored(long);
  assert.deepEqual([body.text + long.unsent, streaming], [text, undefined]);

  assert.equal(closed.signal.aborted, false);
  await writer.close();
  assert.equal(closed.signal.reason.code, "closed");
});

test("a message stays open while its writer thinks, and one whose writer is away is abandoned", async (t) => {
  const hasty = await new Server("--stream-timeout 1s", false).start();
  t.after(() => hasty.remove());
  const [thinker, away] = [await online(t, hasty, "thinker"), await online(t, hasty, "away")];
  const kept = await thinker.stream({ to: "alice" }, { keepAliveMs: 100 });
  const lost = await away.stream({ to: "alice" }, { keepAliveMs: 100 });
  away.disconnect();
  await until(async () => (await stored(lost, hasty)).stopped);
  assert.equal((await stored(kept, hasty)).streaming, true);
  await away.connect();
  await until(() => lost.signal.aborted);
  assert.deepEqual(await lost.finish(), { stopped: "abandoned" });
});

test("a timeline always has the start of the text, through pages, reconnects and its cache", async (t) => {
  const [bot, alice] = users("bot", "alice");
  const [proxy, cache, chat] = [await server.proxy(t), slowStorage(), { to: bot }];
  const stream = await (await online(t, server, bot)).stream({ to: alice });
  let [written, state, own] = [""];
  const wrong = [];
  const shown = () => state.timeline(chat).messages[0]?.body.text;
  const loadPage = async () => {
    await own?.close();
    [state, own] = await loadedState(t, proxy, alice, { cache });
    state.subscribe(() => written.startsWith(shown() ?? "") || wrong.push(shown()));
    state.open(chat);
  };
  const cut = () => proxy.cut();
  for (const disturb of [loadPage, cut, loadPage, cut, loadPage]) {
    const disturbed = disturb();
    for (const word of numbered(15, "😀é")) {
      written += word;
      stream.append(word);
      await until(() => stream.unsent === "");
    }
    await disturbed;
    await untilEqual(() => [shown(), state.entry(chat).last.body.text], [written, written]);
  }
  await stream.finish();
  await untilEqual(() => state.timeline(chat).messages, [await stored(stream)]);
  assert.deepEqual(wrong, []);
});

test("a message that was finished and edited while the reader was away shows as edited", async (t) => {
  const [bot, alice] = users("bot", "alice");
  const writer = await online(t, server, bot);
  const stream = await writer.stream({ to: alice });
  const [state, own] = await loadedState(t, server, alice);
  state.open({ to: bot });
  await until(() => state.timeline({ to: bot }).messages[0]?.streaming && own.cursor);
  own.disconnect();
  await stream.finish();
  await writer.message.edit({ to: alice, seq: 1, body: { text: "better" } });
  await own.connect();
  await untilEqual(() => state.timeline({ to: bot }).messages, [await stored(stream)]);
});
