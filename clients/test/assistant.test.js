// examples/assistant, against the real server and a model of the test's own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { ROOT } from "../tools/paths.js";
import { serverForFile, token, users } from "./support/server.js";
import { until, untilEqual } from "./support/wait.js";

const server = serverForFile();
const APOLOGY = "[Sorry, I could not answer. Please try again.]";

/** Starts the assistant. Returns a function that waits for its next request to the model. */
async function startAssistant(t, user) {
  const calls = [];
  const model = createServer(async (request, response) => {
    const send = (data) => {
      if (!response.headersSent) response.setHeader("content-type", "text/event-stream");
      response.write(`data: ${data}\n\n`);
    };
    calls.push({
      request,
      response,
      fields: await json(request),
      say: (content) => send(JSON.stringify({ choices: [{ delta: { content } }] })),
      end: () => send("[DONE]") ?? response.end(),
    });
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const child = spawn(process.execPath, [join(ROOT, "examples/assistant/assistant.js")], {
    env: {
      TIDINGS_URL: server.url,
      TIDINGS_TOKEN: token(user),
      OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}/v1`,
      OPENAI_MODEL: "tiny",
      OPENAI_API_KEY: "the-key",
    },
  });
  t.after(() => {
    child.kill();
    model.close().closeAllConnections();
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  await untilEqual(() => output, `answering as ${user}\n`);
  return () => until(() => calls.shift());
}

const say = (actor, chat, text, more) =>
  server.api("message.send", { actor, ...chat, body: { text }, ...more });

/** The text of a message, and how it stands. */
async function shown(actor, chat, seq) {
  const { messages } = await server.api("message.get", { actor, ...chat, seqs: [seq] });
  const { body, streaming, stopped } = messages[0];
  return [body.text, streaming ? "open" : (stopped ?? "finished")];
}

test("it streams answers with the history as context, stops when asked, and survives the model", async (t) => {
  const [alice, bot] = users("alice", "bot");
  const nextCall = await startAssistant(t, bot);
  const chat = { to: bot };
  await say(alice, chat, "Where is the café?");
  const first = await nextCall();
  const { url, headers } = first.request;
  assert.deepEqual(
    [url, headers.authorization, first.fields.model],
    ["/v1/chat/completions", "Bearer the-key", "tiny"],
  );
  first.say("The café");
  await untilEqual(() => shown(alice, chat, 2), ["The café", "open"]);
  first.say(" is upstairs.");
  first.end();
  await untilEqual(() => shown(alice, chat, 2), ["The café is upstairs.", "finished"]);

  await say(alice, chat, "Tell me more");
  const second = await nextCall();
  assert.deepEqual(second.fields.messages.slice(1), [
    { role: "user", content: `${alice}: Where is the café?` },
    { role: "assistant", content: "The café is upstairs." },
    { role: "user", content: `${alice}: Tell me more` },
  ]);
  second.say("It was built");
  await untilEqual(() => shown(alice, chat, 4), ["It was built", "open"]);
  await server.api("message.stop", { actor: alice, ...chat, seq: 4 });
  await until(() => second.response.closed);
  assert.deepEqual(await shown(alice, chat, 4), ["It was built", "requested"]);

  await say(alice, chat, "And then?");
  (await nextCall()).response.writeHead(401).end();
  await untilEqual(() => shown(alice, chat, 6), [APOLOGY, "finished"]);
});

test("in a group it answers only a mention, and in that mention's thread", async (t) => {
  const [alice, bot] = users("alice", "bot");
  const nextCall = await startAssistant(t, bot);
  const group = await server.api("group.create", { actor: alice, members: [bot] });
  await say(alice, group, "Lunch?");
  await say(alice, group, "Anybody?", { mentions: "all" });
  await say(alice, group, "Ideas?", { mentions: [bot], thread_seq: 1 });
  const call = await nextCall();
  const asked = call.fields.messages.slice(1).map(({ content }) => content);
  assert.deepEqual(asked, [`${alice}: Lunch?`, `${alice}: Ideas?`]);
  call.say("Noodles");
  call.end();
  await untilEqual(() => shown(alice, group, 4), ["Noodles", "finished"]);
  assert.equal((await server.api("message.list", { ...group, thread_seq: 1 })).messages.length, 2);
});

test("a long answer goes on in new messages, and an empty one becomes an apology", async (t) => {
  const [alice, bot] = users("alice", "bot");
  const nextCall = await startAssistant(t, bot);
  const chat = { to: bot };
  await say(alice, chat, "Tell me everything");
  const long = await nextCall();
  // JSON needs six bytes for a control character.
  const parts = ["漢字😀 ".repeat(4000), "\u0001".repeat(9000), "The end."];
  long.say(parts[0]);
  await until(async () => (await shown(alice, chat, 2))[1] === "finished");
  for (const part of parts.slice(1)) long.say(part);
  long.end();
  const answers = async () =>
    (await server.api("message.list", { actor: alice, ...chat })).messages.slice(1);
  await until(async () => {
    const finished = (await answers()).filter(({ streaming }) => !streaming);
    return finished.map(({ body }) => body.text).join("") === parts.join("");
  });
  assert.ok((await answers()).every(({ body }) => body.text));

  const { seq } = await say(alice, chat, "And nothing");
  (await nextCall()).end();
  await untilEqual(() => shown(alice, chat, seq + 1), [APOLOGY, "finished"]);
});

test("it answers in a thread that began before it joined", async (t) => {
  const [alice, bot] = users("alice", "bot");
  const nextCall = await startAssistant(t, bot);
  const group = await server.api("group.create", { actor: alice, members: [] });
  await say(alice, group, "Lunch?");
  await server.api("member.add", { ...group, users: [bot] });
  await say(alice, group, "Ideas?", { mentions: [bot], thread_seq: 1 });
  const call = await nextCall();
  assert.deepEqual(call.fields.messages.slice(1), [{ role: "user", content: `${alice}: Ideas?` }]);
  call.say("Noodles");
  call.end();
  await untilEqual(() => shown(alice, group, 3), ["Noodles", "finished"]);
});
