//! One conversation, and how it looks to each user.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde_json::{Value, json};
pub use tidings_protocol::{Kind, Role};

use super::{
    Message, Moment, at, id, message::Streaming, own_state::Preferences, threads::ThreadMark,
    without_nulls,
};

/// Above this many members, a receipt goes only to the reader.
const RECEIPT_MEMBERS: usize = 32;
/// Above this many members, the server stores a group's events once. Clients must see no difference.
pub const LARGE: usize = 64;
/// Above this many members, joins and reactions are told as in a channel.
pub const CROWDED: usize = 1000;
const FILLER: &str = "guest";

/// A user who never connects, and only adds to the size of groups.
pub fn filler(number: usize) -> String {
    format!("{FILLER} {number:03}")
}

pub fn is_filler(user: &str) -> bool {
    user.starts_with(FILLER)
}

#[derive(Clone)]
pub struct Chat {
    pub name: String,
    pub kind: Kind,
    pub title: Value,
    pub data: Value,
    pub open_history: bool,
    /// 0 for a direct conversation before its first message.
    pub created: Moment,
    pub members: BTreeMap<String, Member>,
    /// Whether it ever had too many members for receipts to be sent to all.
    pub kept_receipts_private: bool,
    /// The moment at which it first had more than [`LARGE`] members.
    pub crossed: Option<Moment>,
    pub was_crowded: bool,
    /// Who joined, left or renamed, as `message.list` shows it.
    pub changes: Vec<(Moment, Rc<Value>)>,
    pub departures: Vec<(String, Moment)>,
    pub messages: Vec<Rc<Message>>,
    /// As `report.list` shows them, oldest first.
    pub reports: Vec<Rc<Value>>,
    /// When each user got a `timeout` or a `ban`.
    pub restrictions: BTreeMap<(String, &'static str), Moment>,
    /// It is either off, or longer than any run.
    pub slow_mode_ms: Option<usize>,
    /// Those who have sent the one message that slow mode allows them.
    pub slowed: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Member {
    pub role: Role,
    pub joined: Moment,
    /// The last message before they joined.
    pub joined_seq: usize,
    pub delivered_seq: usize,
    pub read_seq: usize,
    /// The read mark on their own devices, which they can lower or raise without others seeing it.
    pub own_read_seq: usize,
    /// Whether their marks may have risen with no event, under a block.
    pub has_untold_marks: bool,
    /// When they last cleared the history, and its last message then.
    pub cleared: Option<(Moment, usize)>,
    pub preferences: Preferences,
    pub muted: bool,
    /// The delivered and read marks that the peer last saw, if they have risen under a block.
    pub shown: Option<(usize, usize)>,
    /// By root.
    pub threads: BTreeMap<usize, ThreadMark>,
}

impl Chat {
    pub fn new(name: String, kind: Kind) -> Self {
        Self {
            name,
            kind,
            title: Value::Null,
            data: Value::Null,
            open_history: kind != Kind::Group,
            created: 0,
            members: BTreeMap::new(),
            kept_receipts_private: false,
            crossed: None,
            was_crowded: false,
            changes: Vec::new(),
            departures: Vec::new(),
            messages: Vec::new(),
            reports: Vec::new(),
            restrictions: BTreeMap::new(),
            slow_mode_ms: None,
            slowed: BTreeSet::new(),
        }
    }

    pub fn direct(user: &str, peer: &str) -> Self {
        let name = format!("<{} and {}>", user.min(peer), user.max(peer));
        let members = [user, peer].map(|user| (user.to_owned(), Member::default())).into();
        Self { members, ..Self::new(name, Kind::Direct) }
    }

    pub fn exists(&self) -> bool {
        self.created > 0
    }

    pub fn keeps_receipts_private(&self) -> bool {
        self.kind == Kind::Channel || self.members.len() > RECEIPT_MEMBERS
    }

    pub fn is_crowded(&self) -> bool {
        self.members.len() > CROWDED
    }

    /// The members who have devices.
    pub fn listeners(&self) -> impl Iterator<Item = &String> {
        self.members.keys().filter(|member| !is_filler(member))
    }

    pub fn peer(&self, user: &str) -> Option<&str> {
        let others = self.members.keys().filter(|member| *member != user);
        others.map(String::as_str).next().filter(|_| self.kind == Kind::Direct)
    }

    /// `None`, for a stranger, is below every role.
    pub fn role(&self, user: &str) -> Option<Role> {
        self.members.get(user).map(|member| member.role)
    }

    pub fn is_admin(&self, user: &str) -> bool {
        self.role(user) >= Some(Role::Admin)
    }

    /// The last message that is hidden from a member, or from anybody in a channel.
    pub fn hidden_seq(&self, user: &str) -> usize {
        let Some(member) = self.members.get(user) else { return 0 };
        member.cleared.map_or(if self.open_history { 0 } else { member.joined_seq }, |(_, seq)| seq)
    }

    /// Whether the user has cleared it, and no message has come since.
    pub fn is_cleared(&self, user: &str) -> bool {
        let cleared = self.members.get(user).and_then(|member| member.cleared);
        cleared.is_some_and(|(_, seq)| seq == self.messages.len())
    }

    /// A read mark, moved past the user's own messages that follow it. A reply marks nothing.
    pub fn past_own_messages(&self, user: &str, mark: usize) -> usize {
        let is_own = |message: &&Rc<Message>| message.from == user && message.root.is_none();
        mark + self.messages[mark..].iter().take_while(is_own).count()
    }

    pub fn has_only_replies_after(&self, seq: usize) -> bool {
        self.messages.iter().skip(seq).all(|message| message.root.is_some())
    }

    /// Raises the user's marks, as reading up to `seq` does.
    pub fn read_through(&mut self, user: &str, seq: usize) {
        let before = self.members[user].own_read_seq;
        let own = self.past_own_messages(user, before.max(seq));
        let member = self.members.get_mut(user).unwrap();
        member.own_read_seq = own;
        member.read_seq = member.read_seq.max(if own > before { own } else { seq });
        member.delivered_seq = member.delivered_seq.max(member.read_seq);
    }

    /// The messages that a member, or anybody in a channel, may read.
    pub fn readable(&self, user: &str) -> &[Rc<Message>] {
        &self.messages[self.hidden_seq(user)..]
    }

    pub fn may_read(&self, user: &str, seq: usize) -> bool {
        self.readable(user).first().is_some_and(|first| first.seq <= seq)
            && seq <= self.messages.len()
    }

    pub fn keyed(&self, user: &str, key: &Value) -> Option<&Rc<Message>> {
        self.messages.iter().find(|message| message.from == user && message.request["key"] == *key)
    }

    pub fn show(&self, message: &Message, user: &str) -> Value {
        self.show_rev(message, message.rev(), user)
    }

    pub fn show_rev(&self, message: &Message, rev: usize, user: &str) -> Value {
        let version = &message.versions[rev];
        let reactions = version.reactions.iter().map(|(reaction, users)| {
            let shown = users.keys().filter(|other| users[*other] || *other == user);
            json!({"reaction": reaction, "count": users.len(), "users": Vec::from_iter(shown)})
        });
        without_nulls(json!({
            "id": id(message.sent()), "at": at(message.sent()),
            "conversation": self.name, "seq": message.seq,
            "from": message.from, "to": self.peer(&message.from),
            "key": message.request["key"], "reply_to_seq": message.request["reply_to_seq"],
            "behind": message.is_behind.then_some(true),
            "thread_seq": message.root, "thread": version.thread, "mentions": version.mentions,
            "pinned": version.pinned.map(|_| true), "stopped": version.stopped(),
            "streaming": (version.streaming == Streaming::Open).then_some(true),
            "body": message.body(rev), "deleted": version.body.is_none().then_some(true),
            "rev": (rev > 0).then_some(rev), "edited_at": version.edited.map(at),
            "reactions": Some(Vec::from_iter(reactions)).filter(|all| !all.is_empty()),
        }))
    }

    pub fn active(&self, user: &str) -> Moment {
        let joined = self.members.get(user).map_or(self.created, |member| member.joined);
        self.messages.last().map_or(0, |last| last.sent()).max(joined)
    }

    pub fn unread(&self, user: &str) -> usize {
        let Some(member) = self.members.get(user) else { return 0 };
        let counts = |message: &&Rc<Message>| {
            message.root.is_none() && message.from != user && !message.is_deleted()
        };
        self.messages[member.own_read_seq..].iter().filter(counts).count()
    }

    /// As in `conversation.list`.
    pub fn entry(&self, user: &str) -> Value {
        let member = self.members.get(user).cloned().unwrap_or_default();
        let Preferences { archived, pinned, notify, private_data } = member.preferences;
        let is_banned = self.is_banned(user);
        let last = self.readable(user).last().filter(|_| !is_banned);
        without_nulls(json!({
            "conversation": self.name, "kind": self.kind, "title": self.title, "data": self.data,
            "peer": self.peer(user), "role": self.role(user), "muted": member.muted,
            "last": last.map(|last| self.show(last, user)),
            "read_seq": member.own_read_seq, "unread": self.unread(user),
            "unread_mentions": self.unread_mentions(user), "slow_mode_ms": self.slow_mode_ms,
            "restriction": is_banned.then_some("ban").or(self.is_timed_out(user).then_some("timeout")),
            "archived": archived.then_some(true), "pinned": pinned.then_some(true),
            "notify": notify, "private_data": private_data, "cleared": self.is_cleared(user).then_some(true),
            "active_at": at(self.active(user)),
            "members": self.role(user).is_none().then_some(self.members.len()),
            "readable": self.role(user).is_none().then_some(!is_banned),
        }))
    }
}
