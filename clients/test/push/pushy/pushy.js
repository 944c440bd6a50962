// Pushy's validating APNs server, which speaks HTTP/2 over TLS and checks each provider token.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { until } from "../../support/wait.js";

const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe" });

/** Compiles the server and makes its certificate, both in `folder`. */
export function preparePushy(folder) {
  const jars = `${run(join(import.meta.dirname, "install")).trim()}/*`;
  const source = join(import.meta.dirname, "MockApns.java");
  run("javac", "-Xlint:all", "-Werror", "-cp", jars, "-d", folder, source);
  const [certificate, key] = ["tls.pem", "tls.key"].map((name) => join(folder, name));
  run(
    "openssl",
    ..."req -x509 -newkey rsa:2048 -noenc -subj /CN=apns".split(" "),
    ..."-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split(" "),
    ...["-out", certificate, "-keyout", key],
  );
  const command = ["-Dfile.encoding=UTF-8", "-cp", `${folder}:${jars}`, "MockApns"];
  return { certificate, start: (devices) => start([...command, certificate, key, ...devices]) };
}

async function start(args) {
  const child = spawn("java", args);
  const closed = once(child, "close");
  const lines = [];
  let errors = "";
  child.stderr.on("data", (text) => {
    errors += text;
  });
  const output = createInterface(child.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  await Promise.race([once(output, "line"), closed]);
  assert.ok(lines.length > 0, `Pushy ended: ${errors}`);
  const port = lines.shift();
  const requestsFor = (token) => lines.filter(({ headers }) => headers[":path"].endsWith(token));
  return {
    url: `https://127.0.0.1:${port}`,
    requestsFor,
    request: (token, index = 0) => until(() => requestsFor(token)[index]),
    stop: () => child.stdin.end() && closed,
  };
}
