// Groups that cross the thresholds of size, one after another, while visitors join and leave.

import { Random } from "./random.js";
import { CROWDED, LARGE } from "./spans.js";
import { sleep, until } from "./wait.js";

/** @typedef {{conversation: string, members: string[], visitors: string[]}} Room */

/** The owner of every room, who acts through the backend API and never connects. */
const HOST = "host";
const STEADY_MEMBERS = 3;
const VISITORS = 2;
/** A crowd is thousands of rows, so only the first room and then one in this many gets one. */
const ROOMS_PER_CROWD = 5;
/** A busy test cluster does not add a whole crowd within the time that one request has. */
const USERS_PER_REQUEST = 50;
const LONGEST_PAUSE_MS = 100;

export class Rooms {
  /** @type {Room[]} */
  all = [];
  #isEnding = false;
  #posts = 0;
  #running = Promise.resolve();
  #record;
  #nodes;
  #users;
  #random;

  /**
   * @param {import("./record.js").Recorder} record
   * @param {import("./node.js").Node[]} nodes
   * @param {string[]} users
   * @param {string} seed
   */
  constructor(record, nodes, users, seed) {
    this.#record = record;
    this.#nodes = nodes;
    this.#users = users;
    this.#random = new Random(`${seed} rooms`);
  }

  start() {
    const run = async () => {
      while (!this.#isEnding) await this.#live(await this.#create());
    };
    this.#running = run().catch(({ message }) => this.#record.add({ t: "trouble", what: message }));
  }

  /** Takes the current room through the rest of its life, without pauses. */
  async stop() {
    this.#isEnding = true;
    await this.#running;
  }

  /** Ends each room with a message to all who were ever in it, so that they have one to wait for. */
  async close() {
    for (const { conversation, visitors } of this.all) {
      await this.#call("member.add", { conversation, users: visitors });
      await this.#post(conversation);
    }
  }

  async #create() {
    const shuffled = this.#random.shuffledForever(this.#users);
    const draw = (/** @type {number} */ length) =>
      Array.from({ length }, () => shuffled.next().value);
    const key = `room${this.all.length}`;
    const { conversation } = await this.#call("group.create", { key, members: [] });
    const room = { conversation, members: draw(STEADY_MEMBERS), visitors: draw(VISITORS) };
    this.#record.add({ t: "conversation", ...room });
    await this.#call("member.add", { conversation, users: room.members });
    this.all.push(room);
    return room;
  }

  /** @param {Room} room */
  async #live({ conversation, visitors }) {
    const fillers = (/** @type {string} */ name, /** @type {number} */ length) =>
      Array.from({ length }, (_, number) => `${name}${this.all.length}.${number}`);
    const [some, crowd] = [fillers("filler", LARGE), fillers("crowd", CROWDED)];
    const sizes = this.all.length % ROOMS_PER_CROWD === 1 ? [some, crowd] : [some];
    const resizings = [
      ...sizes.map((users) => ({ type: "member.add", users })),
      ...sizes.toReversed().map((users) => ({ type: "member.remove", users })),
    ];
    const present = new Set();
    await this.#visit(conversation, present, visitors.slice(1));
    for (const { type, users } of resizings) {
      for (let from = 0; from < users.length; from += USERS_PER_REQUEST) {
        const part = users.slice(from, from + USERS_PER_REQUEST);
        // The system needs nobody's consent, which saves most of the reads.
        await this.#call(type, { conversation, users: part, actor: undefined });
      }
      const { total } = await this.#call("member.list", { conversation, limit: 1 });
      this.#record.add({ t: "size", conversation, total });
      // One visitor is in and one is out, so every size has a join and a departure.
      for (let left = this.#isEnding ? 1 : this.#random.between(1, 2); left > 0; left--) {
        await this.#visit(conversation, present, visitors);
      }
    }
  }

  /**
   * Each of these users joins or leaves. Then a message from before that, and one from after it,
   * are revised.
   * @param {string} conversation @param {Set<string>} present @param {string[]} users
   */
  async #visit(conversation, present, users) {
    const before = await this.#post(conversation);
    for (const user of users) {
      const isLeaving = present.delete(user);
      if (!isLeaving) present.add(user);
      await this.#call(isLeaving ? "member.remove" : "member.add", { conversation, users: [user] });
      this.#record.add({ t: "moved", conversation, user });
    }
    for (const { key, seq } of [before, await this.#post(conversation)]) {
      this.#record.add({ t: "edit", key, body: "edited" });
      await this.#call("message.edit", { conversation, seq, body: "edited" });
      this.#record.add({ t: "edited", key });
      await this.#call("message.react", { conversation, seq, reaction: "+" });
    }
  }

  /** @param {string} conversation */
  async #post(conversation) {
    const [key, body] = [`${HOST}.${this.#posts++}`, "posted"];
    this.#record.add({ t: "sent", key, conversation, body });
    const { seq, id } = await this.#call("message.send", { conversation, key, body });
    this.#record.add({ t: "accepted", key, seq, id });
    return { key, seq };
  }

  /**
   * Pauses, and then tries the nodes until one that is running answers.
   * @param {string} type @param {object} fields
   * @returns {Promise<any>}
   */
  async #call(type, fields) {
    if (!this.#isEnding) await sleep(this.#random.below(LONGEST_PAUSE_MS));
    let answer;
    await until(`${type} is answered in a room`, async () => {
      const call = this.#random.pick(this.#nodes).call(`api/${type}`, { actor: HOST, ...fields });
      // `fetch` reports a broken connection as a TypeError.
      answer = await call.catch((error) =>
        error instanceof TypeError ? null : Promise.reject(error),
      );
      return answer;
    });
    return answer;
  }
}
