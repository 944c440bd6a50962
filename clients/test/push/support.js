// What the tests of the push services share.

import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { IS_CLUSTER, users } from "../support/server.js";
import { until } from "../support/wait.js";

/** What a service is sent does not depend on where the data is kept. */
export const EMBEDDED_ONLY = { skip: IS_CLUSTER };

/** An HTTP server on loopback. `answer` gives the status and the JSON for each request. */
export async function recordingServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming) };
    requests.push(request);
    const [status, json] = answer(request);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const stop = () => server.close().closeAllConnections();
  return { port, url: `http://127.0.0.1:${port}`, requests, stop };
}

/** A group "Hiking", in which Alice writes to Bob, who has registered one device. */
export async function groupWithDevice(server, registration) {
  const [alice, bob] = users("alice", "bob");
  await server.api("profile.set", { actor: alice, name: "Alice" });
  await server.api("push.register", { actor: bob, device: "phone", ...registration });
  const group = { actor: alice, title: "Hiking", members: [bob] };
  const { conversation } = await server.api("group.create", group);
  const devices = async () => (await server.api("push.list", { actor: bob })).devices;
  return {
    alice,
    bob,
    conversation,
    devices,
    lastOutcome: () => until(async () => (await devices())[0].last),
    send: (text) => server.api("message.send", { actor: alice, conversation, body: { text } }),
    read: (seq) => server.api("receipt.mark", { actor: bob, conversation, read_seq: seq }),
    hidePreviews: () => server.api("settings.set", { actor: bob, push_preview: false }),
  };
}
