// Profiles: the client's watches, and those that `ChatState` fetches by itself.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ChatState } from "../../js/src/index.js";
import { client, loadedState, online, recordingSocket, slowStorage } from "../support/clients.js";
import { Server, serverForFile, users } from "../support/server.js";
import { numbered, until, untilEqual } from "../support/wait.js";

const server = serverForFile();

const say = (actor, chat) => server.api("message.send", { actor, ...chat, body: "hi" });
const name = (actor, name, more) => server.api("profile.set", { actor, name, ...more });
const namesIn = (state) =>
  [...state.getSnapshot().profiles.values()].map(({ name }) => name).sort();
const getsOf = ({ sent }) => sent.filter(({ type }) => type === "profile.get");

/** Returns users who each have their short name as their profile's. */
async function named(...names) {
  const ids = users(...names);
  await Promise.all(ids.map((id, index) => name(id, names[index])));
  return ids;
}

test("a watched profile is given now, at each change, and after a reconnect", async (t) => {
  const [ann, ben, cy, stranger] = await named("Ann", "Ben", "Cy", "Stranger");
  await server.api("group.create", { actor: ann, members: [ben, cy] });
  const own = await online(t, server, ann);
  const latest = {};
  own.on("profile", (profile) => Object.assign(latest, { [profile.user]: profile }));
  const view = () => [ben, cy].map((user) => latest[user]?.name);
  // A name that the server refuses must not cost the others theirs.
  own.watchProfiles([stranger, "x".repeat(200), "y".repeat(70_000), ben]);
  await own.profile.get({ users: [cy], watch: true });
  await untilEqual(
    () => [latest[ben], latest[stranger]],
    [{ user: ben, name: "Ben" }, { user: stranger }],
  );
  await Promise.all([name(ben, "Ben 2"), name(cy, "Cy 2")]);
  await untilEqual(view, ["Ben 2", "Cy 2"]);

  own.disconnect();
  await Promise.all([name(ben, ""), name(cy, "Cy 3")]);
  await own.connect();
  await untilEqual(view, [undefined, "Cy 3"]);
  await name(ben, "Ben 4");
  await untilEqual(view, ["Ben 4", "Cy 3"]);
});

test("the state has the profile of everybody whom it shows, and keeps it current", async (t) => {
  const names = ["Asker", "Blocked", "Contact", "Gone", "Me", "Member", "Peer", "Poster"];
  const [asker, blocked, contact, gone, me, member, peer, poster] = await named(...names);
  await say(peer, { to: me });
  await server.api("group.create", { actor: me, members: [blocked, contact] });
  await server.api("block.add", { actor: me, user: blocked });
  await server.api("contact.add", { actor: me, user: contact });
  const group = await server.api("group.create", {
    actor: me,
    members: [member, gone],
    join: "request",
  });
  await server.api("member.remove", { actor: me, ...group, users: [gone] });
  await server.api("conversation.join", { actor: asker, ...group });
  const channel = await server.api("channel.create", { actor: poster, title: "News" });
  await say(poster, channel);

  const [state, own] = await loadedState(t, server, me);
  await untilEqual(() => namesIn(state), ["Blocked", "Contact", "Me", "Peer"]);
  for (const chat of [group, channel]) state.open(chat);
  await untilEqual(() => namesIn(state), names);

  const nameOf = (user) => state.getSnapshot().profiles.get(user)?.name;
  await name(poster, "Live");
  await untilEqual(() => nameOf(poster), "Live");
  own.disconnect();
  await Promise.all([name(poster, "Missed"), name(member, "")]);
  own.connect();
  await untilEqual(() => [nameOf(poster), nameOf(member)], ["Missed", undefined]);
});

