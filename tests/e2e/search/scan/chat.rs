//! One conversation as the test remembers it, and the random changes to it.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};
use serde_json::{Value, json};

use super::language::Text;
use crate::support::Deployment;

pub const USERS: [&str; 4] = ["alice", "bob", "carol", "dave"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Direct,
    /// With this `history`.
    Group(&'static str),
    Channel,
}

pub struct Message {
    pub from: &'static str,
    /// `None` once it is deleted.
    pub text: Option<Text>,
}

pub struct Chat {
    pub id: Value,
    kind: Kind,
    messages: Vec<Message>,
    /// For each member, how many of the first messages are hidden from them.
    members: BTreeMap<&'static str, usize>,
}

impl Chat {
    /// The first user is a member, and stays one.
    pub fn create(server: &Deployment, kind: Kind, [first, second]: [&'static str; 2]) -> Self {
        let (r#type, mut fields) = match kind {
            Kind::Direct => ("message.send", json!({"to": second, "body": null})),
            Kind::Group(history) => ("group.create", json!({"members": [], "history": history})),
            Kind::Channel => ("channel.create", json!({"title": "News"})),
        };
        fields["actor"] = json!(first);
        let id = server.api(r#type, fields)["conversation"].take();
        let mut chat = Self { id, kind, messages: Vec::new(), members: [(first, 0)].into() };
        if kind == Kind::Direct {
            chat.messages.push(Message { from: first, text: Some(Text::default()) });
            chat.members.insert(second, 0);
        }
        chat
    }

    /// The messages that the user may read as a member, each with its `seq`.
    pub fn readable(&self, user: &str) -> impl Iterator<Item = (usize, &Message)> {
        let hidden = self.members.get(user).copied().unwrap_or(usize::MAX);
        (1..).zip(&self.messages).skip(hidden)
    }

    pub fn has_member(&self, user: &str) -> bool {
        self.members.contains_key(user)
    }

    /// Makes a random change as this user. Returns a text that they could find before and should
    /// not now, if there is one.
    pub fn change(
        &mut self,
        server: &Deployment,
        user: &'static str,
        random: &mut StdRng,
    ) -> Option<Text> {
        let (id, owner) = (self.id.clone(), USERS[0]);
        let act = |actor: &str, r#type: &str, mut fields: Value| {
            (fields["actor"], fields["conversation"]) = (json!(actor), id.clone());
            server.api(r#type, fields);
        };
        let written = self.readable(user).filter(|(_, message)| {
            message.text.as_ref().is_some_and(|text| !text.written.is_empty())
        });
        let written = Vec::from_iter(written);
        let any = written.iter().choose(random).and_then(|(_, message)| message.text.clone());
        let own = written.iter().filter(|(_, message)| message.from == user).choose(random);
        let (own, text) = (own.map(|(seq, _)| *seq), Text::random(random));
        let body =
            if random.random() { json!(text.written) } else { json!({"text": text.written}) };

        match (random.random_range(0..100), self.kind, own) {
            (_, Kind::Direct, _) if !self.has_member(user) => None,
            (_, kind, _) if !self.has_member(user) => {
                match kind {
                    Kind::Channel => act(user, "channel.follow", json!({})),
                    _ => act(owner, "member.add", json!({"users": [user]})),
                }
                let hides_history = kind == Kind::Group("joined");
                self.members.insert(user, if hides_history { self.messages.len() } else { 0 });
                None
            }
            (0..10, Kind::Group(_) | Kind::Channel, _) if user != owner => {
                act(user, "member.remove", json!({"users": [user]}));
                self.members.remove(user);
                any
            }
            (10..13, ..) => {
                act(user, "conversation.clear", json!({}));
                self.members.insert(user, self.messages.len());
                any
            }
            (13..33, _, Some(seq)) => {
                act(user, "message.edit", json!({"seq": seq, "body": body}));
                self.messages[seq - 1].text.replace(text)
            }
            (33..43, _, Some(seq)) => {
                act(user, "message.delete", json!({"seq": seq}));
                self.messages[seq - 1].text.take()
            }
            (_, kind, _) => {
                let from = if kind == Kind::Channel { owner } else { user };
                act(from, "message.send", json!({"body": body}));
                self.messages.push(Message { from, text: Some(text) });
                None
            }
        }
    }
}
