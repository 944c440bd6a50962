//! Generates random requests. Most are allowed, and the rest are nearly allowed.

use std::rc::Rc;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    checker::Checker,
    coverage::{AFTER_A_CROWD, IN_A_CROWD},
    world::{CROWDED, Chat, Kind, LARGE, Message, filler, text, without_nulls},
};
use crate::support::token;

pub const USERS: [&str; 5] = ["alice", "bob", "carol", "dave", "名前"];
const NO_SUCH_CONVERSATION: &str = "00000000-0000-4000-8000-000000000000";
/// Every list but the feed and a crowd's members fits in a page of this size.
pub const WHOLE_LIST: usize = 200;

/// The requests, with how often each is tried. The devices make `hello` and `ack` themselves.
#[rustfmt::skip]
const WEIGHTS: &[(&str, u32)] = &[
    ("message.send", 60), ("message.list", 16), ("message.edit", 20), ("message.delete", 14),
    ("message.react", 24), ("receipt.mark", 24), ("typing", 8), ("message.get", 4),
    ("conversation.preferences", 12), ("conversation.mark_unread", 10), ("conversation.clear", 4), ("invitation.list", 1),
    ("conversation.list", 10), ("conversation.get", 5), ("conversation.mute", 8), ("conversation.update", 8),
    ("group.create", 6), ("member.add", 20), ("member.remove", 14), ("member.role", 14), ("member.list", 8),
    ("channel.create", 5), ("channel.follow", 14), ("channel.unfollow", 5), ("channel.list", 4), ("feed.list", 6),
    ("contact.add", 3), ("contact.remove", 1), ("contact.list", 1),
    ("block.add", 2), ("block.remove", 6), ("block.list", 1), ("settings.get", 1), ("settings.set", 5),
    ("conversation.watch", 4), ("conversation.unwatch", 1),
    ("presence.set", 1), ("presence.watch", 1), ("presence.unwatch", 1), ("token.refresh", 1),
];

/// With a few users, these numbers of fillers take a group to either side of a threshold: that for
/// receipts, that for storage, and that for a crowd.
const FEW: usize = 29;
const MANY: usize = LARGE - 2;
const CROWD: usize = CROWDED - 2;

fn fillers(count: usize) -> Vec<String> {
    (0..count).map(filler).collect()
}

pub fn all_fillers() -> Vec<String> {
    fillers(CROWD)
}

