// `message.search` through the client.

import assert from "node:assert/strict";
import { test } from "node:test";
import { online, recordingSocket } from "../support/clients.js";
import { untilFound } from "../support/search.js";
import { serverForFile, users } from "../support/server.js";

const server = serverForFile();

test("a search gives messages with their highlights, a page at a time", async (t) => {
  const [ann, ben] = users("ann", "ben");
  for (const text of ["Lunch at the Café", "Dinner", "cafeteria"])
    await server.api("message.send", { actor: ann, to: ben, body: { text } });
  await untilFound(server, ben, "cafe", 2);
  const own = await online(t, server, ben);
  const fields = { query: "cafe", to: ann, limit: 1 };
  const first = await own.message.search(fields);
  const second = await own.message.search({ ...fields, page_token: first.next_page_token });
  assert.deepEqual(
    [...first.messages, ...second.messages].map(({ seq, from, body }) => [seq, from, body.text]),
    [
      [3, ann, "cafeteria"],
      [1, ann, "Lunch at the Café"],
    ],
  );
  assert.deepEqual(second.messages[0].highlights, [
    { field: "body.text", parts: [{ text: "Lunch at the " }, { text: "Café", matched: true }] },
  ]);
});

test("a search waits through a rate limit, as a list does", async (t) => {
  const [ann, ben] = users("ann", "ben");
  await server.api("message.send", { actor: ann, to: ben, body: "lunch" });
  await untilFound(server, ben, "lunch", 1);
  await server.setQuota(ben, "read", "10/s", 5);
  const WebSocket = recordingSocket();
  const own = await online(t, server, ben, { WebSocket });
  const answers = await Promise.all([1, 2, 3].map(() => own.message.search({ query: "lunch" })));
  assert.deepEqual(
    answers.map(({ messages }) => messages.length),
    [1, 1, 1],
  );
  assert.ok(WebSocket.received.some(({ code }) => code === "rate_limited"));
});
