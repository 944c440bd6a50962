// WebKit's driver cannot report a page's errors, nor run a script before the page's own. So a proxy
// puts one at the top of each page. The content security policy gains only that script's hash.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";

/** Runs in the page. The window's name outlasts a reload, and needs no network. */
function recordErrors() {
  const record = (problem) => {
    window.name += `${JSON.stringify(`${problem}\n${problem?.stack ?? ""}`.trim())}\n`;
  };
  addEventListener("error", ({ error, message }) => record(error ?? message));
  addEventListener("unhandledrejection", ({ reason }) => record(reason));
  addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI }) =>
    record(`${blockedURI} breaks ${violatedDirective}`),
  );
}

const SCRIPT = `(${recordErrors})()`;
const HASH = `'sha256-${createHash("sha256").update(SCRIPT).digest("base64")}'`;

/** Returns and forgets the uncaught errors and breaches of the policy, also of earlier loads. */
export async function takePageErrors(driver) {
  const lines = await driver.executeScript(() => {
    const recorded = window.name;
    window.name = "";
    return recorded.split("\n").slice(0, -1);
  });
  return lines.map((line) => JSON.parse(line));
}

/** Serves what the server on `port` does, with pages that record errors. Returns its own port. */
export async function recordingProxy(t, port) {
  const proxy = createServer((incoming, outgoing) => {
    const { method, url: path } = incoming;
    const headers = { ...incoming.headers, "accept-encoding": "identity" };
    const forwarded = request({ host: "127.0.0.1", port, method, path, headers, agent: false });
    const fail = () => outgoing.destroy();
    forwarded.on("error", fail).on("response", (answer) => relay(answer, outgoing).catch(fail));
    incoming.pipe(forwarded);
  });
  proxy.on("upgrade", ({ method, url, headers }, client) => {
    const server = connect({ host: "127.0.0.1", port, noDelay: true });
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    server.write(`${method} ${url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    pipeline(client, server, client, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  return proxy.address().port;
}

async function relay(answer, outgoing) {
  const { statusCode, headers } = answer;
  const policy = headers["content-security-policy"];
  if (policy) headers["content-security-policy"] = policy.replace("script-src", `$& ${HASH}`);
  if (!headers["content-type"]?.startsWith("text/html")) {
    pipeline(answer, outgoing.writeHead(statusCode, headers), () => {});
    return;
  }
  const page = (await text(answer)).replace(/<script/, (tag) => `<script>${SCRIPT}</script>${tag}`);
  delete headers["content-length"];
  outgoing.writeHead(statusCode, headers).end(page);
}
