// Files in the client: uploads, their place in the outbox, and their URLs.

import assert from "node:assert/strict";
import { openAsBlob, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { serverUrl } from "../../js/src/address.js";
import {
  client,
  loadedState,
  online,
  outcomes,
  recordingSocket,
  slowStorage,
} from "../support/clients.js";
import { assertServes, MIB, noise, offsetOf, picture, sendFiles, urlOf } from "../support/files.js";
import { serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile("--rate 1000/s --burst 1000 --max-file-size 10MiB");

const messagesOf = async (actor, to) => (await server.api("message.list", { actor, to })).messages;
const namesIn = (messages) =>
  messages.map(({ body, attachments = [] }) => [body, ...attachments.map(({ name }) => name)]);
const uploadUrls = (WebSocket) =>
  WebSocket.received.flatMap(({ upload_url }) => (upload_url ? server.httpUrl(upload_url) : []));

/** A proxy that lets only so many bytes of uploads pass, until `resume()`. */
async function stalling(t, bytes) {
  const proxy = await server.proxy(t);
  proxy.stallUploadsAt = bytes;
  return Object.assign(proxy, {
    untilStalled: () => until(() => proxy.uploadedBytes >= bytes),
    resume() {
      proxy.stallUploadsAt = Infinity;
      proxy.cut();
    },
  });
}

test("a message keeps its place behind its upload, which resumes, and holds up nothing else", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const proxy = await stalling(t, 5 * MIB);
  const me = await online(t, proxy, alice);
  await me.message.send({ to: bob, body: "before" });
  const files = [picture("a.png"), noise(9 * MIB), new File([], "empty")];
  const sends = [
    me.message.send({ to: bob, body: "files", files }),
    me.message.send({ to: bob, body: "after" }),
  ];
  await proxy.untilStalled();
  await me.message.send({ to: carol, body: "elsewhere", files: [] });
  await me.message.react({ to: bob, seq: 1, reaction: "👍" });
  assert.equal((await me.message.list({ to: bob })).messages.length, 1);
  assert.deepEqual(
    me.outbox[0].files.map(({ uploaded }) => uploaded),
    [files[0].size, 4 * MIB, 0],
  );

  proxy.resume();
  assert.deepEqual(await outcomes(sends), [2, 3]);
  assert.ok(proxy.uploadedBytes < 11 * MIB, `${proxy.uploadedBytes} bytes went`);
  const messages = await messagesOf(bob, alice);
  assert.deepEqual(namesIn(messages), [
    ["before"],
    ["files", "a.png", "noise.bin", "empty"],
    ["after"],
  ]);
  assert.equal(messages[1].attachments[0].width, 60);
  await assertServes(await urlOf(server, messages[1], 1), files[1]);
  assert.deepEqual(me.seen.error, []);
});

test("uploads that have expired are made again, and a lost answer doubles nothing", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await stalling(t, 50_000);
  let sends = 0;
  const WebSocket = recordingSocket((frame) => {
    if (frame.type === "message.send" && ++sends === 2) proxy.traffic = "drop answers";
    return frame;
  });
  const me = await online(t, proxy, alice, { WebSocket });
  const files = [noise(100, "one"), noise(100_000, "two")];
  const sent = me.message.send({ to: bob, body: "files", files });
  await proxy.untilStalled();
  const headers = { "Tus-Resumable": "1.0.0" };
  for (const url of uploadUrls(WebSocket)) await fetch(url, { method: "DELETE", headers });
  proxy.resume();
  const message = await until(async () => (await messagesOf(bob, alice))[0]);
  proxy.cut();
  assert.equal((await sent).seq, 1);
  assert.equal(uploadUrls(WebSocket).length, 4);
  for (const [index, file] of files.entries())
    await assertServes(await urlOf(server, message, index), file);
});

