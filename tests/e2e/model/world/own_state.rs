//! What a user does to a conversation that only their own devices see.

use serde_json::{Value, json};

use super::{Chat, Outcome, World, number, require};

#[derive(Clone, Default, PartialEq)]
pub struct Preferences {
    pub archived: bool,
    pub pinned: bool,
    pub notify: Value,
    pub private_data: Value,
}

impl World {
    pub(super) fn mute(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let (member, muted) =
            (chat.members.get_mut(user).ok_or("forbidden")?, request["muted"] != false);
        if member.muted != muted {
            member.muted = muted;
            self.tell(chat, user, json!({"type": "conversation.muted", "muted": muted}));
        }
        Ok(json!({}))
    }

    pub(super) fn prefer(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let old = &mut chat.members.get_mut(user).ok_or("forbidden")?.preferences;
        let new = Preferences {
            archived: request["archived"].as_bool().unwrap_or(old.archived),
            pinned: request["pinned"].as_bool().unwrap_or(old.pinned),
            notify: request.get("notify").unwrap_or(&old.notify).clone(),
            private_data: request.get("private_data").unwrap_or(&old.private_data).clone(),
        };
        if new != *old {
            let event = json!({
                "type": "conversation.preferences", "archived": new.archived, "pinned": new.pinned,
                "notify": new.notify, "private_data": new.private_data,
            });
            *old = new;
            self.tell(chat, user, event);
        }
        Ok(json!({}))
    }

    pub(super) fn mark_unread(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let seq = number(&request["seq"]);
        let before = chat.members.get(user).ok_or("forbidden")?.own_read_seq;
        require(chat.may_read(user, seq), "not_found")?;
        let lowered = chat.past_own_messages(user, seq - 1);
        if lowered < before {
            chat.members.get_mut(user).unwrap().own_read_seq = lowered;
            self.tell_unread(chat, user);
        }
        Ok(json!({}))
    }

    pub(super) fn clear(&mut self, chat: &mut Chat, user: &str) -> Outcome {
        let (last_seq, is_cleared) = (chat.messages.len(), chat.is_cleared(user));
        let member = chat.members.get_mut(user).ok_or("forbidden")?;
        if !is_cleared {
            (member.cleared, member.own_read_seq) = (Some((self.now + 1, last_seq)), last_seq);
            self.tell(chat, user, json!({"type": "conversation.cleared", "last_seq": last_seq}));
        }
        Ok(json!({}))
    }

    pub(super) fn tell_unread(&mut self, chat: &Chat, user: &str) {
        let read_seq = chat.members[user].own_read_seq;
        let is_exact = chat.has_only_replies_after(read_seq)
            || chat.messages[read_seq..].iter().all(|one| !one.is_deleted() && one.root.is_none());
        let unread = is_exact.then(|| chat.unread(user));
        let event = json!({"type": "conversation.unread", "read_seq": read_seq, "unread": unread});
        self.tell(chat, user, event);
    }
}
