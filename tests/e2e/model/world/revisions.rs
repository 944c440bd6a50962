//! Edits, deletions and reactions, and who hears of a message's new version.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Chat, Kind, Outcome, Version, World, number, require, text};

/// Marks an event whose `user` only that user is shown. It is not delivered.
const PRIVATE: &str = "is_private";

impl World {
    pub(super) fn revise(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let seq = number(&request["seq"]);
        require(chat.role(user).is_some(), "forbidden")?;
        require(chat.may_read(user, seq), "not_found")?;
        let message = chat.messages[seq - 1].clone();
        let (before, is_own) = (message.latest(), message.from == user);
        let mut after = before.clone();
        let event = match text(&request["type"]) {
            "message.delete" => {
                require(is_own || chat.is_admin(user) && !chat.is_timed_out(user), "forbidden")?;
                self.cover_if(before.pinned.is_some(), "deletion of a pinned message");
                self.cover_if(message.is_open(), "deletion of an open message");
                after =
                    Version { moment: after.moment, thread: after.thread, ..Version::default() };
                json!({"type": "message.deleted", "by": user})
            }
            _ if message.is_deleted() => return Err("not_found"),
            "message.edit" => {
                require(is_own, "forbidden")?;
                require(!message.is_open(), "conflict")?;
                after.body = Some(request["body"].clone());
                after.mentions = self.kept_mentions(chat, user, request, &before.mentions)?;
                self.cover_if(after.mentions != before.mentions, "edit of the mentions");
                json!({"type": "message.edited"})
            }
            _ => {
                // A reaction is taken back as it was told, even if the group has grown or shrunk since.
                let earlier = before
                    .reactions
                    .get(text(&request["reaction"]))
                    .and_then(|users| users.get(user));
                let is_public =
                    *earlier.unwrap_or(&(chat.kind != Kind::Channel && !chat.is_crowded()));
                let mut event = react(&mut after, user, request, is_public);
                self.cover_if(
                    chat.is_crowded() && !is_public && after != *before,
                    "crowd: reaction",
                );
                event[PRIVATE] = json!((!is_public).then_some(true));
                event
            }
        };
        if after == *before {
            return Ok(json!({"rev": message.rev()}));
        }
        if event["type"] == "message.edited" {
            after.edited = Some(self.now + 1);
        }
        let thread = message.root.filter(|_| after.body.is_none());
        let answer = self.publish(chat, seq, after, event);
        if let Some(root) = thread {
            self.covered.push("deletion of a reply");
            self.update_root(chat, root);
        }
        Ok(answer)
    }

    /// Gives a message its next version, tells those who may read it, and returns the answer.
    pub(super) fn publish(
        &mut self,
        chat: &mut Chat,
        seq: usize,
        version: Version,
        mut event: Value,
    ) -> Value {
        let message = Rc::make_mut(&mut chat.messages[seq - 1]);
        message.versions.push(Version { moment: self.tick(), ..version });
        let (rev, is_private) = (message.rev(), event[PRIVATE].take() == true);
        (event["conversation"], event["seq"], event["rev"]) =
            (json!(chat.name), json!(seq), json!(rev));
        for member in chat.listeners() {
            if !chat.may_read(member, seq) {
                let is_late = chat.crossed.is_some() && chat.members[member].cleared.is_none();
                self.cover_if(is_late && event["type"] == "reaction", "large: hidden reaction");
                self.cover_if(is_late && event["type"] == "message.edited", "large: hidden edit");
                self.cover_if(event["type"] == "thread.updated", "reply to a hidden root");
                continue;
            }
            let mut event = event.clone();
            if is_private && event["user"] != *member {
                event["user"] = Value::Null;
            }
            self.deliver(member, event);
        }
        json!({"rev": rev})
    }
}

fn react(version: &mut Version, user: &str, request: &Value, is_public: bool) -> Value {
    let (reaction, on) = (text(&request["reaction"]), request["on"] != false);
    let users = version.reactions.entry(reaction.to_owned()).or_default();
    users.remove(user);
    users.extend(on.then(|| (user.to_owned(), is_public)));
    let count = users.len();
    version.reactions.retain(|_, users| !users.is_empty());
    json!({"type": "reaction", "user": user, "reaction": reaction, "on": on, "count": count})
}
