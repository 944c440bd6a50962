//! Generates random requests. Most are allowed, and the rest are nearly allowed.

mod aims;
mod fields;
mod steering;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    checker::Checker,
    coverage::{AFTER_A_CROWD, IN_A_CROWD},
    world::{CROWDED, Chat, Kind, LARGE, filler, without_nulls},
};
use crate::support::token;

pub const USERS: [&str; 5] = ["alice", "bob", "carol", "dave", "名前"];
const NO_SUCH_CONVERSATION: &str = "00000000-0000-4000-8000-000000000000";
/// Every list but the feed and a crowd's members fits in a page of this size.
pub const WHOLE_LIST: usize = 200;

/// The requests, with how often each is tried. The devices make `hello` and `ack` themselves, and
/// signals come apart from the rest.
#[rustfmt::skip]
const WEIGHTS: &[(&str, u32)] = &[
    ("message.send", 100), ("message.list", 24), ("message.edit", 20), ("message.delete", 18),
    ("message.react", 24), ("receipt.mark", 32), ("typing", 8), ("message.get", 4), ("message.search", 8),
    ("conversation.preferences", 12), ("conversation.mark_unread", 10), ("conversation.clear", 4), ("invitation.list", 1),
    ("conversation.list", 10), ("conversation.get", 5), ("conversation.mute", 8), ("conversation.update", 8),
    ("group.create", 6), ("member.add", 32), ("member.remove", 20), ("member.role", 18), ("member.list", 8),
    ("channel.create", 5), ("channel.follow", 14), ("channel.unfollow", 5), ("channel.list", 4), ("feed.list", 6),
    ("contact.add", 3), ("contact.remove", 1), ("contact.list", 1),
    ("block.add", 2), ("block.remove", 6), ("block.list", 1), ("settings.get", 1), ("settings.set", 5),
    ("conversation.watch", 4), ("conversation.unwatch", 1),
    ("thread.follow", 10), ("thread.list", 8), ("mention.list", 8), ("message.pin", 14), ("pin.list", 6),
    ("message.append", 30), ("message.finish", 7), ("message.stop", 6),
    ("message.report", 10), ("report.list", 6), ("report.resolve", 5),
    ("member.timeout", 5), ("member.ban", 5), ("member.unban", 7), ("restriction.list", 4),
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
    /// The requests to favour, each with the case or the outcome that is wanted of it.
    leads: Vec<(&'static str, String)>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            texts: 0,
            focus: String::new(),
            leads: Vec::new(),
        }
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
        let (address, _) = self.conversation(checker, user, "message.send", "");
        let fields = json!({"key": self.text(), "body": {"text": self.text()}});
        assemble("message.send", address, fields)
    }

    /// A few signals in one conversation.
    pub fn signals(&mut self, checker: &Checker, user: &str) -> Vec<Value> {
        let ((address, _), count) =
            (self.conversation(checker, user, "signal", ""), 1 + self.below(3));
        (0..count)
            .map(|_| assemble("signal", address.clone(), json!({"data": [self.text()]})))
            .collect()
    }

    pub fn request(&mut self, checker: &Checker, user: &str) -> Value {
        let any = WEIGHTS.choose_weighted(&mut self.random, |(_, weight)| *weight).unwrap().0;
        let (r#type, wanted) = self.lead().unwrap_or((any, String::new()));
        if !wanted.is_empty()
            && self.percent(50)
            && let Some(request) = self.aim(checker, user, &wanted)
        {
            return request;
        }
        let fields = match r#type {
            "group.create" | "channel.create" => self.creation(r#type),
            "channel.list" => json!({"following": self.switch(), "limit": self.limit()}),
            "conversation.list" => {
                let [archived, unread, pinned] =
                    [(); 3].map(|()| self.switch().filter(|_| self.percent(40)));
                json!({"archived": archived, "unread": unread, "pinned": pinned, "limit": self.limit()})
            }
            "contact.list" | "block.list" => json!({"limit": self.limit()}),
            "thread.list" if self.percent(60) => {
                json!({"unread": self.switch(), "limit": self.limit()})
            }
            "mention.list" if self.percent(60) => json!({"limit": self.limit()}),
            "message.search" if self.percent(50) => self.search(),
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
                let (address, chat) = self.conversation(checker, user, r#type, &wanted);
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
    fn conversation(
        &mut self,
        checker: &Checker,
        user: &str,
        r#type: &str,
        wanted: &str,
    ) -> (Value, Chat) {
        let takes_to = !r#type.starts_with("channel.") && r#type != "restriction.list";
        let ignores_role = self.percent(if wanted == "forbidden" { 90 } else { 16 });
        let suits = |chat: &Chat| match r#type {
            _ if ignores_role => true,
            "channel.follow" => chat.kind == Kind::Channel,
            "channel.unfollow" => chat.kind == Kind::Channel && chat.role(user).is_some(),
            "member.add" => chat.kind == Kind::Group && chat.is_admin(user),
            "member.role" | "conversation.update" | "member.timeout" | "member.ban" => {
                chat.is_admin(user)
            }
            "member.unban" | "restriction.list" => {
                chat.is_admin(user) && !chat.restrictions.is_empty()
            }
            "report.list" | "report.resolve" => chat.is_admin(user) && !chat.reports.is_empty(),
            "message.append" | "message.finish" => {
                chat.role(user).is_some()
                    && chat.readable(user).iter().any(|one| one.is_open() && one.from == user)
            }
            "message.pin" => {
                chat.is_admin(user) || chat.kind == Kind::Direct && chat.role(user).is_some()
            }
            "member.remove" => chat.kind != Kind::Direct && chat.role(user).is_some(),
            "message.send" if wanted == "rate_limited" => chat.slow_mode_ms.is_some(),
            _ => chat.role(user).is_some() || chat.is_banned(user),
        };
        let chats =
            checker.world.chats.values().filter(|chat| checker.knows(&chat.name) && suits(chat));
        let chats: Vec<_> = chats.collect();
        let in_focus =
            chats.iter().find(|chat| chat.name == self.focus && self.percent(75)).copied();
        let is_unfinished = |chat: &Chat| {
            has_crowd(chat) || had_crowd(chat) && !checker.covered.contains_key(AFTER_A_CROWD)
        };
        let crowd = chats.iter().find(|chat| is_unfinished(chat) && self.percent(70)).copied();
        let large = Vec::from_iter(chats.iter().copied().filter(|chat| chat.crossed.is_some()));
        let large = self.one_of(&large).filter(|_| self.percent(30));
        let chat = crowd.or(in_focus).or(large).or_else(|| self.one_of(&chats));
        let chat = chat.filter(|_| self.percent(if wanted == "not_found" { 30 } else { 95 }));
        let Some(chat) = chat else {
            let empty = Chat::direct(user, self.other_than(user));
            let by_peer = json!({"to": empty.peer(user)});
            let nowhere = json!({"conversation": NO_SUCH_CONVERSATION});
            return (
                if takes_to && wanted != "not_found" && self.percent(80) {
                    by_peer
                } else {
                    nowhere
                },
                empty,
            );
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
        let needs_another = !checker.covered.contains_key(AFTER_A_CROWD)
            && !checker.world.chats.values().any(had_crowd);
        let may_have_crowd = (needs_crowd || needs_another)
            && is_lively
            && !checker.world.chats.values().any(has_crowd);
        let has_large = checker.world.chats.values().any(|chat| chat.crossed.is_some());
        let count = match r#type {
            "member.add" if may_have_crowd && self.percent(30) => CROWD,
            "member.add" if is_lively && self.percent(if has_large { 20 } else { 70 }) => MANY,
            "member.remove" if has_crowd(chat) => (!needs_crowd).then_some(CROWD)?,
            "member.remove" if chat.crossed.is_some() && self.percent(10) => MANY,
            _ => return None,
        };
        Some(json!({"users": fillers(count)}))
    }
}

/// A crowd that no user can remove any more does not count, so that another group can get one.
fn has_crowd(chat: &Chat) -> bool {
    chat.members.len() >= CROWD && is_run_by_a_user(chat)
}

fn had_crowd(chat: &Chat) -> bool {
    chat.was_crowded && is_run_by_a_user(chat)
}

fn is_run_by_a_user(chat: &Chat) -> bool {
    chat.listeners().any(|user| chat.is_admin(user) && !chat.is_timed_out(user))
}

fn assemble(r#type: &str, address: Value, mut fields: Value) -> Value {
    fields["type"] = json!(r#type);
    (fields["conversation"], fields["to"]) =
        (address["conversation"].clone(), address["to"].clone());
    without_nulls(fields)
}
