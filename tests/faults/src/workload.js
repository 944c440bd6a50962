// The users, their conversations and devices, and what they do while the faults go on.

import { Device } from "./device.js";
import { Random } from "./random.js";
import { summarize } from "./record.js";
import { Rooms } from "./rooms.js";
import { until, waitFor } from "./wait.js";

const USERS = Array.from({ length: 24 }, (_, number) => `user${number}`);
const GROUP_SIZE = 4;
const CHANNELS = 2;
/** With this many, a probe almost always has a conversation on every lane. */
const PROBED_CONVERSATIONS = 16;
const IN_FLIGHT = 32;
const TICK_MS = 20;
/** On average, each device has one fault in this many ticks. */
const TICKS_PER_CLIENT_FAULT = 500;

export class Workload {
  users = USERS;
  /** @type {{conversation: string, members: string[], writers: string[]}[]} */
  #conversations = [];
  /** @type {NodeJS.Timeout | undefined} */
  #ticker;
  #record;
  #nodes;
  #random;
  #senders;
  #offline;
  #probes;
  #rooms;

  /**
   * @param {import("./record.js").Recorder} record
   * @param {import("./node.js").Node[]} nodes
   * @param {string} seed
   */
  constructor(record, nodes, seed) {
    this.#record = record;
    this.#nodes = nodes;
    this.#random = new Random(`${seed} crowd`);
    this.#rooms = new Rooms(record, nodes, USERS, seed);
    /** @param {string} name */
    const devices = (name) =>
      USERS.map((user) => new Device(record, user, name, () => this.#random.pick(nodes).url));
    this.#senders = [...devices("phone"), ...devices("laptop")];
    // These devices reconnect only at the end, so they get everything from storage.
    this.#offline = devices("tablet");
    this.#probes = nodes.map(
      ({ url }, index) => new Device(record, `probe${index}`, "only", () => url),
    );
  }

  get #all() {
    return [...this.#senders, ...this.#offline, ...this.#probes];
  }

  /** @param {"messages" | "refusals"} what */
  count(what) {
    return this.#senders.reduce((sum, device) => sum + device[what], 0);
  }

  async setUp() {
    const [node] = this.#nodes;
    for (const [index, actor] of USERS.entries()) {
      await this.#startDirect(actor, USERS[(index + 1) % USERS.length]);
      if (index % GROUP_SIZE === 0) {
        const members = USERS.slice(index, index + GROUP_SIZE);
        this.#addConversation(
          await node.call("api/group.create", { actor, members, key: "group" }),
          members,
        );
      }
      if (index < CHANNELS) {
        const channel = await node.call("api/channel.create", {
          actor,
          title: "news",
          key: "news",
        });
        for (const actor of USERS) await node.call("api/channel.follow", { ...channel, actor });
        this.#addConversation(channel, USERS, [actor]);
      }
    }
    for (const { user } of this.#probes) {
      for (let index = 0; index < PROBED_CONVERSATIONS; index++)
        await this.#startDirect(user, `nobody${index}`);
    }
    for (const device of this.#all) device.connect();
    await until("all are connected", () => this.#all.every((device) => device.isSynced));
    for (const device of this.#offline) device.leave();
  }

  /** @param {string} actor @param {string} to */
  async #startDirect(actor, to) {
    const [key, body] = [`${actor} to ${to}`, "first"];
    const answer = await this.#nodes[0].call("api/message.send", { actor, to, key, body });
    this.#addConversation(answer, [actor, to]);
    this.#record.add({ t: "sent", key, conversation: answer.conversation, body });
    this.#record.add({ t: "accepted", key, seq: answer.seq, id: answer.id });
  }

  /** @param {{conversation: string}} answer @param {string[]} members */
  #addConversation({ conversation }, members, writers = members) {
    this.#conversations.push({ conversation, members, writers });
    this.#record.add({ t: "conversation", conversation, members });
  }

  /** @param {Device} device */
  #writableBy({ user }) {
    return this.#conversations.filter(({ writers }) => writers.includes(user));
  }

  /** @param {number} rate messages a second, at most */
  startSending(rate) {
    const random = this.#random;
    const senders = this.#senders.map((device) => ({ device, writable: this.#writableBy(device) }));
    const text = () => "x".repeat(random.oneIn(500) ? 8000 : random.below(40)) + random.below(1e9);
    let [due, last] = [0, performance.now()];
    this.#rooms.start();
    this.#ticker = setInterval(() => {
      const now = performance.now();
      [due, last] = [due + (rate * Math.min(now - last, 10 * TICK_MS)) / 1000, now];
      while (due > 0) {
        const { device, writable } = random.pick(senders);
        const room = this.#rooms.all.at(-1);
        const isToRoom = room?.members.includes(device.user) && random.oneIn(2);
        const { conversation } = room && isToRoom ? room : random.pick(writable);
        const burst = random.between(1, 8);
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
      for (const { device } of senders)
        if (random.oneIn(TICKS_PER_CLIENT_FAULT)) this.#injectClientFault(device);
    }, TICK_MS);
  }

  /** @param {Device} device */
  #injectClientFault(device) {
    if (!device.isSynced) return;
    const name = this.#random.pick(["cut", "stalled", "half-open"]);
    this.#record.add({ t: "client fault", name });
    if (name === "cut") device.cut();
    if (name === "stalled") device.stall(this.#random.between(200, 5000));
    if (name === "half-open") device.abandon(this.#random.between(1000, 20_000));
  }

  /**
   * Returns once every gateway has accepted a new message in each of many conversations.
   * @param {number} [faultyGroup] the group id of a node to leave out
   */
  async waitUntilServed(faultyGroup) {
    const probes = this.#probes.filter((_, index) => this.#nodes[index].group !== faultyGroup);
    for (const probe of probes) {
      for (const { conversation } of this.#writableBy(probe)) probe.send(conversation, "probe");
    }
    await until("sends work", () => probes.every(({ pending }) => pending.size === 0));
  }

  /** Stops sending, records the histories, and gives every device time to get all of them. */
  async finish() {
    clearInterval(this.#ticker);
    await this.#rooms.stop();
    await until("all is answered", () => this.#all.every(({ pending }) => pending.size === 0));
    await this.#rooms.close();
    const rooms = this.#rooms.all.map(({ conversation, members, visitors }) => ({
      conversation,
      members: [...members, ...visitors],
    }));
    /** @type {{members: string[], conversation: string, last: number}[]} */
    const ends = [];
    for (const { conversation, members } of [...this.#conversations, ...rooms]) {
      ends.push({ conversation, members, last: await this.#recordHistory(conversation) });
    }
    for (const device of this.#offline) device.connect();
    // A timeout is no error here, because the checker reports what is missing.
    await waitFor(() =>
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
      this.#record.add({ t: "history", messages: messages.map(summarize) });
      after_seq = messages.at(-1)?.seq ?? after_seq;
      if (!more) return after_seq;
    }
  }

  leave() {
    clearInterval(this.#ticker);
    for (const device of this.#all) device.leave();
  }
}
