//! Sending, revising, marking and typing.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    Chat, Kind, Outcome, World, at,
    chat::{Message, Version},
    id, number, require, text,
};

impl World {
    /// The answer to a send whose key is known. It holds even if the sender may no longer send.
    pub(super) fn repeat(&self, user: &str, request: &Value) -> Option<Outcome> {
        let chat = self.addressed(user, request)?;
        let first = chat.keyed(user, request.get("key")?)?;
        let same = |field: &str| first.request[field] == request[field];
        Some(
            require(same("body") && same("reply_to_seq"), "conflict")
                .map(|()| accepted(&chat, first)),
        )
    }

    pub(super) fn send(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        self.check_may_post(chat, user)?;
        require(
            request.get("after_key").is_none_or(|key| chat.keyed(user, key).is_some()),
            "conflict",
        )?;
        let reply_to = request.get("reply_to_seq").map(number);
        require(reply_to.is_none_or(|seq| chat.may_read(user, seq)), "not_found")?;

        let (moment, seq) = (self.tick(), chat.messages.len() + 1);
        if !chat.exists() {
            chat.created = moment;
            chat.members.values_mut().for_each(|member| member.joined = moment);
        }
        let versions =
            vec![Version { moment, body: Some(request["body"].clone()), ..Version::default() }];
        chat.read_through(user, request.get("read_seq").map_or(seq, number).min(seq - 1));
        let is_behind = chat.members[user].own_read_seq < seq - 1;
        let (from, request) = (user.to_owned(), request.clone());
        let message = Message { seq, from, request, is_behind, versions };
        let answer = accepted(chat, &message);
        chat.messages.push(Rc::new(message));
        for member in chat.members.values_mut() {
            member.preferences.archived &= member.muted;
        }
        for member in chat.listeners() {
            self.deliver(member, json!({"type": "message", "conversation": chat.name, "seq": seq}));
        }
        let sender = chat.members.get_mut(user).unwrap();
        (sender.shown, sender.has_untold_marks) = (None, is_behind);
        if is_behind {
            self.tell_unread(chat, user);
        } else {
            chat.read_through(user, seq);
        }
        self.cover_if(is_behind, "send behind");
        Ok(answer)
    }

    fn check_may_post(&mut self, chat: &Chat, user: &str) -> Outcome<()> {
        require(may_post(chat, user), "forbidden")?;
        let stranger = chat.peer(user).filter(|_| !chat.exists());
        stranger.map_or(Ok(()), |peer| self.check_reach(user, peer))
    }

    pub(super) fn revise(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let seq = number(&request["seq"]);
        require(chat.role(user).is_some(), "forbidden")?;
        require(chat.may_read(user, seq), "not_found")?;
        let message = &chat.messages[seq - 1];
        let (before, is_own) = (&message.versions[message.rev()], message.from == user);
        let mut after = before.clone();
        // A reaction is taken back as it was told, even if the group has grown or shrunk since.
        let earlier =
            request["reaction"].as_str().and_then(|one| before.reactions.get(one)?.get(user));
        let is_public = *earlier.unwrap_or(&(chat.kind != Kind::Channel && !chat.is_crowded()));
        let mut event = match text(&request["type"]) {
            "message.delete" => {
                require(is_own || chat.is_admin(user), "forbidden")?;
                after = Version { moment: before.moment, ..Version::default() };
                json!({"type": "message.deleted", "by": user})
            }
            _ if message.is_deleted() => return Err("not_found"),
            "message.edit" => {
                require(is_own, "forbidden")?;
                after.body = Some(request["body"].clone());
                json!({"type": "message.edited"})
            }
            _ => react(&mut after, user, request, is_public),
        };
        if after == *before {
            return Ok(json!({"rev": message.rev()}));
        }

        after.moment = self.tick();
        if event["type"] == "message.edited" {
            after.edited = Some(after.moment);
        }
        let rev = message.rev() + 1;
        Rc::make_mut(&mut chat.messages[seq - 1]).versions.push(after);
        (event["conversation"], event["seq"], event["rev"]) =
            (json!(chat.name), json!(seq), json!(rev));
        self.cover_if(
            chat.is_crowded() && !is_public && event["type"] == "reaction",
            "crowd: reaction",
        );
        for member in chat.listeners() {
            if !chat.may_read(member, seq) {
                let is_late = chat.crossed.is_some() && chat.members[member].cleared.is_none();
                self.cover_if(is_late && event["type"] == "reaction", "large: hidden reaction");
                self.cover_if(is_late && event["type"] == "message.edited", "large: hidden edit");
                continue;
            }
            let mut event = event.clone();
            if !is_public && member != user {
                event["user"] = Value::Null;
            }
            self.deliver(member, event);
        }
        Ok(json!({"rev": rev}))
    }

    pub(super) fn mark(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let old = chat.members.get(user).ok_or("forbidden")?.clone();
        let [delivered, read] = ["delivered_seq", "read_seq"].map(|mark| number(&request[mark]));
        require(delivered.max(read) <= chat.messages.len(), "bad_request")?;
        let has_own_unread = chat.messages[old.own_read_seq..].iter().any(|one| one.from == user);
        let was_private = old.own_read_seq < old.read_seq || has_own_unread;
        chat.read_through(user, read);
        let new = chat.members.get_mut(user).unwrap();
        new.delivered_seq = new.delivered_seq.max(delivered);
        let (marks, own_read_seq) = ((new.delivered_seq, new.read_seq), new.own_read_seq);
        let before = (old.delivered_seq, old.read_seq);
        if marks != before || own_read_seq != old.own_read_seq {
            let shown = old.shown.unwrap_or(before);
            let is_blocked = self.is_blocked(chat, user);
            let reader = chat.members.get_mut(user).unwrap();
            reader.shown = is_blocked.then_some(shown);
            reader.has_untold_marks |= is_blocked;
            if marks != before {
                self.send_receipt(chat, user, shown.0);
            }
            if was_private {
                self.tell_unread(chat, user);
            }
        }
        Ok(json!({"delivered_seq": marks.0, "read_seq": marks.1}))
    }

    /// `shown` is the delivered mark that the others last saw.
    fn send_receipt(&mut self, chat: &Chat, user: &str, shown: usize) {
        let (delivered, read) = (chat.members[user].delivered_seq, chat.members[user].read_seq);
        self.tick();
        let is_private = chat.keeps_receipts_private() || self.is_blocked(chat, user);
        for member in chat.listeners().filter(|member| !is_private || *member == user) {
            let shows_read = member == user || !self.people[user].hides_reading;
            if shows_read || delivered > shown {
                let receipt = json!({
                    "type": "receipt", "conversation": chat.name, "user": user,
                    "delivered_seq": delivered, "read_seq": shows_read.then_some(read),
                });
                self.deliver(member, receipt);
            }
        }
    }

    pub(super) fn typing(&mut self, chat: &Chat, user: &str) -> Outcome {
        self.check_may_post(chat, user)?;
        for other in chat.listeners().filter(|other| *other != user && may_post(chat, other)) {
            self.user_state(other).typing.insert((chat.name.clone(), user.to_owned()));
        }
        Ok(json!({}))
    }
}

fn may_post(chat: &Chat, user: &str) -> bool {
    chat.kind != Kind::Channel || chat.is_admin(user)
}

fn accepted(chat: &Chat, message: &Message) -> Value {
    let sent = message.sent();
    json!({"id": id(sent), "conversation": chat.name, "seq": message.seq, "at": at(sent)})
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
