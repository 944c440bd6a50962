//! Sending, marking, typing and signals.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    Chat, Kind, Message, Outcome, Version, World, at, id, message::Streaming, number, require,
    text, without_nulls,
};

/// A retry must have these fields as the first send had them.
pub const REPEATED: [&str; 5] = ["body", "reply_to_seq", "thread_seq", "mentions", "streaming"];

impl World {
    /// The answer to a send whose key is known. It holds even if the sender may no longer send.
    pub(super) fn repeat(&self, user: &str, request: &Value) -> Option<Outcome> {
        let chat = self.addressed(user, request)?;
        let first = chat.keyed(user, request.get("key")?)?;
        let same = |field: &str| first.request[field] == request[field];
        Some(require(REPEATED.into_iter().all(same), "conflict").map(|()| accepted(&chat, first)))
    }

    pub(super) fn send(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        require(may_post(chat, user), "forbidden")?;
        require(
            request.get("after_key").is_none_or(|key| chat.keyed(user, key).is_some()),
            "conflict",
        )?;
        let reply_to = request.get("reply_to_seq").map(number);
        require(reply_to.is_none_or(|seq| chat.may_read(user, seq)), "not_found")?;
        let mentions = self.kept_mentions(chat, user, request, &Value::Null)?;
        let root = request.get("thread_seq").map(number);
        root.map_or(Ok(()), |root| chat.check_root(user, root))?;
        if chat.slow_mode_ms.is_some() && !chat.is_admin(user) {
            require(chat.slowed.insert(user.to_owned()), "rate_limited")?;
        }
        self.check_may_begin(chat, user)?;

        let (moment, seq) = (self.tick(), chat.messages.len() + 1);
        if !chat.exists() {
            chat.created = moment;
            chat.members.values_mut().for_each(|member| member.joined = moment);
        }
        let (body, is_streamed) = (&request["body"], request["streaming"] == true);
        let streaming = if is_streamed { Streaming::Open } else { Streaming::Never };
        let texts = Vec::from_iter(is_streamed.then(|| (moment, text(&body["text"]).to_owned())));
        let versions = vec![Version {
            moment,
            body: Some(body.clone()),
            mentions,
            streaming,
            ..Version::default()
        }];
        let old = chat.members[user].clone();
        let in_thread = root.map(|root| (root, chat.mark_of_replier(user, request, seq)));
        let is_behind = match in_thread {
            Some((_, mark)) => mark.read_seq < seq,
            None => !read_before_sending(chat, user, request),
        };
        let (from, request) = (user.to_owned(), request.clone());
        let message = Message { seq, from, request, root, is_behind, versions, texts };
        let answer = accepted(chat, &message);
        chat.messages.push(Rc::new(message));
        for member in chat.members.values_mut() {
            member.preferences.archived &= member.muted;
        }
        for member in chat.listeners() {
            self.deliver(member, json!({"type": "message", "conversation": chat.name, "seq": seq}));
        }
        if let Some((root, mark)) = in_thread {
            self.add_reply(chat, root, mark);
            return Ok(answer);
        }
        let sender = chat.members.get_mut(user).unwrap();
        let before = (old.delivered_seq, old.read_seq);
        let has_risen = (sender.delivered_seq, sender.read_seq) != before;
        sender.shown = None;
        sender.has_untold_marks &= is_behind;
        if is_behind {
            if has_risen {
                self.send_receipt(chat, user, old.shown.unwrap_or(before).0);
            }
            self.tell_unread(chat, user);
        } else {
            chat.read_through(user, seq);
        }
        self.cover_if(is_behind, "send behind");
        Ok(answer)
    }

    fn check_may_begin(&mut self, chat: &Chat, user: &str) -> Outcome<()> {
        let stranger = chat.peer(user).filter(|_| !chat.exists());
        stranger.map_or(Ok(()), |peer| self.check_reach(user, peer))
    }

    pub(super) fn mark(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let old = chat.members.get(user).ok_or("forbidden")?.clone();
        let [delivered, read] = ["delivered_seq", "read_seq"].map(|mark| number(&request[mark]));
        require(delivered.max(read) <= chat.messages.len(), "bad_request")?;
        let has_own_unread = chat.messages[old.own_read_seq..]
            .iter()
            .any(|one| one.from == user && one.root.is_none());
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
        require(may_post(chat, user), "forbidden")?;
        self.check_may_begin(chat, user)?;
        for other in chat.listeners().filter(|other| *other != user && may_post(chat, other)) {
            self.user_state(other).typing.insert((chat.name.clone(), user.to_owned()));
        }
        Ok(json!({}))
    }

    pub(super) fn signal(&mut self, chat: &Chat, user: &str, request: &Value) -> Outcome {
        require(may_post(chat, user), "forbidden")?;
        self.check_may_begin(chat, user)?;
        let frame = without_nulls(json!({
            "type": "signal", "conversation": if chat.exists() { &chat.name } else { "…" },
            "from": user, "to": chat.peer(user), "data": request["data"],
        }));
        for other in chat.listeners().filter(|other| *other != user) {
            self.user_state(other).signals.push(frame.clone());
        }
        Ok(json!({}))
    }
}

/// Raises the sender's marks, and returns whether that leaves nothing unread.
fn read_before_sending(chat: &mut Chat, user: &str, request: &Value) -> bool {
    let last = chat.messages.len();
    let seen = request.get("read_seq").map_or(last, number).min(last);
    let has_seen_all = chat.has_only_replies_after(seen.max(chat.members[user].own_read_seq));
    chat.read_through(user, if has_seen_all { last } else { seen });
    chat.members[user].own_read_seq == last
}

pub(super) fn may_post(chat: &Chat, user: &str) -> bool {
    chat.kind != Kind::Channel || chat.is_admin(user)
}

fn accepted(chat: &Chat, message: &Message) -> Value {
    let sent = message.sent();
    json!({"id": id(sent), "conversation": chat.name, "seq": message.seq, "at": at(sent)})
}