test("a hidden profile is asked for again once its user shows up somewhere else", async (t) => {
  const [me, ben] = await named("Me", "Ben");
  await server.api("contact.add", { actor: me, user: ben });
  const WebSocket = recordingSocket();
  const [state, own] = await loadedState(t, server, me, { WebSocket });
  state.open({ to: ben });
  await until(() => state.timeline({ to: ben }).loaded && namesIn(state).length === 1);
  await until(() => getsOf(WebSocket).some(({ users }) => users.includes(ben)));
  await own.settings.get();
  assert.deepEqual(namesIn(state), ["Me"]);
  await say(ben, { to: me });
  await untilEqual(() => namesIn(state), ["Ben", "Me"]);

  const asked = getsOf(WebSocket).length;
  await say(ben, { to: me });
  await until(() => state.timeline({ to: ben }).messages.length === 2);
  await own.settings.get();
  assert.equal(getsOf(WebSocket).length, asked);
});

test("many profiles come in batches, also those that do not fit one answer", async (t) => {
  const [me, ...members] = users("me", ...numbered(250));
  for (const [index, member] of members.sort().entries())
    if (index < 80 || index > 240) await name(member, "N", { data: "x".repeat(4000) });
  const group = await server.api("group.create", { actor: me, members });
  const WebSocket = recordingSocket();
  const [state] = await loadedState(t, server, me, { WebSocket });
  state.open(group);
  await untilEqual(() => namesIn(state).length, 89);
  const gets = getsOf(WebSocket).filter(({ users }) => users.length > 1);
  assert.ok(gets.length <= 5, `${gets.length} requests`);
  for (const { conversation, watch } of gets)
    assert.deepEqual([conversation, watch], [group.conversation, true]);
  assert.ok(WebSocket.received.some(({ profiles, more }) => profiles && more));
});

test("those beyond the limit on watches are fetched once, and push nobody out", async (t) => {
  const [me, first, last] = await named("Me", "First", "Last");
  await server.api("group.create", { actor: me, members: [first, last] });
  const WebSocket = recordingSocket();
  const [state, own] = await loadedState(t, server, me, { WebSocket });
  state.watchProfiles([first, ...numbered(2050, me), last]);
  await untilEqual(() => namesIn(state), ["First", "Last", "Me"]);
  await name(first, "Renamed");
  await untilEqual(() => namesIn(state), ["Last", "Me", "Renamed"]);
  await own.settings.get();
  const asked = getsOf(WebSocket).flatMap(({ users }) => users);
  assert.ok(asked.length < 2060, `${asked.length} users`);
  assert.ok(!WebSocket.received.some(({ code }) => code === "rate_limited"));
});

test("profiles show offline from the cache, and leave it at sign-out", async (t) => {
  const [me, ben] = await named("Me", "Benjamin");
  await say(ben, { to: me });
  const cache = slowStorage();
  const stored = () => [...cache.values.values()].join();
  const proxy = await server.proxy(t);
  const [, first] = await loadedState(t, proxy, me, { cache });
  await until(() => ["Me", "Benjamin"].every((one) => stored().includes(`"name":"${one}"`)));
  await first.close();
  await name(ben, "Benny");

  const own = client(t, proxy, me, { start: "now" });
  own.disconnect();
  const state = new ChatState(own, { cache });
  await untilEqual(() => namesIn(state), ["Benjamin", "Me"]);
  own.connect();
  await untilEqual(() => namesIn(state), ["Benny", "Me"]);
  await own.signOut();
  await untilEqual(() => [namesIn(state), stored()], [[], ""]);
});

test("with tenants, a name from across the border hides no other profile", async (t) => {
  const tenants = await new Server("--tenant-claim org", false).start();
  t.after(() => tenants.remove());
  await tenants.api("profile.set", { actor: "acme/ben", name: "Ben" });
  await tenants.api("message.send", { actor: "acme/ben", to: "acme/ann", body: "hi" });
  const login = { method: "POST", body: JSON.stringify({ user: "acme/ann" }) };
  const { token } = await (
    await fetch(`http://127.0.0.1:${tenants.port}/demo/token`, login)
  ).json();
  const state = new ChatState(client(t, tenants, "acme/ann", { token }));
  state.watchProfiles(["other/eve", "plain"]);
  await untilEqual(() => namesIn(state), ["Ben"]);
});