test("a cancelled or refused send fails alone, and its uploads are deleted", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [proxy, WebSocket] = [await stalling(t, 50_000), recordingSocket()];
  const me = await online(t, proxy, alice, { WebSocket });
  const path = join(server.folder, "changed");
  writeFileSync(path, "one");
  const changed = { data: await openAsBlob(path), name: "changed" };
  writeFileSync(path, "another");
  const broken = new File([(await picture("").arrayBuffer()).slice(0, 50)], "b.png", {
    type: "image/png",
  });
  const stop = new AbortController();
  const send = (files, options) => me.message.send({ to: bob, body: "", files }, options);
  const sends = [
    send([noise(100), noise(100_000)], { signal: stop.signal }),
    send([noise(100), broken]),
    send([changed]),
    send(),
  ];
  const settled = outcomes(sends);
  await proxy.untilStalled();
  proxy.stallUploadsAt = Infinity;
  stop.abort();
  assert.deepEqual(await settled, ["withdrawn", "bad_request", "unreadable", 1]);
  await assert.rejects(sends[1], { field: "files[1]" });
  await untilEqual(
    () => Promise.all(uploadUrls(WebSocket).map(offsetOf)),
    Array(5).fill(undefined),
  );
});

test("too large, too many or no files are refused before any upload", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const WebSocket = recordingSocket();
  const me = client(t, server, alice, { WebSocket });
  const tries = [
    [new File([Buffer.alloc(10 * MIB + 1)], "large")],
    numbered(11).map(() => noise(1)),
    ["a.txt"],
  ];
  const sendAll = () =>
    outcomes(tries.map((files) => me.message.send({ to: bob, body: "", files })));
  // The first time, the limits are not known yet.
  assert.deepEqual(await sendAll(), ["too_large", "too_large", "bad_request"]);
  me.disconnect();
  assert.deepEqual(await sendAll(), ["too_large", "too_large", "bad_request"]);
  assert.deepEqual(uploadUrls(WebSocket), []);
});

test("with a file storage, a send outlasts reloads, and goes on where it was", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await stalling(t, 5 * MIB);
  const storages = { storage: slowStorage(), fileStorage: slowStorage() };
  const file = noise(6 * MIB);
  const first = client(t, proxy, alice, storages);
  first.disconnect();
  const written = [
    { body: "file", files: [file] },
    { body: "regretted", files: [noise(1)] },
    { body: "after" },
  ];
  outcomes(written.map((fields) => first.message.send({ to: bob, ...fields })));
  await first.close();

  const second = client(t, proxy, alice, storages);
  await proxy.untilStalled();
  await second.close();
  const third = await online(t, proxy, alice, storages);
  assert.equal(await third.withdraw(await until(() => third.outbox[1])), true);
  proxy.resume();
  await untilEqual(
    async () => namesIn(await messagesOf(bob, alice)),
    [["file", "noise.bin"], ["after"]],
  );
  assert.ok(proxy.uploadedBytes < 8 * MIB, `${proxy.uploadedBytes} bytes went`);
  await assertServes(await urlOf(server, (await messagesOf(bob, alice))[0]), file);
  await until(() => storages.fileStorage.values.size === 0);

  third.disconnect();
  outcomes([third.message.send({ to: bob, body: "", files: [noise(1)] })]);
  await until(() => storages.fileStorage.values.size === 1);
  await third.signOut();
  assert.equal(storages.fileStorage.values.size, 0);
});

test("a send whose file was lost in a reload fails visibly, and never goes without it", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const storage = slowStorage();
  const proxy = await server.proxy(t);
  const [state, first] = await loadedState(t, proxy, alice, { storage });
  first.disconnect();
  state.send({ to: bob, body: "file", files: [noise(10)] });
  state.send({ to: bob, body: "after" });
  await first.close();

  const [next] = await loadedState(t, proxy, alice, { storage });
  const pending = () =>
    next.getSnapshot().pending.map(({ error, files }) => [error?.code, files?.[0].name]);
  await untilEqual(pending, [["unreadable", "noise.bin"]]);
  next.retry(next.getSnapshot().pending[0]);
  await untilEqual(pending, [["unreadable", "noise.bin"]]);
  assert.deepEqual(await server.history(bob, { to: alice }), ["after"]);
});

