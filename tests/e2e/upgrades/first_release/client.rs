//! A client that keeps the first release busy, and later checks that all it was told still holds.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use crate::support::{Node, Socket, assert_error, keys};

const IN_FLIGHT: usize = 24;
const EDITED: &str = "edited";
const REACTION: &str = "+1";

#[derive(Clone)]
pub struct Chats {
    pub group: Value,
    pub channel: Value,
}

/// A request, and the answer if it was acknowledged.
struct Exchange {
    r#type: &'static str,
    fields: Value,
    answer: Value,
}

pub struct Client {
    pub user: String,
    pub chats: Chats,
    peer: String,
    owns_channel: bool,
    acknowledged: Vec<Exchange>,
    events: Vec<Value>,
    /// Each cursor, with the number of events that came up to it.
    cursors: Vec<(String, usize)>,
}

impl Client {
    pub fn new(user: &str, peer: &str, chats: &Chats, owns_channel: bool) -> Self {
        let (user, peer, chats) = (user.to_owned(), peer.to_owned(), chats.clone());
        let (acknowledged, events, cursors) = Default::default();
        Self { user, chats, peer, owns_channel, acknowledged, events, cursors }
    }

    /// For each conversation: the prefix of its keys, and the field that names it in a request.
    fn conversations(&self) -> [(&'static str, &'static str, Value); 3] {
        [
            ("direct", "to", json!(self.peer)),
            ("group", "conversation", self.chats.group.clone()),
            ("channel", "conversation", self.chats.channel.clone()),
        ]
    }

    /// One message to each conversation and a new contact. `revised` is an acknowledged direct
    /// message, which gets an edit and a reaction.
    fn round(&self, number: usize, revised: Option<Value>) -> Vec<(&'static str, Value)> {
        let mut requests = vec![("contact.add", json!({"user": format!("met{number}")}))];
        for (prefix, field, conversation) in self.conversations() {
            let mut send =
                json!({field: conversation, "key": format!("{prefix}{number}"), "body": number});
            if number > 0 {
                send["after_key"] = json!(format!("{prefix}{}", number - 1));
            }
            if prefix != "channel" || self.owns_channel {
                requests.push(("message.send", send));
            }
        }
        if let Some(seq) = revised {
            requests.push(("message.edit", json!({"to": self.peer, "seq": seq, "body": EDITED})));
            let react = json!({"to": self.peer, "seq": seq, "reaction": REACTION});
            requests.push(("message.react", react));
        }
        requests
    }

