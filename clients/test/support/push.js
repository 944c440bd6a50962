// A Web Push service on loopback, and browsers that subscribe to it. No test may reach a real one.

import { createECDH, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { after } from "node:test";
import ece from "http_ece";

/** One service for all the tests of a file. Give the server its `flag`. */
export async function pushServiceForFile() {
  const subscriptions = new Map();
  const service = createServer(async (request, response) => {
    const [body, subscription] = [await buffer(request), subscriptions.get(request.url)];
    if (!subscription?.isActive) return response.writeHead(410).end();
    subscription.receive(body);
    response.writeHead(201).end();
  });
  await once(service.listen(0, "127.0.0.1"), "listening");
  after(() => service.close().closeAllConnections());
  const origin = `http://127.0.0.1:${service.address().port}`;
  return {
    flag: `--push-endpoints ${origin}`,
    subscribe(serverKey) {
      const path = `/${subscriptions.size}`;
      subscriptions.set(path, new Subscription(origin + path, serverKey));
      return subscriptions.get(path);
    },
  };
}

class Subscription {
  isActive = true;
  /** The payloads that have come, decrypted. */
  received = [];
  #keys = createECDH("prime256v1");
  #secret = randomBytes(16);

  constructor(endpoint, serverKey) {
    const keys = {
      p256dh: this.#keys.generateKeys("base64url"),
      auth: this.#secret.toString("base64url"),
    };
    this.json = { endpoint, expirationTime: null, keys };
    this.serverKey = serverKey;
  }

  receive(body) {
    const how = { version: "aes128gcm", privateKey: this.#keys, authSecret: this.#secret };
    this.received.push(ece.decrypt(body, how).toString());
  }
}

/**
 * Replaces `PushManager` in all pages of a profile. Returns an object whose `subscription` is the
 * profile's latest. While it has a `failure`, subscribing throws that.
 */
export async function stubPushManager(context, service) {
  const browser = { subscription: undefined, failure: undefined };
  await context.exposeFunction("pushStub", (method, serverKey) => {
    if (method === "subscribe") {
      if (browser.failure) throw new Error(browser.failure);
      if (!browser.subscription?.isActive) browser.subscription = service.subscribe(serverKey);
      if (browser.subscription.serverKey !== serverKey) throw new Error("it has another key");
    }
    const { subscription } = browser;
    if (!subscription?.isActive) return null;
    if (method === "unsubscribe") subscription.isActive = false;
    return { json: subscription.json, key: [...Buffer.from(subscription.serverKey, "base64url")] };
  });
  await context.addInitScript(() => {
    if (!globalThis.PushManager) return;
    const { pushStub } = globalThis;
    const wrap = (found) =>
      found && {
        options: { applicationServerKey: new Uint8Array(found.key).buffer },
        toJSON: () => found.json,
        unsubscribe: async () => Boolean(await pushStub("unsubscribe")),
      };
    PushManager.prototype.getSubscription = async () => wrap(await pushStub("get"));
    PushManager.prototype.subscribe = async ({ applicationServerKey }) =>
      wrap(await pushStub("subscribe", applicationServerKey));
  });
  return browser;
}
