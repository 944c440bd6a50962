import assert from "node:assert/strict";
import { test } from "node:test";
import { Checker } from "../src/checker.js";

const one = ["message", "c", 1, "101", "a", "one"];
const two = ["message", "c", 2, "102", "b", "two"];
const edit = ["message.edited", "c", 1, "103", null, "uno"];
const changed = (event, at, value) => event.with(at, value);

// In the room `r`, Ann stays. Bob leaves after the crossing, comes back, and does both in a crowd.
const fillers = Array.from({ length: 64 }, (_, number) => `f${number}`);
const member = (id, seq, change, ...users) => [
  ...["membership", "r", seq, `${id}`, null, null],
  { change, users },
];
const room = {
  annJoins: member(201, 0, "added", "ann"),
  bobJoins: member(202, 0, "added", "bob"),
  crossing: member(203, 0, "added", ...fillers),
  early: ["message", "r", 1, "204", "early", "hi"],
  bobLeaves: member(205, 1, "removed", "bob"),
  between: ["message", "r", 2, "206", "between", "hi"],
  bobReturns: member(207, 2, "added", "bob"),
  hiddenEdit: ["message.edited", "r", 1, "208", null, "ho"],
  hiddenReaction: ["reaction", "r", 2, "209", null, null],
  late: ["message", "r", 3, "210", "late", "hi"],
  reaction: ["reaction", "r", 3, "211", null, null],
  bobLeavesCrowd: member(212, 3, "removed", "bob"),
  bobJoinsCrowd: member(213, 3, "added", "bob"),
};
const roomWithout = (...names) => ({
  events: Object.keys(room).flatMap((name) => (names.includes(name) ? [] : [room[name]])),
});
const notForAnn = ["bobLeavesCrowd", "bobJoinsCrowd"];
const notForBob = ["annJoins", "between", "hiddenEdit", "hiddenReaction"];
const bobAlsoGets = (name) => ({ bobInRoom: roomWithout(...notForBob.filter((n) => n !== name)) });
const bobMisses = (...names) => ({ bobInRoom: roomWithout(...notForBob, ...names) });
const bobMoved = { t: "moved", conversation: "r", user: "bob" };
const sentInRoom = (key) => ({ t: "sent", key, conversation: "r", body: "hi" });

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
  room: { t: "conversation", conversation: "r", members: ["ann"], visitors: ["bob"] },
  early: sentInRoom("early"),
  between: sentInRoom("between"),
  late: sentInRoom("late"),
  editInRoom: { t: "edit", key: "early", body: "ho" },
  size: { t: "size", conversation: "r", total: 1066 },
  ...Object.fromEntries([1, 2, 3, 4, 5].map((turn) => [`move${turn}`, bobMoved])),
  annInRoom: { t: "saw", device: "ann.1", ...roomWithout(...notForAnn) },
  bobInRoom: { t: "saw", device: "bob.1", ...roomWithout(...notForBob) },
  roomHistory: { t: "history", messages: [changed(room.early, 5, "ho"), room.between, room.late] },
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
  "a gap before a departure": ["once", bobMisses("early")],
  "a missed crossing": ["whole", bobMisses("crossing")],
  "a missed reaction": ["whole", bobMisses("reaction")],
  "a departure and return that nobody hears of": ["whole", bobMisses(...notForAnn)],
  "a repeated crossing": ["once", { more: { t: "saw", device: "ann.1", events: [room.crossing] } }],
  "an event from before a join": ["whole", bobAlsoGets("annJoins")],
  "a message between two spans": ["whole", bobAlsoGets("between")],
  "an edit of a hidden message": ["whole", bobAlsoGets("hiddenEdit")],
  "a reaction to a hidden message": ["whole", bobAlsoGets("hiddenReaction")],
  "a join that is kept quiet without a crowd": ["whole", { size: { total: 1000 } }],
  "a run in which no group crosses": [
    "works",
    { annInRoom: roomWithout(...notForAnn, "crossing"), ...bobMisses("crossing") },
  ],
  "a crash": ["works", { more: { t: "trouble", what: "it ended" } }],
  "a record that was cut short": ["works", { end: null }],
};
for (const [flaw, [guarantee, changes]] of Object.entries(flaws)) {
  test(`${flaw} is caught`, () => assert.ok(broken(changes).includes(guarantee)));
}