    pub fn work_until_cut_off(&mut self, mut socket: Socket, answers: &AtomicUsize) {
        let (mut in_flight, mut unrevised, mut rounds) = (VecDeque::new(), VecDeque::new(), 0);
        loop {
            while in_flight.len() < IN_FLIGHT {
                for (r#type, fields) in self.round(rounds, unrevised.pop_front()) {
                    in_flight.push_back((socket.request(r#type, fields.clone()), r#type, fields));
                }
                rounds += 1;
            }
            let answer = socket.wait_or_end("an answer", |socket| socket.answers.pop_front());
            let Some(mut answer) = answer else { break };
            if answer["type"] != "ok" {
                // The other node of a cluster is killed a moment earlier.
                break assert_error(&answer, "unavailable", None);
            }
            let (reference, r#type, fields) = in_flight.pop_front().unwrap();
            assert_eq!(answer.as_object_mut().unwrap().remove("ref"), Some(json!(reference)));
            if r#type == "message.send" && fields["to"].is_string() {
                unrevised.push_back(answer["seq"].clone());
            }
            self.acknowledged.push(Exchange { r#type, fields, answer });
            answers.fetch_add(1, Ordering::Relaxed);
        }
        socket.close_code();
        (self.events, self.cursors) = (socket.events.into(), socket.cursors);
    }

    fn acknowledged(&self, r#type: &str) -> impl Iterator<Item = &Exchange> {
        self.acknowledged.iter().filter(move |exchange| exchange.r#type == r#type)
    }

    /// The answers to the sends whose messages have an acknowledged edit.
    pub fn edited_messages(&self) -> impl Iterator<Item = &Value> {
        let direct = self.acknowledged("message.send").filter(|send| send.fields["to"].is_string());
        direct.take(self.acknowledged("message.edit").count()).map(|send| &send.answer)
    }

    /// Checks the upgraded node, and returns this user's stored messages.
    pub fn check(&self, node: &Node) -> Vec<Value> {
        let mut socket = node.login_with(&self.user, json!({"start": "now"}));
        let histories = self.conversations().map(|(_, field, id)| history(&mut socket, field, &id));
        let mut own = Vec::new();
        for ((prefix, ..), history) in self.conversations().iter().zip(&histories) {
            own.extend(self.check_history(prefix, history));
        }
        self.check_revisions(&histories[0]);
        for (cursor, seen) in [&self.cursors[self.cursors.len() / 2], self.cursors.last().unwrap()]
        {
            self.check_resume(node, cursor, &self.events[..*seen], &histories);
        }

        let retries = self.acknowledged("message.send").map(|send| send.fields.clone());
        let answers = socket.all_ok("message.send", retries);
        for (mut answer, send) in answers.into_iter().zip(self.acknowledged("message.send")) {
            answer.as_object_mut().unwrap().remove("ref");
            assert_eq!(answer, send.answer, "a retry must get the first answer");
        }
        let listed = contacts(node, &self.user);
        for add in self.acknowledged("contact.add") {
            assert!(listed.contains(add.fields["user"].as_str().unwrap()), "{}", add.fields);
        }
        own
    }

    /// Every acknowledged message is there once and in order. Returns this user's messages.
    fn check_history(&self, prefix: &str, history: &[Value]) -> Vec<Value> {
        assert!(!history.is_empty() && history.iter().zip(1..).all(|(one, seq)| one["seq"] == seq));
        let own: Vec<_> = history.iter().filter(|one| one["from"] == self.user).cloned().collect();
        let expected: Vec<_> = (0..own.len()).map(|number| format!("{prefix}{number}")).collect();
        assert_eq!(keys(&own), expected, "lost, repeated or out of order");
        let sends = self.acknowledged("message.send");
        let sends = sends.filter(|send| send.fields["key"].as_str().unwrap().starts_with(prefix));
        for (number, send) in sends.enumerate() {
            let stored = own.get(number).unwrap_or_else(|| panic!("{} is lost", send.answer));
            for field in ["id", "conversation", "seq", "at"] {
                assert_eq!(send.answer[field], stored[field], "{} became {stored}", send.answer);
            }
            assert!(stored["body"] == number || stored["body"] == EDITED, "{stored}");
        }
        own
    }

    fn check_revisions(&self, direct: &[Value]) {
        let target =
            |request: &Exchange| &direct[request.fields["seq"].as_u64().unwrap() as usize - 1];
        for edit in self.acknowledged("message.edit") {
            assert_eq!(target(edit)["body"], EDITED);
        }
        for react in self.acknowledged("message.react") {
            assert!(target(react)["reactions"].to_string().contains(REACTION), "{}", target(react));
        }
    }

    /// The events before an old cursor and those after it hold each message exactly once.
    fn check_resume(&self, node: &Node, cursor: &str, seen: &[Value], histories: &[Vec<Value>]) {
        let mut socket = node.login_with(&self.user, json!({"cursor": cursor}));
        socket.barrier();
        assert!(!socket.frame_types.iter().any(|r#type| r#type == "reset"));
        for history in histories {
            let events = seen.iter().chain(&socket.events).filter(|event| {
                event["type"] == "message" && event["conversation"] == history[0]["conversation"]
            });
            let ids = events.map(|event| &event["id"]);
            assert!(ids.eq(history.iter().map(|one| &one["id"])), "{} has a gap", self.user);
        }
    }
}

/// A whole conversation, oldest first.
fn history(socket: &mut Socket, field: &str, conversation: &Value) -> Vec<Value> {
    let mut messages = Vec::new();
    loop {
        let request = json!({field: conversation, "after_seq": messages.len(), "limit": 200});
        let page = socket.ok("message.list", request);
        messages.extend_from_slice(page["messages"].as_array().unwrap());
        if page["more"] == false {
            return messages;
        }
    }
}

pub fn contacts(node: &Node, user: &str) -> BTreeSet<String> {
    let mut socket = node.login_with(user, json!({"start": "now"}));
    let (mut names, mut request) = (BTreeSet::new(), json!({"limit": 200}));
    loop {
        let page = socket.ok("contact.list", request.clone());
        let contacts = page["contacts"].as_array().unwrap().iter();
        names.extend(contacts.map(|contact| contact["user"].as_str().unwrap().to_owned()));
        let Some(token) = page.get("next_page_token") else { return names };
        request["page_token"] = token.clone();
    }
}