test("the state shows progress, retries with the files, and forgets those of a deleted message", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const options = { storage: slowStorage(), fileStorage: slowStorage(), cache: slowStorage() };
  const proxy = await server.proxy(t);
  const [state, first] = await loadedState(t, proxy, alice, options);
  await server.api("block.add", { actor: bob, user: alice });
  state.send({ to: bob, body: {}, files: [noise(100, "secret.bin")] });
  await until(() => state.getSnapshot().pending[0].error);
  await first.close();

  await server.api("block.remove", { actor: bob, user: alice });
  const [next, me] = await loadedState(t, proxy, alice, options);
  const progress = new Set();
  next.subscribe(() => progress.add(next.timeline({ to: bob }).pending[0]?.files[0].uploaded));
  next.open({ to: bob });
  next.retry(await until(() => next.getSnapshot().pending[0]));
  const message = await until(() => next.timeline({ to: bob }).messages[0]);
  assert.ok(progress.has(0) && progress.has(100));
  const cached = () => [...options.cache.values.values()].join().includes("secret.bin");
  await until(() => cached() && options.fileStorage.values.size === 0);

  const { url } = await me.fileUrls(message, message.attachments[0]);
  await me.message.delete({ to: bob, seq: message.seq });
  assert.equal((await fetch(url)).status, 404);
  await until(() => next.timeline({ to: bob }).messages[0].deleted);
  assert.doesNotMatch(JSON.stringify([next.timeline({ to: bob }), next.getSnapshot()]), /secret/);
  await me.close();
  assert.equal(cached(), false);
});

test("URLs are shared until shortly before they expire, and a file is forwarded", async (t) => {
  const [alice, bob, carol] = users("alice", "bob", "carol");
  const file = picture("a.png");
  const message = await sendFiles(server, bob, { to: alice }, [file]);
  const [attachment] = message.attachments;
  const WebSocket = recordingSocket();
  const me = await online(t, server, alice, { WebSocket });
  const asked = () => WebSocket.sent.filter(({ type }) => type === "attachment.get").length;
  const [{ url, thumbnail_url }] = await Promise.all(
    [1, 2].map(() => me.fileUrls(message, attachment)),
  );
  await assertServes(url, file);
  assert.equal((await fetch(thumbnail_url)).status, 200);
  await me.fileUrls(message, attachment);
  assert.equal(asked(), 1);
  await me.fileUrls(message, attachment, { fresh: true });
  const soonOver =
    Date.now() + WebSocket.received.findLast(({ url }) => url).expires_in_ms - 30_000;
  const clock = t.mock.method(Date, "now", () => soonOver);
  const renewed = me.fileUrls(message, attachment);
  clock.mock.restore();
  await renewed;
  assert.equal(asked(), 3);

  await me.message.send({ to: carol, body: {}, files: [{ forward: attachment, from: message }] });
  await assertServes(await urlOf(server, (await messagesOf(carol, alice))[0]), file);
  assert.equal(serverUrl("wss://a.example/chat/v1/ws?b", "/v1/c"), "https://a.example/chat/v1/c");
});

test("an avatar is set from a file, and a single upload can be cancelled", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const [proxy, WebSocket] = [await stalling(t, 50_000), recordingSocket()];
  const me = await online(t, proxy, alice, { WebSocket });
  await me.setAvatar(picture("me.png"));
  const [{ avatar }] = (await me.profile.get({ users: [alice] })).profiles;
  assert.match((await fetch(me.resolveUrl(avatar))).headers.get("content-type"), /^image\//);

  const stop = new AbortController();
  const uploading = me.upload({ to: bob }, noise(100_000), { signal: stop.signal });
  await proxy.untilStalled();
  stop.abort();
  await assert.rejects(uploading, { code: "withdrawn" });
  await untilEqual(() => offsetOf(uploadUrls(WebSocket)[1]), undefined);
});

test("a single upload tells its progress, and outlasts a restart of the server", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await stalling(t, 5 * MIB);
  const me = await online(t, proxy, alice);
  const [file, progress] = [noise(6 * MIB), []];
  const uploading = me.upload({ to: bob }, file, { onProgress: (bytes) => progress.push(bytes) });
  await proxy.untilStalled();
  await server.kill();
  await server.start();
  proxy.resume();
  await me.message.send({ to: bob, body: {}, attachments: [await uploading] });
  assert.deepEqual([progress.lastIndexOf(0), progress[1], progress.at(-1)], [0, 4 * MIB, 6 * MIB]);
  await assertServes(await urlOf(server, (await messagesOf(bob, alice))[0]), file);
});

test("a picture with no type is known by its bytes, and its id alone gives its URLs", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const me = await online(t, server, alice);
  const data = picture("a.png").slice();
  await me.message.send({ to: bob, body: {}, files: [{ data, name: "a.png" }] });
  const [message] = await messagesOf(bob, alice);
  const [{ attachment, content_type, width }] = message.attachments;
  assert.deepEqual([data.type, content_type, width], ["", "image/png", 60]);
  assert.ok((await me.fileUrls(message, attachment)).thumbnail_url);
});
