import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

// The commands are in process groups of their own, so Ctrl-C does not reach them.
const atExit = [];
process.once("exit", () => {
  for (const kill of atExit) kill();
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130));

/** Runs commands as a reader would paste them. Each starts in the folder where the last one ended. */
export class Terminal {
  /** All that the commands have printed. */
  output = "";
  #folder;
  #env;
  #running;

  constructor(t, folder, env) {
    this.#folder = folder;
    this.#env = env;
    const kill = () => this.#signal("SIGKILL");
    atExit.push(kill);
    t.after(kill);
  }

  /** Waits for commands, which must succeed, and returns what they printed. */
  async run(commands) {
    const before = this.output.length;
    // Bash's -e overlooks a failure on the left of `&&`, so the last status is checked too.
    const child = this.start(`${commands}\ntest $? = 0\npwd >&3`);
    let folder = "";
    child.stdio[3].on("data", (text) => (folder += text));
    const [code] = await once(child, "close");
    assert.equal(code, 0, `${commands}\n${this.output.slice(before)}`);
    this.#folder = folder.trim();
    return this.output.slice(before);
  }

  /** Leaves commands running, in a process group of their own. */
  start(commands) {
    assert.equal(this.#running, undefined, "the terminal is busy");
    const stdio = ["ignore", "pipe", "pipe", "pipe"];
    const options = { cwd: this.#folder, env: this.#env, stdio, detached: true };
    const child = spawn("bash", ["-ec", commands], options);
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => (this.output += text));
    }
    this.#running = child.on("close", () => (this.#running = undefined));
    return child;
  }

  /** Ctrl-C. */
  async interrupt() {
    assert.ok(this.#running, `it has ended by itself: ${this.output}`);
    const closed = once(this.#running, "close");
    this.#signal("SIGINT");
    await closed;
  }

  #signal(name) {
    try {
      if (this.#running) process.kill(-this.#running.pid, name);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
}
