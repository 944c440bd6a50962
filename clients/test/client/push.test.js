// Signing out ends a device's push notifications, also where there is no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { client, online, slowStorage } from "../support/clients.js";
import { pushServiceForFile } from "../support/push.js";
import { serverForFile, token, users } from "../support/server.js";
import { until } from "../support/wait.js";

const service = await pushServiceForFile();
const server = serverForFile(service.flag);

const fieldsFor = (device) => ({
  device,
  provider: "webpush",
  subscription: service.subscribe().json,
});
const register = (actor, device) => server.api("push.register", { actor, ...fieldsFor(device) });
const devicesOf = async (actor) =>
  (await server.api("push.list", { actor })).devices.map(({ device }) => device);

test("closing leaves a device registered, and signing out unregisters only that device", async (t) => {
  const [alice] = users("alice");
  await register(alice, "tablet");
  const first = client(t, server, alice);
  await first.push.register(fieldsFor("phone"));
  await first.close();
  assert.deepEqual(await devicesOf(alice), ["tablet", "phone"]);

  const second = await online(t, server, alice);
  await second.push.register(fieldsFor("phone"));
  await second.signOut();
  assert.deepEqual(await devicesOf(alice), ["tablet"]);
});

test("a later run knows the device from its `device` option, or from its storage", async (t) => {
  const [alice] = users("alice");
  const storage = slowStorage();
  await register(alice, "named");
  const first = client(t, server, alice, { storage });
  await first.push.register(fieldsFor("stored"));
  await until(() => storage.values.size === 1);
  await first.close();

  await (await online(t, server, alice, { device: "named" })).signOut();
  assert.deepEqual(await devicesOf(alice), ["stored"]);
  await (await online(t, server, alice, { storage })).signOut();
  assert.deepEqual([await devicesOf(alice), storage.values.size], [[], 0]);
});

test("with no connection it connects to unregister, but sends no waiting message", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await register(alice, "phone");
  await server.api("message.send", { actor: bob, to: alice, body: "hi" });
  const own = client(t, server, alice, { device: "phone" });
  const refused = assert.rejects(own.message.send({ to: bob, body: "no" }), { code: "closed" });
  await own.signOut();
  await refused;
  assert.deepEqual(await devicesOf(alice), []);
  assert.deepEqual(await server.history(bob, { to: alice }), ["hi"]);
});

test("it leaves alone the device of a user who has signed in since", async (t) => {
  const [alice, bob] = users("alice", "bob");
  await register(bob, "phone");
  await client(t, server, alice, { device: "phone", token: token(bob) }).signOut();
  assert.deepEqual(await devicesOf(bob), ["phone"]);
});

test("a network that answers nothing holds up signing out for only a few seconds", async (t) => {
  const [alice] = users("alice");
  const proxy = await server.proxy(t);
  proxy.cut("discard");
  const start = performance.now();
  await client(t, proxy, alice, { device: "phone" }).signOut();
  assert.ok(performance.now() - start < 10_000);
});