pub struct Generator {
    random: StdRng,
    texts: usize,
    /// The conversation of the last request, which the next one often shares.
    focus: String,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), texts: 0, focus: String::new() }
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.random.random_ratio(chance, 100)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    pub fn one_of<T: Clone>(&mut self, all: &[T]) -> Option<T> {
        all.choose(&mut self.random).cloned()
    }

    fn maybe<T>(&mut self, chance: u32, value: T) -> Option<T> {
        self.percent(chance).then_some(value)
    }

    /// Absent, true or false.
    fn switch(&mut self) -> Option<bool> {
        self.one_of(&[None, Some(true), Some(false)]).flatten()
    }

    /// Returns a text that is new each time.
    fn text(&mut self) -> String {
        self.texts += 1;
        format!("t{}", self.texts)
    }

    fn other_than(&mut self, user: &str) -> &'static str {
        self.one_of(&Vec::from_iter(USERS.into_iter().filter(|other| *other != user))).unwrap()
    }

    fn some_users(&mut self, most: usize) -> Vec<String> {
        let mut users: Vec<_> =
            (0..=self.below(most)).map(|_| self.other_than("").to_owned()).collect();
        if self.percent(4) {
            users.extend(fillers(self.one_of(&[FEW, FEW, MANY]).unwrap()));
        }
        users
    }

    fn limit(&mut self) -> usize {
        self.one_of(&[2, 3, 7, WHOLE_LIST, WHOLE_LIST]).unwrap()
    }

    /// A message that may be sent twice to the same effect.
    pub fn keyed_send(&mut self, checker: &Checker, user: &str) -> Value {
        let (address, _) = self.conversation(checker, user, "message.send");
        let fields = json!({"key": self.text(), "body": {"text": self.text()}});
        assemble("message.send", address, fields)
    }

    pub fn request(&mut self, checker: &Checker, user: &str) -> Value {
        let r#type = WEIGHTS.choose_weighted(&mut self.random, |(_, weight)| *weight).unwrap().0;
        let fields = match r#type {
            "group.create" | "channel.create" => self.creation(r#type),
            "channel.list" => json!({"following": self.switch(), "limit": self.limit()}),
            "conversation.list" => {
                let [archived, unread, pinned] =
                    [(); 3].map(|()| self.switch().filter(|_| self.percent(40)));
                json!({"archived": archived, "unread": unread, "pinned": pinned, "limit": self.limit()})
            }
            "contact.list" | "block.list" => json!({"limit": self.limit()}),
            "feed.list" => json!({"limit": 3 + self.below(20)}),
            "contact.add" | "contact.remove" | "block.add" | "block.remove" => {
                json!({"user": self.other_than(user)})
            }
            "settings.get" | "invitation.list" => json!({}),
            "settings.set" => json!({
                "presence": self.one_of(&[None, Some("everyone"), Some("contacts"), Some("nobody")]),
                // Only two users ever hide their read marks, so the others' can always be checked.
                "read_receipts": USERS[..2].contains(&user).then(|| self.percent(50)),
                "reachable_by": self.one_of(&[None, Some("everyone"), Some("everyone"), Some("contacts")]),
            }),
            "presence.set" => json!({"state": self.one_of(&["online", "away"])}),
            "presence.watch" | "presence.unwatch" => json!({"users": [self.other_than(user)]}),
            "token.refresh" => json!({"token": token(user)}),
            _ => {
                let (address, chat) = self.conversation(checker, user, r#type);
                // The model has events for users, and a channel's watch has them for one connection.
                if r#type == "conversation.watch" && chat.kind == Kind::Channel {
                    return assemble("conversation.unwatch", address, json!({}));
                }
                let resizing = self.resizing(checker, &chat, r#type);
                let fields = resizing.unwrap_or_else(|| self.fields_in(&chat, user, r#type));
                let mut request = assemble(r#type, address, fields);
                if r#type == "conversation.preferences" && self.percent(15) {
                    request["private_data"] = Value::Null;
                }
                if r#type == "conversation.update" && self.percent(20) {
                    request["data"] = Value::Null;
                }
                return request;
            }
        };
        assemble(r#type, json!({}), fields)
    }

    /// Generates a creation. Most share one key and have few variants, so that some are true
    /// repeats.
    fn creation(&mut self, r#type: &str) -> Value {
        let is_group = r#type == "group.create";
        let is_keyed = self.percent(if is_group { 60 } else { 90 });
        let members = if is_keyed { vec![USERS[0].to_owned()] } else { self.some_users(5) };
        json!({
            "key": is_keyed.then_some(r#type),
            "title": if is_keyed { self.one_of(&["A", "B"]).map(Into::into) } else { Some(self.text()) },
            "data": (!is_keyed && self.percent(50)).then(|| self.text()),
            "members": is_group.then_some(members),
            "history": (is_group && !is_keyed).then(|| self.one_of(&["all", "all", "joined"])),
        })
    }

    /// The field that names a conversation, and that conversation or an empty one.
    fn conversation(&mut self, checker: &Checker, user: &str, r#type: &str) -> (Value, Chat) {
        let takes_to = !r#type.starts_with("channel.");
        let ignores_role = self.percent(16);
        let suits = |chat: &Chat| match r#type {
            _ if ignores_role => true,
            "channel.follow" => chat.kind == Kind::Channel,
            "channel.unfollow" => chat.kind == Kind::Channel && chat.role(user).is_some(),
            "member.add" => chat.kind == Kind::Group && chat.is_admin(user),
            "member.role" | "conversation.update" => chat.is_admin(user),
            "member.remove" => chat.kind != Kind::Direct && chat.role(user).is_some(),
            _ => chat.role(user).is_some(),
        };
        let chats =
            checker.world.chats.values().filter(|chat| checker.knows(&chat.name) && suits(chat));
        let chats: Vec<_> = chats.collect();
        let in_focus =
            chats.iter().find(|chat| chat.name == self.focus && self.percent(75)).copied();
        let is_unfinished = |chat: &Chat| {
            has_crowd(chat) || chat.was_crowded && !checker.covered.contains_key(AFTER_A_CROWD)
        };
        let crowd = chats.iter().find(|chat| is_unfinished(chat) && self.percent(70)).copied();
        let large = Vec::from_iter(chats.iter().copied().filter(|chat| chat.crossed.is_some()));
        let large = self.one_of(&large).filter(|_| self.percent(30));
        let chat = crowd.or(in_focus).or(large).or_else(|| self.one_of(&chats));
        let chat = chat.filter(|_| self.percent(95));
        let Some(chat) = chat else {
            let empty = Chat::direct(user, self.other_than(user));
            let by_peer = json!({"to": empty.peer(user)});
            let nowhere = json!({"conversation": NO_SUCH_CONVERSATION});
            return (if takes_to && self.percent(80) { by_peer } else { nowhere }, empty);
        };
        self.focus.clone_from(&chat.name);
        let peer =
            chat.peer(user).filter(|_| takes_to && chat.role(user).is_some() && self.percent(50));
        (peer.map_or(json!({"conversation": chat.name}), |peer| json!({"to": peer})), chat.clone())
    }

    /// Adds or removes fillers. A crowd is slow, so only one group has one, and no longer than it must.
    fn resizing(&mut self, checker: &Checker, chat: &Chat, r#type: &str) -> Option<Value> {
        let needs_crowd = IN_A_CROWD.iter().any(|case| !checker.covered.contains_key(*case));
        let is_lively = chat.listeners().count() >= 3 && chat.messages.len() >= 3;
        let may_have_crowd =
            needs_crowd && is_lively && !checker.world.chats.values().any(has_crowd);
        let count = match r#type {
            "member.add" if may_have_crowd && self.percent(30) => CROWD,
            "member.add" if is_lively && self.percent(20) => MANY,
            "member.remove" if has_crowd(chat) => (!needs_crowd).then_some(CROWD)?,
            "member.remove" if chat.crossed.is_some() && self.percent(10) => MANY,
            _ => return None,
        };
        Some(json!({"users": fillers(count)}))
    }

    /// Picks a `seq`: mostly a recent one, and sometimes one past the end.
    fn seq(&mut self, chat: &Chat) -> usize {
        let last = chat.messages.len();
        if self.percent(20) {
            1 + self.below(last + 1)
        } else {
            last.saturating_sub(self.below(4)).max(1)
        }
    }

    fn fields_in(&mut self, chat: &Chat, user: &str, r#type: &str) -> Value {
        let own: Vec<_> =
            chat.messages.iter().rev().filter(|message| message.from == user).take(4).collect();
        let (own, seq) = (self.one_of(&own), self.seq(chat));
        let own_seq = own.filter(|_| self.percent(70)).map_or(seq, |own| own.seq);
        let (text, role) = (self.text(), self.one_of(&["member", "admin", "owner"]));
        match r#type {
            "message.send" => {
                let mut send = self.send(own.map(|own| &own.request), seq);
                let read_seq = self.seq(chat) - self.below(2);
                send["read_seq"] = json!(self.maybe(30, read_seq));
                send
            }
            "message.get" => json!({"seqs": [seq, self.seq(chat), own_seq]}),
            "message.list" => {
                let bound = self.one_of(&["before_seq", "after_seq", "around_seq"]).unwrap();
                let limit = self.one_of(&[None, Some(1), Some(3), Some(4)]);
                json!({bound: self.maybe(70, seq), "limit": limit, "changes": self.switch()})
            }
            "message.edit" => {
                let first_body =
                    own.filter(|_| self.percent(15)).map(|own| own.request["body"].clone());
                json!({"seq": own_seq, "body": first_body.unwrap_or(json!({"text": text}))})
            }
            "message.delete" => {
                // An edit loses its body only if it is deleted before some device has caught up.
                let is_edited = |one: &&Rc<Message>| {
                    one.from == user && one.versions[one.rev()].edited.is_some()
                };
                let edited = chat.messages.iter().rfind(is_edited).map(|one| one.seq);
                json!({"seq": edited.unwrap_or(if chat.is_admin(user) { seq } else { own_seq })})
            }
            "message.react" => {
                json!({"seq": seq, "reaction": self.one_of(&["👍", "+1"]), "on": self.switch()})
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
            "conversation.update" => match self.below(4) {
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
            _ => json!({}),
        }
    }

    /// `earlier` is a send of this user's in the same conversation.
    fn send(&mut self, earlier: Option<&Value>, seq: usize) -> Value {
        let (key, body) = (self.text(), json!({"text": self.text()}));
        match (self.below(20), earlier.filter(|earlier| earlier.get("key").is_some())) {
            (0, Some(first)) => json!({"key": first["key"], "body": body}),
            (1 | 2, Some(first)) => {
                json!({"key": first["key"], "body": first["body"], "reply_to_seq": first["reply_to_seq"]})
            }
            (3, Some(first)) => json!({"key": key, "body": body, "after_key": text(&first["key"])}),
            (4, _) => json!({"key": key, "body": body, "after_key": "never sent"}),
            _ => {
                json!({"key": self.maybe(70, key), "body": body, "reply_to_seq": self.maybe(15, seq)})
            }
        }
    }
}

/// A crowd that no user can remove any more does not count, so that another group can get one.
fn has_crowd(chat: &Chat) -> bool {
    chat.members.len() >= CROWD && chat.listeners().any(|user| chat.is_admin(user))
}

fn assemble(r#type: &str, address: Value, mut fields: Value) -> Value {
    fields["type"] = json!(r#type);
    (fields["conversation"], fields["to"]) =
        (address["conversation"].clone(), address["to"].clone());
    without_nulls(fields)
}
