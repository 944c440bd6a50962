//! What an app shows, kept by the rules of `docs/chat-screen.md`, `docs/threads.md` and
//! `docs/streaming.md`, and by nothing else.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::world::{includes, names, number, text, without_nulls};

#[derive(Default)]
pub struct ChatState {
    /// By conversation id.
    pub views: BTreeMap<String, View>,
    /// Conversations whose entry must be fetched.
    pub stale: BTreeSet<String>,
    /// The keys of sends that have not come back.
    pub pending: BTreeSet<String>,
}

#[derive(Default)]
pub struct View {
    /// From the server, without `last`.
    entry: Value,
    /// The entry counts the messages up to here.
    last_seq: usize,
    /// The id of the entry's `last`, if it has one.
    last_id: Option<u64>,
    pub messages: BTreeMap<usize, Value>,
    /// Loaded when the conversation is opened.
    pub members: Option<BTreeMap<String, Value>>,
}

impl ChatState {
    /// An entry of `conversation.list` or `conversation.get`.
    pub fn take_entry(&mut self, mut entry: Value) {
        let id = text(&entry["conversation"]).to_owned();
        if entry["role"].is_null() {
            self.views.remove(&id);
            return;
        }
        let (view, last) = (self.views.entry(id).or_default(), entry["last"].take());
        view.last_seq = number(&last["seq"]).max(number(&entry["read_seq"]));
        (view.entry, view.last_id) = (entry, id_of(&last));
        if !last.is_null() {
            view.keep(last);
        }
    }

    pub fn add_text(&mut self, delta: &Value) {
        let view = self.views.get_mut(text(&delta["conversation"]));
        let message = view.and_then(|view| view.messages.get_mut(&number(&delta["seq"])));
        let Some(message) = message.filter(|message| message["streaming"] == true) else { return };
        let held = text(&message["body"]["text"]);
        let known = held.len().checked_sub(number(&delta["offset"]));
        let known = known.unwrap_or_else(|| panic!("{delta} leaves a gap after {held:?}"));
        let new = text(&delta["text"]).get(known..).unwrap_or_default();
        message["body"]["text"] = json!(format!("{held}{new}"));
    }

    pub fn apply(&mut self, me: &str, event: &Value) {
        let Some(id) = event["conversation"].as_str() else { return };
        if let Some(key) = event["key"].as_str().filter(|_| event["from"] == me) {
            self.pending.remove(key);
        }
        if event["change"] == "removed" && names(&event["users"]).contains(me) {
            self.views.remove(id);
            return;
        }
        let view = self.views.entry(id.to_owned()).or_default();
        let is_new = view.entry["kind"].is_null();
        if !view.apply(me, event) || is_new {
            self.stale.insert(id.to_owned());
        }
    }
}

impl View {
    /// The conversation's row in the list.
    pub fn row(&self) -> Value {
        let mut row = self.entry.clone();
        row["last"] = json!(self.messages.values().next_back());
        without_nulls(row)
    }

    /// A message from anywhere: an event, a page or an entry.
    pub fn keep(&mut self, message: Value) {
        let held = self.messages.entry(number(&message["seq"])).or_default();
        // An open message grows with no new `rev`.
        let age = |one: &Value| (number(&one["rev"]), one["body"]["text"].as_str().map(str::len));
        if age(&message) >= age(held) {
            *held = message;
        }
    }

    /// Returns whether the entry is still known to be right.
    fn apply(&mut self, me: &str, event: &Value) -> bool {
        let read_seq = number(&self.entry["read_seq"]);
        let has_mentions = number(&self.entry["unread_mentions"]) > 0;
        // If the entry counts later messages, their events will not correct what this one replaces.
        let is_level = self.last_id.is_some() && self.last_id < id_of(event);
        match text(&event["type"]) {
            "message" => self.add_message(me, event),
            "reaction" | "message.pinned" | "thread.updated" => self.revise(event),
            "message.edited" => {
                self.revise(event);
                let may_count = has_mentions || includes(&event["mentions"], me);
                return number(&event["seq"]) <= read_seq || !may_count;
            }
            "thread.marked" => return !has_mentions,
            // A ban follows the user's removal.
            "member.restricted" if event["restriction"] != "ban" => {
                self.entry["restriction"] = event["restriction"].clone();
            }
            "message.deleted" => {
                self.revise(event);
                return number(&event["seq"]) <= read_seq;
            }
            "receipt" => {
                self.raise_marks(&event["user"], &event["delivered_seq"], &event["read_seq"]);
                if event["user"] == me && number(&event["read_seq"]) > read_seq {
                    self.read_up_to(&event["read_seq"]);
                    return number(&event["read_seq"]) >= self.last_seq;
                }
            }
            "membership" => self.change_members(me, event),
            "conversation.updated" => {
                for field in ["title", "data", "slow_mode_ms"] {
                    self.entry[field] = event[field].clone();
                }
            }
            "conversation.muted" => self.entry["muted"] = event["muted"].clone(),
            "conversation.preferences" => {
                for flag in ["archived", "pinned"] {
                    self.entry[flag] = json!((event[flag] == true).then_some(true));
                }
                self.entry["notify"] = event["notify"].clone();
                self.entry["private_data"] = event["private_data"].clone();
                return is_level;
            }
            "conversation.unread" => {
                self.entry["read_seq"] = event["read_seq"].clone();
                self.entry["unread"] = event["unread"].clone();
                let keeps_mentions = !has_mentions && number(&event["read_seq"]) >= read_seq;
                return is_level && keeps_mentions && !event["unread"].is_null();
            }
            "conversation.cleared" => {
                self.messages.retain(|seq, _| *seq > number(&event["last_seq"]));
                if self.last_seq <= number(&event["last_seq"]) {
                    self.read_up_to(&event["last_seq"]);
                    self.entry["cleared"] = true.into();
                }
            }
            _ => {}
        }
        true
    }

