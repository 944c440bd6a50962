//! The fields of a request about one conversation.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Generator, WHOLE_LIST};
use crate::model::world::{Chat, Message, REPEATED, includes, text};

/// No run lasts this long, so that a member's second message is always too soon.
const SLOW_MODE_MS: usize = 24 * 60 * 60 * 1000;

impl Generator {
    /// Picks a `seq`: mostly a recent one, and sometimes one past the end.
    fn seq(&mut self, chat: &Chat) -> usize {
        let last = chat.messages.len();
        if self.percent(20) {
            1 + self.below(last + 1)
        } else {
            last.saturating_sub(self.below(4)).max(1)
        }
    }

    /// Mostly picks one of the last few messages that are `wanted`.
    fn seq_of(&mut self, chat: &Chat, wanted: impl Fn(&Message) -> bool) -> usize {
        let seqs = chat.messages.iter().rev().filter(|one| wanted(one)).map(|one| one.seq);
        let seq = self.one_of(&Vec::from_iter(seqs.take(3))).filter(|_| self.percent(80));
        seq.unwrap_or_else(|| self.seq(chat))
    }

    /// Mostly picks a message that has replies already.
    fn root(&mut self, chat: &Chat) -> usize {
        let is_nested = self.percent(8);
        self.seq_of(chat, |one| {
            if is_nested { one.root.is_some() } else { !one.latest().thread.is_null() }
        })
    }

    fn mentions(&mut self) -> Value {
        match self.below(10) {
            0 => json!([]),
            1..4 => json!("all"),
            _ => (0..=self.below(3)).map(|_| self.other_than("")).collect(),
        }
    }

