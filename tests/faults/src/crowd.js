// The users, their conversations and devices, and what they do while the faults go on.

import { Device } from "./device.js";
import { Random } from "./random.js";
import { seen } from "./record.js";
import { until, within } from "./wait.js";

const USERS = Array.from({ length: 24 }, (_, number) => `user${number}`);
const GROUP_SIZE = 4;
const CHANNELS = 2;
/** Enough to be on every lane, as good as always. */
const PROBED_CONVERSATIONS = 16;
const IN_FLIGHT = 32;
const TICK_MS = 20;
/** For each device. */
const TICKS_PER_CLIENT_FAULT = 500;

export class Crowd {
  users = USERS;
  /** @type {{conversation: string, members: string[], writers: string[]}[]} */
  #conversations = [];
  /** @type {NodeJS.Timeout | undefined} */
  #ticker;
  #record;
  #nodes;
  #random;
  #talkers;
  #absent;
  #probes;

  /**
   * @param {import("./record.js").Recorder} record
   * @param {import("./node.js").Node[]} nodes
   * @param {string} seed
   */
  constructor(record, nodes, seed) {
    this.#record = record;
    this.#nodes = nodes;
    this.#random = new Random(`${seed} crowd`);
    /** @param {string} name */
    const devices = (name) =>
      USERS.map((user) => new Device(record, user, name, () => this.#random.pick(nodes).url));
    this.#talkers = [...devices("phone"), ...devices("laptop")];
    // They return only at the end, so all that they get comes from storage.
    this.#absent = devices("drawer");
    this.#probes = nodes.map(({ url }, at) => new Device(record, `probe${at}`, "only", () => url));
  }

  get #all() {
    return [...this.#talkers, ...this.#absent, ...this.#probes];
  }

  /** @param {"messages" | "refusals"} what */
  count(what) {
    return this.#talkers.reduce((sum, device) => sum + device[what], 0);
  }

  async gather() {
    const [node] = this.#nodes;
    for (const [at, actor] of USERS.entries()) {
      await this.#beginDirect(actor, USERS[(at + 1) % USERS.length]);
      if (at % GROUP_SIZE === 0) {
        const members = USERS.slice(at, at + GROUP_SIZE);
        this.#add(await node.call("api/group.create", { actor, members, key: "group" }), members);
      }
      if (at < CHANNELS) {
        const channel = await node.call("api/channel.create", {
          actor,
          title: "news",
          key: "news",
        });
        for (const actor of USERS) await node.call("api/channel.follow", { ...channel, actor });
        this.#add(channel, USERS, [actor]);
      }
    }
    for (const { user } of this.#probes) {
      for (let at = 0; at < PROBED_CONVERSATIONS; at++)
        await this.#beginDirect(user, `nobody${at}`);
    }
    for (const device of this.#all) device.connect();
    await until("all are connected", () => this.#all.every((device) => device.isSynced));
    for (const device of this.#absent) device.leave();
  }

  /** @param {string} actor @param {string} to */
  async #beginDirect(actor, to) {
    const [key, body] = [`${actor} to ${to}`, "first"];
    const answer = await this.#nodes[0].call("api/message.send", { actor, to, key, body });
    this.#add(answer, [actor, to]);
    this.#record.add({ t: "sent", key, conversation: answer.conversation, body });
    this.#record.add({ t: "accepted", key, seq: answer.seq, id: answer.id });
  }

  /** @param {{conversation: string}} answer @param {string[]} members */
  #add({ conversation }, members, writers = members) {
    this.#conversations.push({ conversation, members, writers });
    this.#record.add({ t: "conversation", conversation, members });
  }

  /** @param {Device} device */
  #writableBy({ user }) {
    return this.#conversations.filter(({ writers }) => writers.includes(user));
  }

  /** @param {number} rate messages a second, at most */
  talk(rate) {
    const random = this.#random;
    const talkers = this.#talkers.map((device) => ({ device, own: this.#writableBy(device) }));
    const text = () => "x".repeat(random.oneIn(500) ? 8000 : random.below(40)) + random.below(1e9);
    let [due, last] = [0, performance.now()];
    this.#ticker = setInterval(() => {
      const now = performance.now();
      [due, last] = [due + (rate * Math.min(now - last, 10 * TICK_MS)) / 1000, now];
      while (due > 0) {
        const { device, own } = random.pick(talkers);
        const [{ conversation }, burst] = [random.pick(own), random.between(1, 8)];
        due -= burst;
        if (device.pending.size >= IN_FLIGHT) continue;
        const isKeyless = random.oneIn(5);
        for (let left = burst; left > 0; left--) {
          if (isKeyless) device.sendWithoutKey(conversation);
          else device.send(conversation, text());
        }
        if (device.accepted && random.oneIn(4)) device.sendAgain(device.accepted);
        if (device.accepted && random.oneIn(4)) device.edit(device.accepted, `edit ${text()}`);
        device.accepted = undefined;
      }
      for (const { device } of talkers)
        if (random.oneIn(TICKS_PER_CLIENT_FAULT)) this.#harm(device);
    }, TICK_MS);
  }

  /** @param {Device} device */
  #harm(device) {
    if (!device.isSynced) return;
    const name = this.#random.pick(["cut", "stalled", "half-open"]);
    this.#record.add({ t: "client fault", name });
    if (name === "cut") device.cut();
    if (name === "stalled") device.stall(this.#random.between(200, 5000));
    if (name === "half-open") device.abandon(this.#random.between(1000, 20_000));
  }

  /**
   * Returns once every gateway has accepted a new message in each of many conversations.
   * @param {number} [harmed] the group id of a process that need not
   */
  async served(harmed) {
    const probes = this.#probes.filter((_, at) => this.#nodes[at].group !== harmed);
    for (const probe of probes) {
      for (const { conversation } of this.#writableBy(probe)) probe.send(conversation, "probe");
    }
    await until("sends work", () => probes.every(({ pending }) => pending.size === 0));
  }

  /** Stops talking, records the histories, and gives every device time to get all of them. */
  async settle() {
    clearInterval(this.#ticker);
    await until("all is answered", () => this.#all.every(({ pending }) => pending.size === 0));
    /** @type {{members: string[], conversation: string, last: number}[]} */
    const ends = [];
    for (const { conversation, members } of this.#conversations) {
      ends.push({ conversation, members, last: await this.#recordHistory(conversation) });
    }
    for (const device of this.#absent) device.connect();
    // The checker says what is missing.
    await within(() =>
      this.#all.every(
        ({ user, lastSeq, isSynced }) =>
          isSynced &&
          ends.every(
            ({ conversation, members, last }) =>
              !members.includes(user) || (lastSeq.get(conversation) ?? 0) >= last,
          ),
      ),
    );
  }

  /** Returns the last `seq`. @param {string} conversation */
  async #recordHistory(conversation) {
    for (let after_seq = 0; ; ) {
      const asked = { conversation, after_seq, limit: 200 };
      const { messages, more } = await this.#random
        .pick(this.#nodes)
        .call("api/message.list", asked);
      this.#record.add({ t: "history", messages: messages.map(seen) });
      after_seq = messages.at(-1)?.seq ?? after_seq;
      if (!more) return after_seq;
    }
  }

  leave() {
    clearInterval(this.#ticker);
    for (const device of this.#all) device.leave();
  }
}
