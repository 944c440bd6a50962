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
        require(may_post(chat, user), "forbidden")?;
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
        let message = Message { seq, from: user.to_owned(), request: request.clone(), versions };
        let sender = chat.members.get_mut(user).unwrap();
        (sender.delivered_seq, sender.read_seq, sender.shown) = (seq, seq, None);
        for member in chat.members.keys() {
            self.deliver(member, json!({"type": "message", "conversation": chat.name, "seq": seq}));
        }
        let answer = accepted(chat, &message);
        chat.messages.push(Rc::new(message));
        Ok(answer)
    }

    pub(super) fn revise(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let seq = number(&request["seq"]);
        require(chat.role(user).is_some(), "forbidden")?;
        require(chat.may_read(user, seq), "not_found")?;
        let message = &chat.messages[seq - 1];
        let (before, is_own) = (&message.versions[message.rev()], message.from == user);
        let mut after = before.clone();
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
            _ => react(&mut after, user, request),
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
        for member in chat.members.keys().filter(|member| chat.may_read(member, seq)) {
            let mut event = event.clone();
            if chat.kind == Kind::Channel && member != user {
                event["user"] = Value::Null;
            }
            self.deliver(member, event);
        }
        Ok(json!({"rev": rev}))
    }

    pub(super) fn mark(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let is_blocked = self.is_blocked(chat, user);
        let reader = chat.members.get_mut(user).ok_or("forbidden")?;
        let read = reader.read_seq.max(number(&request["read_seq"]));
        let delivered = reader.delivered_seq.max(number(&request["delivered_seq"])).max(read);
        require(delivered <= chat.messages.len(), "bad_request")?;
        let answer = json!({"delivered_seq": delivered, "read_seq": read});
        let before = (reader.delivered_seq, reader.read_seq);
        if before == (delivered, read) {
            return Ok(answer);
        }
        let shown = reader.shown.unwrap_or(before);
        (reader.delivered_seq, reader.read_seq) = (delivered, read);
        reader.shown = is_blocked.then_some(shown);

        self.tick();
        let is_private = chat.kind == Kind::Channel || chat.is_large() || is_blocked;
        for member in chat.members.keys().filter(|member| !is_private || *member == user) {
            let shows_read = member == user || !self.people[user].hides_reading;
            if shows_read || delivered > shown.0 {
                let receipt = json!({
                    "type": "receipt", "conversation": chat.name, "user": user,
                    "delivered_seq": delivered, "read_seq": shows_read.then_some(read),
                });
                self.deliver(member, receipt);
            }
        }
        Ok(answer)
    }

    pub(super) fn typing(&mut self, chat: &Chat, user: &str) -> Outcome {
        require(may_post(chat, user), "forbidden")?;
        for other in chat.members.keys().filter(|other| *other != user && may_post(chat, other)) {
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

fn react(version: &mut Version, user: &str, request: &Value) -> Value {
    let (reaction, on) = (text(&request["reaction"]), request["on"] != false);
    let users = version.reactions.entry(reaction.to_owned()).or_default();
    users.retain(|other| other != user);
    users.extend(on.then(|| user.to_owned()));
    let count = users.len();
    version.reactions.retain(|_, users| !users.is_empty());
    json!({"type": "reaction", "user": user, "reaction": reaction, "on": on, "count": count})
}
