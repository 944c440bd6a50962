// APNs, against a server that is not ours.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Server } from "../support/server.js";
import { untilEqual } from "../support/wait.js";
import { preparePushy } from "./pushy/pushy.js";
import { EMBEDDED_ONLY, groupWithDevice } from "./support.js";

const [CHAT, SHOP, FORGED] = ["com.example.chat", "com.example.shop", "com.example.forged"];
const HOUR_MS = 3_600_000;

const newToken = () => randomBytes(32).toString("hex");

describe("Pushy's APNs server", EMBEDDED_ONLY, () => {
  const names = "chat shop chatSandbox shopSandbox long dead revived misplaced forged".split(" ");
  const tokens = Object.fromEntries(names.map((name) => [name, newToken()]));
  let folder, production, sandbox, server;

  /** An app's key, as an entry of `--apns-apps` and as the start of a device of Pushy's. */
  function app(topic, team, keyId) {
    const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const file = join(mkdtempSync(join(folder, "key-")), keyId);
    writeFileSync(`${file}.p8`, privateKey.export({ type: "pkcs8", format: "pem" }));
    writeFileSync(`${file}.pub`, publicKey.export({ type: "spki", format: "pem" }));
    return {
      entry: `${topic}:${team}:${keyId}:${file}.p8`,
      device: (...token) => [topic, team, keyId, `${file}.pub`, ...token].join(),
    };
  }

  const groupWith = (token, app, more) =>
    groupWithDevice(server, { provider: "apns", token, app, ...more });

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), "tidings-apns-"));
    const pushy = preparePushy(folder);
    const chat = app(CHAT, "CHATTEAM01", "CHATKEY001");
    const shop = app(SHOP, "SHOPTEAM01", "SHOPKEY001");
    const shopSandbox = app(SHOP, "SHOPTEAM01", "SHOPKEY002");
    const [genuine, forged] = [0, 1].map(() => app(FORGED, "CHATTEAM01", "OTHERKEY01"));
    production = await pushy.start([
      chat.device(tokens.chat),
      chat.device(tokens.long),
      chat.device(tokens.dead, Date.now() + HOUR_MS),
      chat.device(tokens.revived, Date.now() - HOUR_MS),
      chat.device(tokens.misplaced),
      shop.device(tokens.shop),
      genuine.device(tokens.forged),
    ]);
    sandbox = await pushy.start([
      chat.device(tokens.chatSandbox),
      shopSandbox.device(tokens.shopSandbox),
    ]);
    const apps = [chat.entry, shop.entry, `${shopSandbox.entry}:sandbox`, forged.entry];
    const urls = `--apns-url=${production.url} --apns-sandbox-url=${sandbox.url}`;
    server = new Server(`--apns-apps=${apps} ${urls} --push-ca=${pushy.certificate}`);
    await server.start();
  });

  after(async () => {
    await Promise.all([server?.remove(), production?.stop(), sandbox?.stop()]);
    rmSync(folder, { recursive: true });
  });

  test("accepts a message, and then the push that clears it", async () => {
    const group = await groupWith(tokens.chat.toUpperCase(), CHAT);
    const { alice, bob, conversation } = group;
    const { seq } = await group.send("At nine? 🥾");
    const shown = await production.request(tokens.chat);
    assert.equal(shown.verdict, "ACCEPTED");
    assert.deepEqual(shown.payload, {
      aps: {
        alert: { title: "Hiking", subtitle: "Alice", body: "At nine? 🥾" },
        badge: 1,
        sound: "default",
        "thread-id": conversation,
        "mutable-content": 1,
      },
      tidings: {
        type: "message",
        conversation,
        seq,
        badge: 1,
        unread: 1,
        user: bob,
        sender: alice,
      },
    });
    assert.equal(shown.headers["apns-priority"], "10");
    assert.equal(shown.headers["apns-collapse-id"], conversation);
    assert.ok(shown.headers["apns-expiration"] > Date.now() / 1000);
    assert.equal((await group.lastOutcome()).result, "sent");

    await group.read(seq);
    const cleared = await production.request(tokens.chat, 1);
    assert.equal(cleared.verdict, "ACCEPTED");
    assert.deepEqual(cleared.payload.aps, { badge: 0, "content-available": 1 });
    assert.equal(cleared.headers["apns-priority"], "5");
    assert.equal(cleared.headers.authorization, shown.headers.authorization);
  });

  test("accepts another team's app, and both apps in the sandbox", async () => {
    for (const [token, app, apns] of [
      [tokens.shop, SHOP, production],
      [tokens.chatSandbox, CHAT, sandbox],
      [tokens.shopSandbox, SHOP, sandbox],
    ]) {
      const group = await groupWith(token, app, { sandbox: apns === sandbox });
      await group.send("Hello");
      assert.equal((await apns.request(token)).verdict, "ACCEPTED");
    }
  });

  test("accepts a text that was too long", async () => {
    const group = await groupWith(tokens.long, CHAT);
    await group.send('"😀'.repeat(2000));
    const { verdict, payload } = await production.request(tokens.long);
    assert.equal(verdict, "ACCEPTED");
    assert.match(payload.aps.alert.body, /^("😀)+"?…$/u);
  });

  test("has a dead token dropped", async () => {
    const group = await groupWith(tokens.dead, CHAT);
    await group.send("Hello");
    assert.equal((await production.request(tokens.dead)).verdict, "UNREGISTERED");
    await untilEqual(group.devices, []);
  });

  test("has a token kept that was registered after its death", async () => {
    const group = await groupWith(tokens.revived, CHAT);
    await group.send("Hello");
    assert.match((await group.lastOutcome()).reason, /410 Unregistered/);
    assert.equal((await group.devices()).length, 1);
  });

  test("refuses a token of another topic, which is kept", async () => {
    const group = await groupWith(tokens.misplaced, SHOP);
    await group.send("Hello");
    const { result, reason } = await group.lastOutcome();
    assert.deepEqual([result, reason], ["refused", "status 400 DeviceTokenNotForTopic"]);
    assert.equal((await group.devices()).length, 1);
  });

  test("refuses a wrong key, which is a failure that may pass", async () => {
    const group = await groupWith(tokens.forged, FORGED);
    await group.send("Hello");
    const { result, reason } = await group.lastOutcome();
    assert.deepEqual([result, reason], ["failed", "status 403 InvalidProviderToken"]);
  });
});