    fn add_message(&mut self, me: &str, event: &Value) {
        let mut message = event.clone();
        message["type"].take();
        self.keep(without_nulls(message));
        let is_reply = !event["thread_seq"].is_null();
        let marks_as_read = !is_reply && event["behind"] != true;
        if marks_as_read {
            self.raise_marks(&event["from"], &event["seq"], &event["seq"]);
        }
        if number(&event["seq"]) > self.last_seq {
            (self.last_seq, self.last_id) = (number(&event["seq"]), id_of(event));
            self.entry["active_at"] = event["at"].clone();
            self.entry["cleared"] = Value::Null;
            if self.entry["muted"] != true {
                self.entry["archived"] = Value::Null;
            }
            if event["from"] == me && marks_as_read {
                self.read_up_to(&event["seq"]);
            } else if event["from"] != me && event["deleted"] != true {
                let is_mention = includes(&event["mentions"], me);
                for (count, rises) in [("unread", !is_reply), ("unread_mentions", is_mention)] {
                    self.entry[count] = json!(number(&self.entry[count]) + usize::from(rises));
                }
            }
        }
    }

    fn read_up_to(&mut self, seq: &Value) {
        self.entry["read_seq"] = seq.clone();
        (self.entry["unread"], self.entry["unread_mentions"]) = (json!(0), json!(0));
    }

    fn revise(&mut self, event: &Value) {
        let Some(message) = self.messages.get_mut(&number(&event["seq"])) else { return };
        if number(&event["rev"]) <= number(&message["rev"]) {
            return;
        }
        message["rev"] = event["rev"].clone();
        if event["type"] == "message.deleted" || event["deleted"] == true {
            message["deleted"] = json!(true);
            for field in
                ["body", "edited_at", "reactions", "mentions", "pinned", "streaming", "stopped"]
            {
                message[field].take();
            }
        } else if event["type"] == "message.edited" {
            for field in ["body", "mentions", "stopped", "streaming"] {
                message[field] = event[field].clone();
            }
            if event["ends_stream"] != true {
                message["edited_at"] = event["at"].clone();
            }
        } else if event["type"] == "message.pinned" {
            message["pinned"] = json!((event["on"] == true).then_some(true));
        } else if event["type"] == "thread.updated" {
            message["thread"] = event["thread"].clone();
        } else {
            message["reactions"] = react(&message["reactions"], event);
        }
        *message = without_nulls(message.take());
    }

    fn raise_marks(&mut self, user: &Value, delivered_seq: &Value, read_seq: &Value) {
        let Some(member) = self.members.as_mut().and_then(|all| all.get_mut(text(user))) else {
            return;
        };
        for (mark, seq) in [("delivered_seq", delivered_seq), ("read_seq", read_seq)] {
            member[mark] = json!(number(&member[mark]).max(number(seq)));
        }
    }

    fn change_members(&mut self, me: &str, event: &Value) {
        for user in names(&event["users"]) {
            if user == me {
                self.entry["role"] = event["role"].clone();
            }
            let Some(members) = &mut self.members else { continue };
            if event["change"] == "removed" {
                members.remove(&user);
                continue;
            }
            members.entry(user.clone()).or_default()["role"] = event["role"].clone();
            if event["change"] == "added" {
                self.raise_marks(&json!(user), &event["last_seq"], &event["last_seq"]);
            }
        }
    }
}

fn id_of(event: &Value) -> Option<u64> {
    event["id"].as_str()?.parse().ok()
}

fn react(reactions: &Value, event: &Value) -> Value {
    let all = reactions.as_array().into_iter().flatten();
    let mut all: BTreeMap<_, _> = all.map(|one| (text(&one["reaction"]), one.clone())).collect();
    let reaction = text(&event["reaction"]);
    let mut users = all.remove(reaction).map(|old| names(&old["users"])).unwrap_or_default();
    if let Some(user) = event["user"].as_str() {
        users.remove(user);
        users.extend((event["on"] == true).then(|| user.to_owned()));
    }
    if event["count"] != 0 {
        all.insert(
            reaction,
            json!({"reaction": reaction, "count": event["count"], "users": users}),
        );
    }
    if all.is_empty() { Value::Null } else { all.into_values().collect() }
}
