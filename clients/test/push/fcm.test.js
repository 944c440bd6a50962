// FCM has no emulator, so our requests are compared with those of Google's own library.

import assert from "node:assert/strict";
import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { deleteApp, initializeApp } from "firebase-admin/app";
import { getMessaging } from "firebase-admin/messaging";
import { Server } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";
import { EMBEDDED_ONLY, groupWithDevice, recordingServer } from "./support.js";

const PROJECT = "example-chat";
const EMAIL = "push@example-chat.iam.gserviceaccount.com";
const GRANT = { access_token: "the-access-token", expires_in: 3599, token_type: "Bearer" };
const STATUSES = { UNREGISTERED: 404, SENDER_ID_MISMATCH: 403 };

const decode = (text) => Buffer.from(text, "base64url");
function tokenOf({ url, body }) {
  const { token, fid } = url === "/token" ? {} : JSON.parse(body).message;
  return token ?? fid;
}

/** A token that starts with the name of an error gets that error. */
function answer(request) {
  if (request.url === "/token") return [200, GRANT];
  const [errorCode] = tokenOf(request).split(":");
  const code = STATUSES[errorCode];
  if (!code) return [200, { name: `projects/${PROJECT}/messages/1` }];
  const details = [{ "@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", errorCode }];
  return [code, { error: { code, message: "Free text.", details } }];
}

describe("FCM", EMBEDDED_ONLY, () => {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  let folder, ours, theirs, server, firebase;

  before(async () => {
    [ours, theirs] = await Promise.all([recordingServer(answer), recordingServer(answer)]);
    folder = mkdtempSync(join(tmpdir(), "tidings-fcm-"));
    const file = join(folder, "account.json");
    const account = {
      type: "service_account",
      project_id: PROJECT,
      private_key_id: "key-1",
      private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
      client_email: EMAIL,
      token_uri: `${ours.url}/token`,
    };
    writeFileSync(file, JSON.stringify(account));
    server = new Server(`--fcm-credentials=${file} --fcm-url=${ours.url}`);
    await server.start();

    // With a fixed token and this agent, the library has no way to reach Google.
    const httpAgent = new Agent();
    httpAgent.createConnection = () => connect(theirs.port, "127.0.0.1");
    const credential = { getAccessToken: async () => GRANT };
    firebase = initializeApp({ projectId: PROJECT, credential, httpAgent });
  });

  after(async () => {
    await Promise.all([server?.remove(), firebase && deleteApp(firebase)]);
    for (const service of [ours, theirs]) service?.stop();
    rmSync(folder, { recursive: true });
  });

  async function groupWith(prefix) {
    const token = `${prefix}:APA91b-${randomBytes(8).toString("hex")}`;
    return { token, ...(await groupWithDevice(server, { provider: "fcm", token })) };
  }

  /** `build` is given the two values that depend on the time, and returns the library's message. */
  async function assertSameRequest(
    { token, conversation, field = "token" },
    index,
    priority,
    build,
  ) {
    const request = await until(() => ours.requests.filter((one) => tokenOf(one) === token)[index]);
    const { android, apns } = JSON.parse(request.body).message;
    const [seconds, expiration] = [
      Number.parseInt(android.ttl, 10),
      apns.headers["apns-expiration"],
    ];
    assert.ok(seconds > 0 && Math.abs(Date.now() / 1000 + seconds - expiration) < 120);
    const headers = {
      "apns-push-type": "alert",
      "apns-priority": priority,
      "apns-expiration": expiration,
      "apns-collapse-id": conversation,
    };
    await getMessaging(firebase).send({ [field]: token, ...build(seconds * 1000, headers) });
    const essence = ({ method, url, headers, body }) => {
      const type = headers["content-type"].split(";")[0];
      return { method, url, type, authorization: headers.authorization, body: JSON.parse(body) };
    };
    assert.deepEqual(essence(request), essence(theirs.requests.at(-1)));
  }

  function assertShown(group, seq, notification, data) {
    const { conversation } = group;
    const aps = { badge: 1, sound: "default", threadId: conversation, mutableContent: true };
    return assertSameRequest(group, 0, "10", (ttl, headers) => ({
      notification,
      data: { type: "message", conversation, seq: `${seq}`, badge: "1", unread: "1", ...data },
      android: {
        priority: "high",
        ttl,
        notification: { tag: conversation, notificationCount: 1, defaultSound: true },
      },
      apns: { headers, payload: { aps } },
    }));
  }

  test("is sent what firebase-admin sends, for a message and for clearing it", async () => {
    const group = await groupWith("live");
    const { alice, bob, conversation } = group;
    const { seq } = await group.send("At nine? 🥾");
    const notification = { title: "Hiking", body: "Alice: At nine? 🥾" };
    await assertShown(group, seq, notification, { user: bob, sender: alice });

    await group.lastOutcome();
    await group.read(seq);
    await assertSameRequest(group, 1, "5", (ttl, headers) => ({
      data: { type: "read", conversation, seq: `${seq}`, badge: "0" },
      android: { priority: "normal", ttl },
      apns: { headers, payload: { aps: { badge: 0, contentAvailable: true } } },
    }));
  });

  test("is sent what firebase-admin sends, for a hidden message", async () => {
    const group = await groupWith("live");
    await group.hidePreviews();
    const { seq } = await group.send("A secret");
    await assertShown(group, seq, { body: "New message" });
  });

  test("is sent what firebase-admin sends, for an installation id", async () => {
    const token = `c${randomBytes(16).toString("base64url").slice(1)}`;
    const group = await groupWithDevice(server, { provider: "fcm", token });
    await group.hidePreviews();
    const { seq } = await group.send("Hello");
    await assertShown({ ...group, token, field: "fid" }, seq, { body: "New message" });
  });

  test("has a token dropped only for the error that firebase-admin takes for a dead one", async () => {
    const [dead, foreign] = [
      await groupWith("UNREGISTERED"),
      await groupWith("SENDER_ID_MISMATCH"),
    ];
    const send = ({ token }) => getMessaging(firebase).send({ token });
    await assert.rejects(send(dead), { code: "messaging/registration-token-not-registered" });
    await assert.rejects(send(foreign), { code: "messaging/mismatched-credential" });

    await Promise.all([dead.send("Hello"), foreign.send("Hello")]);
    await untilEqual(dead.devices, []);
    const { result, reason } = await foreign.lastOutcome();
    assert.deepEqual([result, reason], ["refused", "status 403 SENDER_ID_MISMATCH"]);
  });

  test("is asked for one access token, with a signed assertion", async () => {
    const group = await groupWith("live");
    await group.send("Hello");
    await group.lastOutcome();
    const grants = ours.requests.filter(({ url }) => url === "/token");
    assert.equal(grants.length, 1);
    assert.equal(grants[0].headers["content-type"], "application/x-www-form-urlencoded");
    const form = new URLSearchParams(`${grants[0].body}`);
    assert.equal(form.get("grant_type"), "urn:ietf:params:oauth:grant-type:jwt-bearer");

    const [header, claims, signature] = form.get("assertion").split(".");
    assert.ok(verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, decode(signature)));
    assert.deepEqual(JSON.parse(decode(header)), { alg: "RS256", typ: "JWT", kid: "key-1" });
    const { iat, ...rest } = JSON.parse(decode(claims));
    const scope = "https://www.googleapis.com/auth/firebase.messaging";
    assert.deepEqual(rest, { iss: EMAIL, scope, aud: `${ours.url}/token`, exp: iat + 3600 });
    assert.ok(Math.abs(Date.now() / 1000 - iat) < 600);
  });
});
