import assert from "node:assert/strict";
import { test } from "node:test";
import { TidingsError } from "../../js/src/index.js";
import { bodiesOf, client, online, recordingSocket, slowStorage } from "../support/clients.js";
import { serverForFile, token, users } from "../support/server.js";
import { until, untilEqual } from "../support/wait.js";

const server = serverForFile();

/** A token callback that does one of `steps` at each call, and repeats the last. */
function scriptedCallback(...steps) {
  const callback = () => steps[Math.min(callback.calls++, steps.length - 1)]();
  callback.calls = 0;
  return callback;
}

test("a token is replaced before it expires, on the same socket", async (t) => {
  const [user] = users("alice");
  const WebSocket = recordingSocket();
  const source = scriptedCallback(
    () => token(user, 8),
    async () => `${token(user)}\n`,
  );
  const alice = await online(t, server, user, { token: source, WebSocket });
  await until(() => Date.now() > alice.welcome.expires_at + 500);
  await alice.settings.get();
  assert.deepEqual([source.calls, alice.seen.status.length], [2, 1]);
  assert.equal(WebSocket.sent.filter(({ type }) => type === "token.refresh").length, 1);
});

test("a token that expires during a sleep is replaced, and the client catches up", async (t) => {
  const [alice, bob] = users("alice", "bob");
  const proxy = await server.proxy(t);
  const source = scriptedCallback(
    () => token(bob, 6),
    () => token(bob),
  );
  // With this clock the token still looks good, so only the close code tells.
  const now = Date.now;
  const sleeper = await online(t, proxy, bob, { token: source });
  const bodies = bodiesOf(sleeper);
  sleeper.disconnect();
  await server.api("message.send", { actor: alice, to: bob, body: "meanwhile" });
  await until(() => now() > sleeper.welcome.expires_at);
  const late = t.mock.method(Date, "now", () => now() - 60_000);
  await sleeper.connect();
  late.mock.restore();
  await untilEqual(() => bodies, ["meanwhile"]);
  assert.ok(sleeper.seen.status.some(({ error }) => error?.close_code === 4001));
  assert.equal(source.calls, 2);
});

test("a reconnect does not ask for a token that is still good, and a clock far ahead causes no loop", async (t) => {
  const [user] = users("alice");
  const [proxy, fixed] = [await server.proxy(t), token(user)];
  const source = scriptedCallback(() => fixed);
  const alice = await online(t, proxy, user, { token: source });
  proxy.cut();
  await until(() => alice.seen.status.length === 3);
  assert.equal(source.calls, 1);
  await alice.close();

  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 86_400_000);
  const ahead = await online(t, proxy, user, { token: source });
  await ahead.message.send({ to: user, body: 1 });
  assert.equal(source.calls, 2);
});

test("a token is replaced by the server's clock, however wrong the device's is", async (t) => {
  const { setTimeout } = globalThis;
  const now = Date.now;
  for (const aheadMs of [3_598_000, -86_400_000]) {
    const [user] = users("alice");
    const fixed = token(user, 3600);
    const waits = [];
    t.mock.method(Date, "now", () => now() + aheadMs);
    t.mock.method(globalThis, "setTimeout", (work, ms) => {
      if (`${work}`.includes("#refreshIfDue")) waits.push(ms);
      return setTimeout(work, ms);
    });
    const alice = await online(t, server, user, { token: () => fixed });
    await alice.token.refresh();
    await alice.close();
    t.mock.restoreAll();
    assert.ok(
      waits.length === 2 && waits.every((ms) => ms > 1_700_000 && ms < 2_700_000),
      `${waits}`,
    );
  }
});

test("a user may be named by the integer that is in their token", async (t) => {
  const user = Date.now();
  for (const named of [user, BigInt(user)]) {
    const own = await online(t, server, user, { user: named, storage: slowStorage() });
    await own.message.send({ to: "bob", body: 1 });
    assert.equal(own.user, `${user}`);
  }
});

test("a callback that throws, hangs or gives no text is tried again", async (t) => {
  const [user] = users("alice");
  const source = scriptedCallback(
    () => assert.fail("the login is down"),
    () => new Promise(() => {}),
    () => ({ token: token(user) }),
    () => token(user),
  );
  const alice = client(t, server, user, { token: source, timeoutMs: 1500 });
  await until(() => alice.status.state === "online");
  assert.deepEqual(
    alice.seen.status.slice(0, 3).map(({ error }) => `${error.code}: ${error.cause.message}`),
    [
      "callback: the login is down",
      "callback: no token in time",
      "callback: expected a string, not object",
    ],
  );
});

test("a bad token, a fixed one that has expired, and a user who has signed out end the client", async (t) => {
  const [user] = users("alice");
  for (const [source, message] of [
    [() => token(user, 60, "another secret"), /secret/],
    [token(user, -10), /expired/],
    [() => Promise.reject(new TidingsError("unauthorized", "signed out")), /signed out/],
  ]) {
    const alice = client(t, server, user, { token: source });
    const send = assert.rejects(alice.message.send({ to: user, body: 1 }), {
      code: "closed",
      message,
    });
    await Promise.all([send, assert.rejects(alice.connect(), { code: "unauthorized", message })]);
  }
});

test("signing out at a refresh ends the client, and closing settles a refresh that hangs", async (t) => {
  const [user] = users("alice");
  const signedOut = () => Promise.reject(new TidingsError("unauthorized", "signed out"));
  const leaving = await online(t, server, user, {
    token: scriptedCallback(() => token(user), signedOut),
  });
  await assert.rejects(leaving.token.refresh(), { code: "unauthorized" });
  assert.equal(leaving.status.state, "closed");

  const stuck = await online(t, server, user, {
    token: scriptedCallback(
      () => token(user),
      () => new Promise(() => {}),
    ),
  });
  await Promise.all([
    assert.rejects(stuck.token.refresh(), { code: "disconnected" }),
    stuck.close(),
  ]);

  const unasked = scriptedCallback(() => token(user));
  await client(t, server, user, { token: unasked }).close();
  assert.equal(unasked.calls, 0);
});
