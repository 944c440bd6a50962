import assert from "node:assert/strict";
import PackagedWebSocket from "ws";
import { ChatState, Client } from "../../js/src/index.js";
import { Server, token } from "./server.js";
import { until } from "./wait.js";

/** With TIDINGS_TEST_WEBSOCKET=global the tests use Node's own WebSocket, and otherwise `ws`. */
export const IS_GLOBAL = process.env.TIDINGS_TEST_WEBSOCKET === "global";
export const WebSocket = IS_GLOBAL ? globalThis.WebSocket : PackagedWebSocket;
assert.ok(WebSocket, `Node ${process.version} has no WebSocket`);

export const FAST_BACKOFF = { firstMs: 50, capMs: 200 };

/** A client that ends with the test. Its `seen` records every update except events. */
export function client(t, where, user, options) {
  const made = new Client({
    url: where.url,
    user,
    token: token(user),
    WebSocket: IS_GLOBAL ? undefined : WebSocket,
    backoff: FAST_BACKOFF,
    ...options,
  });
  made.seen = {};
  for (const name of ["error", "status", "send", "presence", "typing", "reset", "synced"]) {
    made.seen[name] = [];
    made.on(name, (update) => void made.seen[name].push(update));
  }
  t.after(() => made.close());
  return made;
}

export async function online(t, where, user, options) {
  const made = client(t, where, user, options);
  await made.connect();
  return made;
}

/** A loaded `ChatState`, and its client. */
export async function loadedState(t, where, user, options) {
  const own = client(t, where, user, { start: "now", ...options });
  const state = new ChatState(own, { cache: options?.cache });
  await until(() => state.getSnapshot().loaded);
  return [state, own];
}

/** For each promise its `seq`, "ok", or its error's code. */
export async function outcomes(promises) {
  const settled = await Promise.allSettled(promises);
  return settled.map(({ value, reason }) => reason?.code ?? value.seq ?? "ok");
}

/** Returns a cursor from another server. It causes a reset, as an expired cursor does. */
export async function foreignCursor(t, user) {
  const elsewhere = await new Server("", false).start();
  t.after(() => elsewhere.remove());
  const stranger = client(t, elsewhere, user);
  return until(() => stranger.cursor);
}

/** The bodies of the messages that arrive from now on. */
export function bodiesOf(receiver) {
  const bodies = [];
  receiver.on("event", ({ type, body }) => void (type === "message" && bodies.push(body)));
  return bodies;
}

/**
 * A WebSocket class that records the frames of all its sockets. `rewrite` may change those sent.
 */
export function recordingSocket(rewrite = (frame) => frame) {
  return class RecordingSocket extends WebSocket {
    static sent = [];
    static received = [];

    constructor(url) {
      super(url);
      this.addEventListener("message", ({ data }) =>
        RecordingSocket.received.push(JSON.parse(data)),
      );
    }

    /** Delivers a frame as if the server had sent it. */
    inject(frame) {
      const data = JSON.stringify(frame);
      if (IS_GLOBAL) this.dispatchEvent(new MessageEvent("message", { data }));
      else this.emit("message", Buffer.from(data), false);
    }

    send(text) {
      const frame = rewrite(JSON.parse(text));
      RecordingSocket.sent.push(frame);
      super.send(JSON.stringify(frame));
    }
  };
}

/** A storage as slow as a real asynchronous one: saving takes longer than removing. */
export function slowStorage() {
  const values = new Map();
  const later = (ms, work) => new Promise((resolve) => setTimeout(() => resolve(work()), ms));
  return {
    values,
    load: (prefix) =>
      later(5, () =>
        [...values]
          .filter(([key]) => key.startsWith(prefix))
          .map(([, text]) => text)
          .reverse(),
      ),
    save: (key, value) => later(10, () => values.set(key, value)),
    remove: (key) => later(0, () => values.delete(key)),
  };
}
