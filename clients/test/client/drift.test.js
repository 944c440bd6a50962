// The client against the JSON Schema that the server generates from its wire types.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { ROOT } from "../../tools/paths.js";
import { generate, serverSchema, TYPES_FILE } from "../../tools/protocol-types.js";
import { client, recordingSocket } from "../support/clients.js";
import { pushServiceForFile } from "../support/push.js";
import { serverForFile, token, users } from "../support/server.js";
import { until } from "../support/wait.js";

const service = await pushServiceForFile();
const server = serverForFile(`--heartbeat 300ms ${service.flag}`);
const schema = serverSchema();

test("the client's types are those of the server's schema", () => {
  assert.equal(
    readFileSync(TYPES_FILE, "utf8"),
    generate(schema),
    "run `npm run generate` in clients/",
  );
});

test("the rules for a chat screen have a row for every frame and every event", () => {
  const page = readFileSync(`${ROOT}/docs/chat-screen.md`, "utf8");
  const rowsOf = (heading) => {
    const section = page.split("\n## ").find((text) => text.startsWith(heading));
    return section.match(/^\| `[^|]*/gm).flatMap((cell) => cell.match(/[a-z._]+/g));
  };
  const typesOf = (choices) => choices.map(({ properties }) => properties.type.const);
  assert.deepEqual(rowsOf("Every event").sort(), typesOf(schema.$defs.Event.anyOf).sort());
  assert.deepEqual(rowsOf("Frames").sort(), ["ok", ...typesOf(schema.oneOf)].sort());
});

test("every request is a method, and every frame in both directions fits the schema", async (t) => {
  const [alice, bob, carol, dave] = users("alice", "bob", "carol", "dave");
  const WebSocket = recordingSocket();
  const [me, other] = [alice, bob].map((user) =>
    client(t, server, user, { WebSocket, token: () => token(user), device: "d" }),
  );
  const events = [];
  me.on("event", ({ type }) => void events.push(type));
  const answers = [
    ["hello", await me.connect()],
    ["ack", {}],
  ];
  const call = async (type, fields) => {
    // `client.user` is the client's own user.
    const path = type.replace(/^user\./, "users.").split(".");
    const answer = await path.reduce((object, name) => object[name], me)(fields);
    answers.push([type, answer]);
    return answer;
  };

  const { endpoint, keys } = service.subscribe().json;
  await other.connect();
  const group = await call("group.create", {
    members: [bob],
    title: "G",
    data: [1],
    history: "all",
    join: "request",
    listed: true,
    category: "Games",
  });
  await server.api("conversation.join", { actor: dave, ...group });
  const { code } = await call("invite.create", { ...group, max_uses: 2 });
  const channel = await call("channel.create", { title: "C" });
  for (const [type, fields] of [
    ["message.send", { ...group, body: { text: "hi" } }],
    ["message.send", { ...group, body: null, reply_to_seq: 1 }],
    ["message.send", { ...channel, body: "post" }],
    ["message.edit", { ...group, seq: 1, body: "edited" }],
    ["message.react", { ...group, seq: 1, reaction: "👍" }],
    ["message.delete", { ...group, seq: 2 }],
    ["message.send", { ...group, body: "reply", thread_seq: 1, mentions: [bob] }],
    ["message.send", { ...group, body: {}, streaming: true, mentions: "all" }],
    ["message.append", { ...group, seq: 4, offset: 0, text: "é" }],
    ["message.finish", { ...group, seq: 4 }],
    ["message.send", { ...group, body: {}, streaming: true }],
    ["message.stop", { ...group, seq: 5 }],
    ["message.pin", { ...group, seq: 1 }],
    ["pin.list", group],
    ["thread.follow", { ...group, thread_seq: 1 }],
    ["thread.list"],
    ["mention.list"],
    ["message.search", { ...group, query: "edited", from: alice, after: 1, sort: "relevance" }],
    ["signal", { ...group, data: null }],
    ["member.timeout", { ...group, users: [bob] }],
    ["member.ban", { ...group, users: [carol] }],
    ["restriction.list", group],
    ["member.unban", { ...group, users: [bob, carol] }],
    ["message.list", { ...group, thread_seq: 1 }],
    ["message.list", group],
    ["message.list", { ...group, around_seq: 1, changes: true }],
    ["message.get", { ...group, seqs: [1, 2] }],
    ["conversation.mark_unread", { ...group, seq: 1 }],
    ["conversation.preferences", { ...group, pinned: true, notify: "none", private_data: [1] }],
    ["conversation.clear", channel],
    ["invitation.list"],
    ["conversation.join", group],
    ["join_request.list", group],
    ["join_request.answer", { ...group, user: dave, accept: true }],
    ["invite.list", group],
    ["invite.get", { code }],
    ["invite.accept", { code }],
    ["invite.revoke", { code }],
    ["occupancy.list", group],
    ["directory.list", { sort: "trending" }],
    ["profile.set", { name: "Alice", status: "Here", avatar: "a.png", data: [1] }],
    ["profile.get", { ...group, users: [alice, bob], watch: true }],
    ["user.suggest", { prefix: "" }],
    ["suggestion.list", { of: "users" }],
    ["suggestion.list", { of: "conversations" }],
    ["suggestion.dismiss", { user: dave }],
    ["receipt.mark", { ...group, read_seq: 2 }],
    ["typing", group],
    ["conversation.mute", group],
    ["conversation.update", { ...group, title: "H", slow_mode_ms: 1 }],
    ["conversation.get", group],
    ["conversation.list", { limit: 1 }],
    ["member.add", { ...group, users: [carol] }],
    ["member.role", { ...group, users: [carol], role: "admin" }],
    ["member.remove", { ...group, users: [carol] }],
    ["member.list", group],
    ["conversation.watch", channel],
    ["conversation.unwatch", channel],
    ["channel.follow", channel],
    ["channel.list"],
    ["feed.list"],
    ["channel.unfollow", channel],
    ["presence.set", { state: "away" }],
    ["presence.watch", { users: [bob] }],
    ["presence.unwatch", { users: [bob] }],
    ["contact.add", { user: bob }],
    ["contact.list"],
    ["block.add", { user: carol }],
    ["block.list"],
    ["block.remove", { user: carol }],
    ["contact.remove", { user: carol }],
    ["push.register", { device: "d", provider: "webpush", subscription: { endpoint, keys } }],
    ["push.list"],
    ["push.unregister", { device: "d" }],
    ["settings.set", { read_receipts: false, push_preview: false, quiet_until: Date.now() + 9000 }],
    ["settings.get"],
    ["token.refresh"],
  ]) {
    await call(type, fields);
    assert.ok(
      WebSocket.sent.some((frame) => frame.type === type),
      type,
    );
  }
  const { seq } = await other.message.send({ ...group, body: "rude" });
  const { attachment } = await call("attachment.create", { ...group, name: "empty", size: 0 });
  const file = await call("message.send", { ...group, body: {}, attachments: [attachment] });
  await call("attachment.get", { ...group, seq: file.seq, attachment });
  await call("attachment.forward", { ...group, seq: file.seq, attachment, into_user: bob });
  await call("message.report", { ...group, seq });
  await call("report.resolve", { ...group, seq, reason: "fine" });
  await call("report.list", { ...group, resolved: true });
  await other.message.report({ ...group, seq: 1, reason: "spam" });
  await other.signal({ ...group, data: [1] });
  await server.api("member.timeout", { ...group, users: [alice], until: Date.now() + 60_000 });
  await call("conversation.get", group);
  await server.api("member.unban", { ...group, users: [alice] });
  await call("report.list", group);
  await call("conversation.watch", group);
  await client(t, server, dave).connect();
  await until(() => WebSocket.received.some(({ type }) => type === "occupancy"));
  await other.message.send({ ...group, body: "unseen" });
  await call("message.send", { ...group, body: "behind", read_seq: 0 });
  await other.receipt.mark({ ...group, read_seq: 1 });
  await assert.rejects(other.message.list({ conversation: "x" }), {
    code: "bad_request",
    field: "conversation",
  });
  await server.api("conversation.freeze", group);
  await server.api("conversation.delete", group);
  await until(
    () =>
      events.includes("conversation.deleted") &&
      WebSocket.received.some(({ type }) => type === "heartbeat"),
  );
  await me.ack();
  assert.ok(WebSocket.sent.some(({ type, ref }) => type === "ack" && ref));

  const typesOf = ({ anyOf }) => anyOf.map(({ properties }) => properties.type.const).sort();
  assert.deepEqual(
    [...new Set(answers.map(([type]) => type))].sort(),
    Object.keys(schema.requests).sort(),
  );
  // This one takes 1,000 large groups, so it is left to web/invitations.test.js.
  events.push("conversation.invited");
  assert.deepEqual([...new Set(events)].sort(), typesOf(schema.$defs.Event));

  const frames = new Set(WebSocket.received.map(({ type }) => type));
  assert.ok(frames.has("signal") && frames.has("message.delta"));

  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "protocol");
  const check = (pointer, frame) =>
    assert.ok(
      ajv.validate(`protocol#${pointer}`, frame),
      `${JSON.stringify(frame)}: ${ajv.errorsText()}`,
    );
  for (const { type, ref, ...fields } of WebSocket.sent) {
    check(`/requests/${type}/request`, fields);
    const known = schema.requests[type].request.properties ?? {};
    assert.deepEqual(
      Object.keys(fields).filter((name) => !(name in known)),
      [],
      type,
    );
  }
  for (const frame of WebSocket.received) if (frame.type !== "ok") check("", frame);
  for (const [type, answer] of answers) check(`/requests/${type}/answer`, answer);
});
