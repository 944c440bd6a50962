//! One conversation, and how it looks to each user.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde_json::{Value, json};
pub use tidings_protocol::{Kind, Role};

use super::{Moment, at, id, number, without_nulls};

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
    pub was_large: bool,
    pub departures: Vec<(String, Moment)>,
    pub messages: Vec<Rc<Message>>,
}

#[derive(Clone, Default)]
pub struct Member {
    pub role: Role,
    pub joined: Moment,
    /// The last message before they joined.
    pub joined_seq: usize,
    pub delivered_seq: usize,
    pub read_seq: usize,
    pub muted: bool,
    /// The delivered and read marks that the peer last saw, if they have risen under a block.
    pub shown: Option<(usize, usize)>,
}

#[derive(Clone)]
pub struct Message {
    pub seq: usize,
    pub from: String,
    /// The `message.send` that made it.
    pub request: Value,
    /// By `rev`.
    pub versions: Vec<Version>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Version {
    pub moment: Moment,
    /// `None` once deleted.
    pub body: Option<Value>,
    pub edited: Option<Moment>,
    pub reactions: BTreeMap<String, BTreeSet<String>>,
}

impl Message {
    pub fn sent(&self) -> Moment {
        self.versions[0].moment
    }

    pub fn rev(&self) -> usize {
        self.versions.len() - 1
    }

    pub fn is_deleted(&self) -> bool {
        self.versions[self.rev()].body.is_none()
    }

    fn rev_at(&self, moment: Moment) -> usize {
        self.versions.iter().rposition(|version| version.moment <= moment).unwrap()
    }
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
            was_large: false,
            departures: Vec::new(),
            messages: Vec::new(),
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

    pub fn is_large(&self) -> bool {
        self.members.len() > 32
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

    /// The messages that a member, or anybody in a channel, may read.
    pub fn readable(&self, user: &str) -> &[Rc<Message>] {
        &self.messages[if self.open_history { 0 } else { self.members[user].joined_seq }..]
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
            let shown = users.iter().filter(|other| self.kind != Kind::Channel || *other == user);
            json!({"reaction": reaction, "count": users.len(), "users": Vec::from_iter(shown)})
        });
        without_nulls(json!({
            "id": id(message.sent()), "at": at(message.sent()),
            "conversation": self.name, "seq": message.seq,
            "from": message.from, "to": self.peer(&message.from),
            "key": message.request["key"], "reply_to_seq": message.request["reply_to_seq"],
            "body": version.body, "deleted": version.body.is_none().then_some(true),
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
            message.seq > member.read_seq.max(member.joined_seq)
                && message.from != user
                && !message.is_deleted()
        };
        self.messages.iter().filter(counts).count()
    }

    /// As in `conversation.list`.
    pub fn entry(&self, user: &str) -> Value {
        let member = self.members.get(user).cloned().unwrap_or_default();
        without_nulls(json!({
            "conversation": self.name, "kind": self.kind, "title": self.title, "data": self.data,
            "peer": self.peer(user), "role": self.role(user), "muted": member.muted,
            "last": self.readable(user).last().map(|last| self.show(last, user)),
            "read_seq": member.read_seq, "unread": self.unread(user),
            "active_at": at(self.active(user)),
        }))
    }

    /// The answer to `message.list`.
    pub fn page(&self, user: &str, request: &Value) -> Value {
        let limit = request.get("limit").map_or(50, number);
        let before = request.get("before_seq").map_or(usize::MAX, number);
        let after = request.get("after_seq").map(number);
        let wanted = |message: &&Rc<Message>| after < Some(message.seq) && message.seq < before;
        let all: Vec<_> = self.readable(user).iter().filter(wanted).collect();
        let skipped = if after.is_some() { 0 } else { all.len().saturating_sub(limit) };
        let page = all.iter().skip(skipped).take(limit).map(|message| self.show(message, user));
        json!({"messages": Vec::from_iter(page), "more": all.len() > limit})
    }

    /// Every form in which an event of `moment` may reach `user`, if the server wrote it no
    /// earlier than `since`. None has a body that was deleted by then.
    pub fn allowed_forms(
        &self,
        event: &Value,
        moment: Moment,
        user: &str,
        since: Moment,
    ) -> Vec<Value> {
        if event["type"] != "message" && event["type"] != "message.edited" {
            return vec![event.clone()];
        }
        let message = &self.messages[number(&event["seq"]) - 1];
        let form = |rev: usize| {
            let mut form = event.clone();
            if event["type"] == "message" {
                form = self.show_rev(message, rev, user);
                form["type"] = json!("message");
            } else {
                let body = &message.versions[rev].body;
                (form["body"], form["deleted"]) =
                    (json!(body), json!(body.is_none().then_some(true)));
            }
            without_nulls(form)
        };
        if message.is_deleted() && message.rev_at(since.max(moment)) == message.rev() {
            return vec![form(message.rev())];
        }
        let left = self.access_ends(user, moment);
        let revs = message.rev_at(since.clamp(moment, left))..=message.rev_at(left);
        revs.chain(message.is_deleted().then_some(message.rev())).map(form).collect()
    }

    /// The moment at which a user who was a member at `moment` next left the group. For a channel
    /// there is none, since anybody may read it.
    fn access_ends(&self, user: &str, moment: Moment) -> Moment {
        let departure = self.departures.iter().find(|(who, left)| who == user && *left > moment);
        departure.filter(|_| self.kind == Kind::Group).map_or(Moment::MAX, |(_, left)| *left)
    }
}
