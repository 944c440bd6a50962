//! Whom a message mentions, and which mentions are unread.

use serde_json::{Value, json};

use super::{Chat, Kind, Listing, Message, Outcome, World, require, text};

/// Whether a message's `mentions` include the user.
pub fn includes(mentions: &Value, user: &str) -> bool {
    mentions == "all" || mentions.as_array().is_some_and(|all| all.iter().any(|one| one == user))
}

impl Chat {
    /// The messages that mention a member, read or not.
    pub(super) fn mentions_of(&self, user: &str) -> impl Iterator<Item = &Message> {
        let since = self.hidden_seq(user).max(self.members[user].joined_seq);
        let messages = self.messages[since..].iter().map(|message| &**message);
        messages.filter(move |one| one.from != user && includes(&one.latest().mentions, user))
    }

    pub fn unread_mentions(&self, user: &str) -> usize {
        let Some(member) = self.members.get(user) else { return 0 };
        let is_unread = |message: &&Message| {
            let in_thread = message.root.map_or(0, |root| self.thread_mark(user, root).read_seq);
            message.seq > member.own_read_seq.max(in_thread)
        };
        self.mentions_of(user).filter(is_unread).count()
    }
}

impl World {
    /// The `mentions` that a message has after this send or edit. It had `old` before.
    pub(super) fn kept_mentions(
        &mut self,
        chat: &Chat,
        user: &str,
        request: &Value,
        old: &Value,
    ) -> Outcome {
        let Some(asked) = request.get("mentions") else { return Ok(old.clone()) };
        let Some(named) = asked.as_array() else {
            let is_large = chat.crossed.is_some() || chat.kind == Kind::Channel;
            let is_allowed = !is_large || chat.is_admin(user) || old == "all";
            self.cover_if(!is_allowed, "large: mention of all refused");
            self.cover_if(is_allowed && chat.crossed.is_some(), "large: mention of all");
            return require(is_allowed, "forbidden").map(|()| asked.clone());
        };
        let mut kept = Vec::new();
        for other in named.iter().map(text).filter(|other| chat.role(other).is_some()) {
            if self.has_blocked(other, user) {
                self.covered.push("mention of a blocker");
            } else if !kept.contains(&other) {
                kept.push(other);
            }
        }
        Ok(json!((!kept.is_empty()).then_some(kept)))
    }

    pub(super) fn mentions(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let chats = self.own_chats(user, request)?;
        let messages = chats.iter().flat_map(|chat| {
            chat.mentions_of(user).map(|message| (message.sent(), chat.show(message, user)))
        });
        Ok(Listing::new("messages", "/id", messages))
    }
}
