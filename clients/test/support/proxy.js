import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy that misbehaves on request. */
export class FaultyProxy {
  /** `forward`, `refuse`, `discard` (nothing passes, not even the end) or `drop answers`. */
  traffic = "forward";
  /** Closes a connection that is idle for this long, as a load balancer does. */
  idleLimitMs = 0;
  /** When each connection was made. */
  connections = [];
  /** The bytes of `PATCH` requests that have passed, headers included. */
  uploadedBytes = 0;
  /** From this many on, an upload's connection stalls for good. */
  stallUploadsAt = Infinity;
  #sockets = new Set();
  #server;
  #port = 0;

  constructor(serverPort) {
    this.#server = createServer((client) => {
      this.connections.push(performance.now());
      if (this.traffic === "refuse" || !serverPort()) client.destroy();
      else this.#join(client, connect(serverPort(), "127.0.0.1"));
    });
  }

  /** After `close()`, it listens on the same port again. */
  async listen() {
    await once(this.#server.listen(this.#port, "127.0.0.1"), "listening");
    this.#port = this.#server.address().port;
    this.address = `127.0.0.1:${this.#port}`;
    this.url = `ws://${this.address}/v1/ws`;
    return this;
  }

  /** Ends the open connections, and treats later ones as `traffic` says. */
  cut(traffic = "forward") {
    this.traffic = traffic;
    for (const socket of this.#sockets) socket.destroy();
    this.#sockets.clear();
  }

  close() {
    this.cut();
    this.#server.close();
  }

  #join(client, server) {
    // A stream that has lost bytes stays dead.
    let isBroken = false;
    let [isUpload, isStalled] = [false, false];
    const meter = (bytes) => {
      const method = /^([A-Z]+) \/\S* HTTP/.exec(bytes.toString("latin1", 0, 1024))?.[1];
      if (method) isUpload = method === "PATCH";
      if (!isUpload) return bytes;
      const passed = bytes.subarray(0, isStalled ? 0 : this.stallUploadsAt - this.uploadedBytes);
      isStalled = passed.length < bytes.length;
      this.uploadedBytes += passed.length;
      return passed;
    };
    const relay = (from, to, isLost) => {
      this.#sockets.add(from.setNoDelay());
      from.on("data", (bytes) => {
        isBroken ||= this.traffic === "discard";
        if (!isBroken && !isLost()) to.write(from === client ? meter(bytes) : bytes);
      });
      from.on("error", () => {});
      from.on("close", () => isBroken || to.end());
    };
    relay(client, server, () => false);
    relay(server, client, () => this.traffic === "drop answers");
    client.setTimeout(this.idleLimitMs, () => client.destroy());
  }
}