    pub(super) fn fields_in(&mut self, chat: &Chat, user: &str, r#type: &str) -> Value {
        let own: Vec<_> =
            chat.messages.iter().rev().filter(|message| message.from == user).take(4).collect();
        let (own, seq) = (self.one_of(&own), self.seq(chat));
        let own_seq = own.filter(|_| self.percent(70)).map_or(seq, |own| own.seq);
        let (text, role) = (self.text(), self.one_of(&["member", "admin", "owner"]));
        match r#type {
            "message.send" => {
                let mut send = self.send(chat, own.map(|own| &own.request), seq);
                let read_seq = self.seq(chat) - self.below(2);
                send["read_seq"] = json!(self.maybe(30, read_seq));
                send
            }
            "message.get" => json!({"seqs": [seq, self.seq(chat), own_seq]}),
            "message.search" => self.search(),
            "message.list" => {
                let bound = self.one_of(&["before_seq", "after_seq", "around_seq"]).unwrap();
                let limit = self.one_of(&[None, Some(1), Some(3), Some(4)]);
                let mut list =
                    json!({bound: self.maybe(70, seq), "limit": limit, "changes": self.switch()});
                match self.below(3) {
                    0 => list["thread_seq"] = json!(self.root(chat)),
                    1 => list["top_level"] = json!(self.percent(90)),
                    _ => {}
                }
                list
            }
            "message.edit" => {
                let first_body =
                    own.filter(|_| self.percent(15)).map(|own| own.request["body"].clone());
                let mentions = self.percent(40).then(|| self.mentions());
                // A replay leaves out an edit only if the message has a later one.
                let edited = chat
                    .messages
                    .iter()
                    .rfind(|one| one.from == user && one.latest().edited.is_some());
                let seq = edited.filter(|_| self.percent(40)).map_or(own_seq, |one| one.seq);
                json!({"seq": seq, "body": first_body.unwrap_or(json!({"text": text})), "mentions": mentions})
            }
            "message.delete" if self.percent(30) => {
                let has_parts = |one: &Message| {
                    one.is_open() || one.latest().pinned.is_some() || !one.latest().thread.is_null()
                };
                json!({"seq": self.seq_of(chat, |one| one.from == user && has_parts(one))})
            }
            "message.delete" => {
                // An edit loses its body only if it is deleted before some device has caught up.
                let is_edited =
                    |one: &&Rc<Message>| one.from == user && one.latest().edited.is_some();
                let edited = chat.messages.iter().rfind(is_edited).map(|one| one.seq);
                json!({"seq": edited.unwrap_or(if chat.is_admin(user) { seq } else { own_seq })})
            }
            "message.react" => {
                json!({"seq": seq, "reaction": self.one_of(&["👍", "+1"]), "on": self.switch()})
            }
            "receipt.mark" if self.percent(30) => {
                let mention = chat
                    .messages
                    .iter()
                    .rfind(|one| one.root.is_some() && includes(&one.latest().mentions, user));
                let root = mention.and_then(|reply| reply.root).filter(|_| self.percent(60));
                let root = root.unwrap_or_else(|| self.root(chat));
                json!({"thread_seq": root, "read_seq": seq, "delivered_seq": self.maybe(15, own_seq)})
            }
            "receipt.mark" => match (self.below(4), self.seq(chat)) {
                (0, _) => json!({"delivered_seq": seq}),
                (1, read_seq) => json!({"delivered_seq": seq, "read_seq": read_seq}),
                _ => json!({"read_seq": seq}),
            },
            "conversation.mute" => json!({"muted": self.switch()}),
            "conversation.preferences" => json!({
                "archived": self.percent(70), "pinned": self.switch(),
                "notify": self.one_of(&[None, None, Some("all"), Some("mentions"), Some("none")]),
                "private_data": self.maybe(30, [text]),
            }),
            "conversation.mark_unread" => json!({"seq": seq}),
            "conversation.update" if chat.slow_mode_ms.is_some() && self.percent(70) => {
                json!({"slow_mode_ms": 0})
            }
            "conversation.update" => match self.below(6) {
                2 | 3 => json!({"slow_mode_ms": SLOW_MODE_MS}),
                0 => json!({"title": ""}),
                1 => json!({"data": [text]}),
                _ => json!({"title": text}),
            },
            "member.add" => json!({"users": self.some_users(3), "role": self.maybe(30, role)}),
            "member.remove" if self.percent(25) => json!({"users": [user]}),
            "member.remove" => json!({"users": self.some_users(2)}),
            "member.role" => json!({"users": self.some_users(2), "role": role}),
            "member.list" if chat.members.len() > WHOLE_LIST => json!({"limit": WHOLE_LIST}),
            "member.list" => json!({"limit": self.limit()}),
            "thread.follow" => {
                json!({"thread_seq": self.root(chat), "on": self.one_of(&[None, Some(true), Some(false), Some(false)])})
            }
            "thread.list" => {
                json!({"unread": self.switch(), "limit": self.one_of(&[1, WHOLE_LIST])})
            }
            "mention.list" | "pin.list" | "restriction.list" => {
                json!({"limit": self.one_of(&[1, 2, WHOLE_LIST])})
            }
            "message.pin" => json!({"seq": seq, "on": self.switch()}),
            "message.append" => self.append(chat, user),
            "message.finish" => {
                let body = self.maybe(30, json!({"text": text, "sources": []}));
                json!({"seq": self.seq_of(chat, |one| one.from == user && one.is_open()), "body": body})
            }
            "message.stop" => json!({"seq": self.seq_of(chat, |one| !one.texts.is_empty())}),
            "message.report" | "report.resolve" => {
                let is_reported =
                    |one: &Message| chat.reports.iter().any(|it| it["seq"] == one.seq);
                let seq = if self.percent(65) { self.seq_of(chat, is_reported) } else { seq };
                json!({"seq": seq, "reason": self.maybe(50, text)})
            }
            "report.list" => {
                json!({"resolved": self.switch(), "limit": self.one_of(&[1, 2, WHOLE_LIST])})
            }
            "member.unban" if !chat.restrictions.is_empty() && self.percent(80) => {
                let restricted = Vec::from_iter(chat.restrictions.keys().map(|(user, _)| user));
                json!({"users": [self.one_of(&restricted), self.one_of(&restricted)]})
            }
            "member.timeout" | "member.ban" | "member.unban" => {
                let spared = if self.percent(90) { user } else { "" };
                json!({"users": Vec::from_iter((0..=self.below(2)).map(|_| self.other_than(spared)))})
            }
            _ => json!({}),
        }
    }

    /// Every text begins with `t`, so the first query finds all that the user may read.
    pub(super) fn search(&mut self) -> Value {
        json!({"query": self.one_of(&["t", "t", "t1", "t2"]), "sort": self.one_of(&["newest", "relevance"])})
    }

    /// Offsets count bytes, so the text has a letter that takes two.
    fn append(&mut self, chat: &Chat, user: &str) -> Value {
        let seq = self.seq_of(chat, |one| one.from == user && one.is_open());
        let so_far = chat.messages.get(seq - 1).map_or("", |message| message.streamed_text());
        let (new, back) = (format!(" é{}", self.text()), so_far.rfind('é').unwrap_or(0));
        let (offset, text) = match self.below(14) {
            0 => (0, String::new()),
            1 => (back, so_far[back..].to_owned()),
            2 | 3 => (back, so_far[back..].to_owned() + &new),
            4 => (self.below(so_far.len() + 3), new),
            _ => (so_far.len(), new),
        };
        json!({"seq": seq, "offset": offset, "text": text})
    }

    /// `earlier` is a send of this user's in the same conversation.
    fn send(&mut self, chat: &Chat, earlier: Option<&Value>, seq: usize) -> Value {
        let (key, body) = (self.text(), json!({"text": self.text()}));
        match (self.below(20), earlier.filter(|earlier| earlier.get("key").is_some())) {
            (0, Some(first)) => json!({"key": first["key"], "body": body}),
            (1 | 2, Some(first)) => REPEATED
                .into_iter()
                .chain(["key"])
                .map(|field| (field, first[field].clone()))
                .collect(),
            (3, Some(first)) => json!({"key": key, "body": body, "after_key": text(&first["key"])}),
            (4, _) => json!({"key": key, "body": body, "after_key": "never sent"}),
            _ => {
                json!({
                    "key": self.maybe(70, key), "body": body, "reply_to_seq": self.maybe(15, seq),
                    "thread_seq": (!chat.messages.is_empty() && self.percent(40)).then(|| self.root(chat)),
                    "mentions": self.percent(40).then(|| self.mentions()),
                    "streaming": self.maybe(18, true),
                })
            }
        }
    }
}
