// Web Push, decrypted and verified by code that is not ours.

import assert from "node:assert/strict";
import { createECDH, randomBytes, subtle } from "node:crypto";
import { after, before, describe, test } from "node:test";
import ece from "http_ece";
import { Server } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";
import { EMBEDDED_ONLY, groupWithDevice, recordingServer } from "./support.js";

const CONTACT = "mailto:ops@example.org";

const decode = (text) => Buffer.from(text, "base64url");

describe("a Web Push service", EMBEDDED_ONLY, () => {
  let service, server;

  before(async () => {
    service = await recordingServer(({ url }) => [url.startsWith("/gone/") ? 410 : 201]);
    server = new Server(`--push-endpoints=${service.url} --push-contact=${CONTACT}`);
    await server.start();
  });

  after(() => Promise.all([server?.remove(), service?.stop()]));

  function subscribe(folder = "live") {
    const [privateKey, authSecret] = [createECDH("prime256v1"), randomBytes(16)];
    const p256dh = privateKey.generateKeys("base64url");
    const path = `/${folder}/${randomBytes(8).toString("hex")}`;
    const keys = { p256dh, auth: authSecret.toString("base64url") };
    const subscription = { endpoint: service.url + path, expirationTime: null, keys };
    const received = async (index = 0) => {
      const request = await until(() => service.requests.filter(({ url }) => url === path)[index]);
      const version = request.headers["content-encoding"];
      const text = ece.decrypt(request.body, { version, privateKey, authSecret });
      return { ...request, notification: JSON.parse(text) };
    };
    return { registration: { provider: "webpush", subscription }, received };
  }

  test("is sent what http_ece decrypts, under one topic for a conversation", async () => {
    const { registration, received } = subscribe();
    const group = await groupWithDevice(server, registration);
    const { alice, bob, conversation } = group;
    const { seq } = await group.send("At nine? 🥾");
    const { notification, headers } = await received();
    assert.deepEqual(notification, {
      ...{ type: "message", conversation, seq, badge: 1, unread: 1, user: bob, sender: alice },
      ...{ sender_name: "Alice", title: "Hiking", text: "At nine? 🥾" },
    });
    assert.equal(headers["content-encoding"], "aes128gcm");
    assert.equal(headers.urgency, "high");
    assert.match(headers.ttl, /^[1-9]\d*$/);
    assert.match(headers.topic, /^[\w-]{32}$/);

    await group.lastOutcome();
    await group.read(seq);
    const cleared = await received(1);
    assert.equal(cleared.notification.type, "read");
    assert.equal(cleared.headers.topic, headers.topic);

    await server.api("message.send", { actor: alice, to: bob, body: { text: "Elsewhere" } });
    assert.notEqual((await received(2)).headers.topic, headers.topic);
  });

  test("cannot tell from the topics that two devices share a conversation", async () => {
    const [phone, laptop] = [subscribe(), subscribe()];
    const group = await groupWithDevice(server, phone.registration);
    await server.api("push.register", { actor: group.bob, device: "pc", ...laptop.registration });
    await group.send("Hello");
    assert.notEqual(
      (await phone.received()).headers.topic,
      (await laptop.received()).headers.topic,
    );
  });

  test("is sent a token that the key from push.list verifies", async () => {
    const { registration, received } = subscribe();
    const group = await groupWithDevice(server, registration);
    await group.send("Hello");
    const { authorization } = (await received()).headers;
    const [, header, claims, signature, key] = /^vapid t=(.+)\.(.+)\.(.+), k=(.+)$/.exec(
      authorization,
    );
    assert.equal(key, (await server.api("push.list", { actor: group.bob })).vapid_key);

    const es256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
    const publicKey = await subtle.importKey("raw", decode(key), es256, false, ["verify"]);
    const signed = Buffer.from(`${header}.${claims}`);
    assert.ok(await subtle.verify(es256, publicKey, decode(signature), signed));
    assert.deepEqual(JSON.parse(decode(header)), { alg: "ES256", typ: "JWT" });
    const { exp, ...rest } = JSON.parse(decode(claims));
    assert.deepEqual(rest, { aud: service.url, sub: CONTACT });
    const hoursLeft = (exp - Date.now() / 1000) / 3600;
    assert.ok(hoursLeft > 1 && hoursLeft < 24, `${hoursLeft}`);
  });

  test("is sent at most 4,096 bytes, however much the text needs escaping", async () => {
    const { registration, received } = subscribe();
    const group = await groupWithDevice(server, registration);
    await group.send('"😀'.repeat(2000));
    const { body, notification } = await received();
    assert.ok(body.length <= 4096, `${body.length}`);
    assert.match(notification.text, /^("😀)+"?…$/u);
  });

  test("has a subscription dropped that is gone", async () => {
    const { registration, received } = subscribe("gone");
    const group = await groupWithDevice(server, registration);
    await group.send("Hello");
    await received();
    await untilEqual(group.devices, []);
  });
});
