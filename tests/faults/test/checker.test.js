import assert from "node:assert/strict";
import { test } from "node:test";
import { Checker } from "../src/checker.js";

const one = ["message", "c", 1, "101", "a", "one"];
const two = ["message", "c", 2, "102", "b", "two"];
const edit = ["message.edited", "c", 1, "103", null, "uno"];
const changed = (event, at, value) => event.with(at, value);

const valid = {
  conversation: { t: "conversation", conversation: "c", members: ["ann", "bob"] },
  ann: { t: "device", device: "ann.1", user: "ann" },
  bob: { t: "device", device: "bob.1", user: "bob" },
  eve: { t: "device", device: "eve.1", user: "eve" },
  sentOne: { t: "sent", key: "a", conversation: "c", body: "one" },
  sentTwo: { t: "sent", key: "b", conversation: "c", body: "two", after: "a" },
  sentNever: { t: "sent", key: "z", conversation: "c", body: "unanswered" },
  okOne: { t: "accepted", key: "a", seq: 1, id: "101" },
  okTwo: { t: "accepted", key: "b", seq: 2, id: "102" },
  okAgain: { t: "accepted", key: "a", seq: 1, id: "101" },
  edit: { t: "edit", key: "a", body: "uno" },
  edited: { t: "edited", key: "a" },
  annSaw: { t: "saw", device: "ann.1", events: [one, two, edit] },
  bobSaw: { t: "saw", device: "bob.1", events: [changed(one, 5, "uno"), two, edit] },
  history: { t: "history", messages: [changed(one, 5, "uno"), two] },
  presence: { t: "presence", expected: "offline", shown: { ann: "offline" }, ms: 1 },
  budget: { t: "budget", rate: 10, burst: 5, accepted: 25, ms: 2000 },
  memory: { t: "memory", node: "n", mib: 1024 },
  end: { t: "end" },
};

function broken(changes) {
  const checker = new Checker();
  for (const name of Object.keys({ ...valid, ...changes })) {
    if (changes[name] !== null) checker.add({ ...valid[name], ...changes[name] });
  }
  return [...checker.finish().keys()];
}

test("a valid record passes", () => assert.deepEqual(broken({}), []));

const flaws = {
  "a lost message": ["stored", { history: { messages: [changed(one, 5, "uno")] } }],
  "a lost edit": ["stored", { history: { messages: [one, two] } }],
  "a changed body": ["stored", { bobSaw: { events: [one, changed(two, 5, "2"), edit] } }],
  "a member who is left out": ["whole", { bobSaw: { events: [one, edit] } }],
  "an edit that a member misses": ["whole", { bobSaw: { events: [one, two] } }],
  "a stranger who reads": ["whole", { more: { t: "saw", device: "eve.1", events: [one] } }],
  "a gap": ["once", { bobSaw: { events: [two, edit] } }],
  "a repeat": ["once", { bobSaw: { events: [one, two, two, edit] } }],
  "a repeated edit": ["once", { bobSaw: { events: [one, two, edit, edit] } }],
  "a reset": ["once", { more: { t: "reset", device: "bob.1" } }],
  "an edit before its message": ["order", { bobSaw: { events: [edit, one, two] } }],
  "an edit that overtakes a message": ["order", { bobSaw: { events: [one, edit, two] } }],
  "an overtaken send without a key": [
    "order",
    {
      sentOne: { keylessBy: "ann.1" },
      sentTwo: { keylessBy: "ann.1" },
      okOne: null,
    },
  ],
  "a hole in the history": ["order", { history: { messages: [two] } }],
  "a seq given twice": ["order", { more: { t: "accepted", key: "z", seq: 2, id: "109" } }],
  "an id given twice": ["order", { more: { t: "accepted", key: "z", seq: 3, id: "102" } }],
  "an overtaken send": ["order", { sentOne: { after: "b" } }],
  "a retry that makes a second message": ["retries", { okAgain: { seq: 3, id: "104" } }],
  "a user who is still shown online": ["ghosts", { presence: { shown: { ann: "online" } } }],
  "a send over budget": ["budget", { budget: { accepted: 26 } }],
  "a budget that allows nothing": ["budget", { budget: { accepted: 0 } }],
  "too much memory": ["bounded", { memory: { mib: 1025 } }],
  "a crash": ["works", { more: { t: "trouble", what: "it ended" } }],
  "a record that was cut short": ["works", { end: null }],
};
for (const [flaw, [guarantee, changes]] of Object.entries(flaws)) {
  test(`${flaw} is caught`, () => assert.ok(broken(changes).includes(guarantee)));
}
