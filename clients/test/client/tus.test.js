// The server's resumable uploads, with a tus client that is not ours.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { Upload } from "tus-js-client";
import { assertServes, MIB, offsetOf, urlOf } from "../support/files.js";
import { IS_CLUSTER, serverForFile, users } from "../support/server.js";
import { until } from "../support/wait.js";

const server = serverForFile();
const bytes = randomBytes(12 * MIB);
const STALL_AT = 9 * MIB;

/** Begins an upload through a proxy, and returns once the server has all that came before it stalled. */
async function stalledUpload(t, option, options) {
  const [actor, to] = users("alice", "bob");
  const proxy = await server.proxy(t, 0);
  const fields = { actor, to, name: "a.bin", size: bytes.length };
  const { attachment, upload_url } = await server.api("attachment.create", fields);
  proxy.stallUploadsAt = STALL_AT;
  const before = await server.counter("upload_bytes");
  const finished = upload(t, { [option]: `http://${proxy.address}${upload_url}`, ...options });
  finished.catch(() => {});
  await Promise.race([finished, until(() => proxy.uploadedBytes >= STALL_AT)]);
  // A `HEAD` would tell too, but it ends the request that is under way.
  await until(async () => (await server.counter("upload_bytes")) - before > STALL_AT - MIB / 2);
  proxy.stallUploadsAt = Infinity;
  const assertWhole = async () => {
    const message = { actor, to, body: {}, attachments: [attachment] };
    const sent = await server.api("message.send", message);
    const url = await urlOf(server, { ...sent, attachments: [{ attachment }] });
    await assertServes(url, new Blob([bytes]));
  };
  return { proxy, upload_url, finished, assertWhole };
}

function upload(t, options) {
  return new Promise((onSuccess, onError) => {
    const retryDelays = Array(600).fill(100);
    const running = new Upload(bytes, { retryDelays, ...options, onSuccess, onError });
    t.after(() => running.abort());
    running.start();
  });
}

test("an upload resumes after a cut connection", async (t) => {
  const { proxy, finished, assertWhole } = await stalledUpload(t, "endpoint");
  proxy.cut();
  await finished;
  assert.ok(proxy.uploadedBytes < bytes.length + 4 * MIB, `${proxy.uploadedBytes} bytes went`);
  await assertWhole();
});

test("an upload resumes on another node", { skip: !IS_CLUSTER }, async (t) => {
  const { proxy, upload_url, assertWhole } = await stalledUpload(t, "uploadUrl", {
    retryDelays: null,
  });
  const other = await server.proxy(t, 1);
  const uploadUrl = `http://${other.address}${upload_url}`;
  proxy.cut("refuse");
  // This waits until the first node has stored its last bytes. Otherwise tus might need a second try.
  await offsetOf(`http://${(await server.proxy(t, 0)).address}${upload_url}`);
  await upload(t, { uploadUrl });
  assert.ok(other.uploadedBytes < bytes.length - 3 * MIB, `${other.uploadedBytes} bytes went`);
  await assertWhole();
});

test("an upload resumes after the server is killed and started again", async (t) => {
  const { proxy, finished, assertWhole } = await stalledUpload(t, "uploadUrl");
  // A node that is still starting is kept from the client, as a load balancer would.
  proxy.traffic = "refuse";
  await server.kill();
  await server.start();
  proxy.cut();
  await finished;
  assert.ok(
    proxy.uploadedBytes < STALL_AT + bytes.length - 3 * MIB,
    `${proxy.uploadedBytes} bytes went`,
  );
  await assertWhole();
});
