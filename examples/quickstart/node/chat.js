// All that the backend does with Tidings.

import express from "express";
import { SignJWT } from "jose";
import { Webhook } from "standardwebhooks";
import { env } from "./env.js";

export const routes = express.Router();
const secret = new TextEncoder().encode(env("TIDINGS_JWT_SECRET"));
const webhooks = new Webhook(env("TIDINGS_WEBHOOK_SECRET"));
const api = `http://${env("TIDINGS_ADMIN_LISTEN")}/v1/api/`;
const authorization = `Bearer ${env("TIDINGS_API_KEY")}`;

routes.post("/token", async ({ session }, response) => {
  if (!session.user) return response.sendStatus(401);
  const token = new SignJWT({ sub: session.user }).setIssuedAt().setExpirationTime("10m");
  response.json({ token: await token.setProtectedHeader({ alg: "HS256" }).sign(secret) });
});

/** @type {(type: string, fields: object) => Promise<any>} */
async function call(type, fields) {
  const request = { method: "POST", headers: { authorization }, body: JSON.stringify(fields) };
  const response = await fetch(api + type, { ...request, signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`${type}: ${response.status} ${await response.text()}`);
  return response.json();
}

/** @type {(user: string) => Promise<string>} */
export async function joinLobby(user) {
  const lobby = { external_id: "lobby", members: [], managed: true, history: "all" };
  const { conversation } = await call("group.create", lobby);
  await call("member.add", { conversation, users: [user] });
  return conversation;
}

routes.post("/webhook", express.raw({ type: "*/*", limit: "256kb" }), (request, response) => {
  /** @type {any} */
  let event;
  try {
    event = webhooks.verify(request.body, /** @type {Record<string, string>} */ (request.headers));
  } catch {
    return response.sendStatus(401);
  }
  const { type, data } = event;
  if (type === "message.unread") console.log(`${data.user} has ${data.unread} unread`);
  response.sendStatus(204);
});
