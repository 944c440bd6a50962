// The app's own login, and its page.

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { promisify } from "node:util";
import express from "express";
import { rateLimit } from "express-rate-limit";
import sessions from "express-session";
import * as accounts from "./accounts.js";
import * as chat from "./chat.js";
import { env } from "./env.js";

const CHAT_URL = env("TIDINGS_URL");
const POLICY = `default-src 'self'; connect-src 'self' ${CHAT_URL}; frame-ancestors 'none'`;
const tls = process.env.APP_TLS_CERT && {
  cert: readFileSync(env("APP_TLS_CERT")),
  key: readFileSync(env("APP_TLS_KEY")),
};

const app = express();
app.use((_request, response, next) => {
  response.set({ "Content-Security-Policy": POLICY, "Cache-Control": "private, no-cache" });
  next();
});
app.use(express.static("../page"));
app.use(
  sessions({
    name: "session",
    // Sessions are kept in memory, so their secret need not outlast the process.
    secret: randomBytes(32).toString("hex"),
    resave: false,
    saveUninitialized: false,
    cookie: { maxAge: 12 * 3600_000, sameSite: "strict", secure: Boolean(tls) },
  }),
);
app.use(chat.routes);

/** @type {express.RequestHandler[]} */
const attempt = [
  rateLimit({ limit: 10, windowMs: 60_000 }),
  // Only JSON is accepted, which a form on another site cannot send.
  express.json(),
  (request, response, next) => (accounts.isValid(request.body) ? next() : response.sendStatus(400)),
];

/** @type {(request: express.Request, response: express.Response) => Promise<void>} */
async function signIn(request, response) {
  const { user } = request.body;
  const conversation = await chat.joinLobby(user);
  // A session id from before the login may be known to somebody else.
  await promisify(request.session.regenerate).call(request.session);
  Object.assign(request.session, { user, conversation });
  response.sendStatus(204);
}

app.post("/signup", ...attempt, async (request, response) => {
  if (await accounts.create(request.body)) await signIn(request, response);
  else response.sendStatus(409);
});

app.post("/login", ...attempt, async (request, response) => {
  if (await accounts.hasPassword(request.body)) await signIn(request, response);
  else response.sendStatus(401);
});

app.post("/logout", async ({ session }, response) => {
  await promisify(session.destroy).call(session);
  response.clearCookie("session").sendStatus(204);
});

app.get("/me", ({ session: { user, conversation } }, response) => {
  if (user) response.json({ user, url: CHAT_URL, conversation });
  else response.sendStatus(401);
});

/**
 * Express's own handler would log a part of a malformed body, which may be a password.
 * @type {express.ErrorRequestHandler}
 */
const answerError = (error, _request, response, _next) => {
  const status = error.status ?? 500;
  if (status >= 500) console.error(error);
  response.sendStatus(status);
};
app.use(answerError);

const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(env("APP_LISTEN")) ?? [];
const server = tls ? https.createServer(tls, app) : http.createServer(app);
server.listen(Number(port), host, () => console.log(`Listening on ${env("APP_LISTEN")}`));
