// Files that the tests make for themselves.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";

export const MIB = 2 ** 20;

export function noise(size, name = "noise.bin") {
  return new File([randomBytes(size)], name);
}

/** A picture that fades from one colour to another. */
export function png(width, height, blue = 160) {
  const chunk = (type, data) => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    bytes.writeUInt32BE(data.length);
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
    return bytes;
  };
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const rows = Array.from({ length: height }, (_, y) => [
    Buffer.alloc(1),
    Buffer.alloc(3 * width, Buffer.from([(255 * y) / height, 140, blue])),
  ]);
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(Buffer.concat(rows.flat()))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export function picture(name, width = 60, height = 40, blue = undefined) {
  return new File([png(width, height, blue)], name, { type: "image/png" });
}

/** Silence, at 96,000 bytes a second. */
export function wav(seconds) {
  const bytes = Buffer.alloc(44 + 96_000 * seconds);
  bytes.write("RIFF....WAVEfmt ");
  bytes.writeUInt32LE(bytes.length - 8, 4);
  for (const [index, word] of [16, 0x10001, 48_000, 96_000, 0x100002].entries())
    bytes.writeUInt32LE(word, 16 + 4 * index);
  bytes.write("data", 36);
  bytes.writeUInt32LE(bytes.length - 44, 40);
  return new File([bytes], "silence.wav", { type: "audio/wav" });
}

/** Sends a message with files as the app's backend would, and returns it. */
export async function sendFiles(server, actor, chat, files, fields) {
  const attachments = [];
  for (const body of files) {
    const facts = { name: body.name, size: body.size, content_type: body.type || undefined };
    const upload = await server.api("attachment.create", { actor, ...chat, ...facts });
    const answer = await fetch(server.httpUrl(upload.upload_url), { method: "PUT", body });
    assert.equal(answer.status, 200, await answer.text());
    attachments.push(upload.attachment);
  }
  const sent = await server.api("message.send", {
    actor,
    ...chat,
    body: {},
    attachments,
    ...fields,
  });
  return (await server.api("message.get", { actor, ...chat, seqs: [sent.seq] })).messages[0];
}

export async function urlOf(server, { conversation, seq, attachments }, index = 0) {
  const { attachment } = attachments[index];
  const { url } = await server.api("attachment.get", { conversation, seq, attachment });
  return server.httpUrl(url);
}

export async function assertServes(url, file) {
  const [served, expected] = [await fetch(url), Buffer.from(await file.arrayBuffer())];
  assert.equal(served.status, 200);
  assert.ok(expected.equals(Buffer.from(await served.arrayBuffer())), "the bytes differ");
}

/** How much of an upload the server has, or undefined if it is gone. */
export async function offsetOf(url) {
  const answer = await fetch(url, { method: "HEAD", headers: { "Tus-Resumable": "1.0.0" } });
  if (answer.status === 404) return undefined;
  assert.ok(answer.ok, `${answer.status}`);
  return Number(answer.headers.get("Upload-Offset"));
}
