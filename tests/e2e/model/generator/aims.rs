//! Requests for the cases that take too many coincidences to wait for.

use serde_json::{Value, json};

use super::{Generator, MANY, assemble, fillers};
use crate::model::{
    checker::Checker,
    world::{Chat, Kind, Message, includes},
};

impl Generator {
    /// A request of the user's that gives this case, if the world is ready for it.
    pub(super) fn aim(&mut self, checker: &Checker, user: &str, case: &str) -> Option<Value> {
        let body = json!({"text": self.text()});
        let mut chats = checker.world.chats_of(user).filter(|chat| checker.knows(&chat.name));
        let (chat, (r#type, fields)) = chats.find_map(|chat| {
            let mut messages = chat.readable(user).iter().rev().filter(|one| !one.is_deleted());
            let found = messages.find_map(|one| about(chat, one, user, case, &body));
            Some((chat, found.or_else(|| growth(checker, chat, user, case))?))
        })?;
        Some(assemble(r#type, json!({"conversation": chat.name}), fields))
    }
}

type Aimed = Option<(&'static str, Value)>;

fn about(chat: &Chat, message: &Message, user: &str, case: &str, body: &Value) -> Aimed {
    let seq = message.seq;
    let mut others = chat.listeners().filter(|other| *other != user);
    match case {
        "mention read in its thread" => {
            let is_unread = seq > chat.members[user].own_read_seq && message.from != user;
            let root = message.root.filter(|root| chat.thread_mark(user, *root).read_seq < seq)?;
            (is_unread && includes(&message.latest().mentions, user))
                .then(|| ("receipt.mark", json!({"thread_seq": root, "read_seq": seq})))
        }
        "thread_seq with pages" if message.latest().thread["count"].as_u64() > Some(1) => {
            Some(("message.list", json!({"thread_seq": seq, "limit": 1})))
        }
        "pin.list with pages" if chat.is_admin(user) => {
            let pins = chat.readable(user).iter().filter(|one| one.latest().pinned.is_some());
            match pins.count() {
                2.. => Some(("pin.list", json!({"limit": 1}))),
                _ => {
                    message.latest().pinned.is_none().then(|| ("message.pin", json!({"seq": seq})))
                }
            }
        }
        "message.send rate_limited" if chat.slow_mode_ms.is_some() && !chat.is_admin(user) => {
            Some(("message.send", json!({"body": body})))
        }
        "reply behind" => {
            let mark = chat.thread_mark(user, message.root?);
            let reply = json!({"thread_seq": message.root, "body": body, "read_seq": 0});
            (mark.is_following() && mark.read_seq < seq).then_some(("message.send", reply))
        }
        "reply to one who unfollowed" => {
            let other = others.find(|other| chat.thread_mark(other, seq).has_unfollowed())?;
            Some(("message.send", json!({"thread_seq": seq, "body": body, "mentions": [other]})))
        }
        "large: hidden edit" | "large: hidden reaction" if chat.crossed.is_some() => {
            others.find(|it| !chat.may_read(it, seq) && chat.members[*it].cleared.is_none())?;
            match case {
                "large: hidden reaction" => {
                    Some(("message.react", json!({"seq": seq, "reaction": body["text"]})))
                }
                _ => (message.from == user && !message.is_open())
                    .then(|| ("message.edit", json!({"seq": seq, "body": body}))),
            }
        }
        _ => None,
    }
}

/// Only a large group that hides its history from newcomers can hide an event from them.
fn growth(checker: &Checker, chat: &Chat, user: &str, case: &str) -> Aimed {
    let hides = |chat: &Chat| {
        chat.kind == Kind::Group
            && chat.listeners().any(|user| !chat.open_history && chat.members[user].joined_seq > 0)
    };
    let is_lacking = case.starts_with("large: hidden")
        && !checker.world.chats.values().any(|chat| chat.crossed.is_some() && hides(chat));
    (is_lacking && hides(chat) && chat.is_admin(user))
        .then(|| ("member.add", json!({"users": fillers(MANY + 2)})))
}
