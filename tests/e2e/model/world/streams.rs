//! Appending to an open message, and closing it.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    Chat, Message, Outcome, Version, World, message::Streaming, messages::may_post, number,
    require, text,
};

impl World {
    pub(super) fn append(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let message = streamed(chat, user, request)?;
        let (seq, piece) = (message.seq, text(&request["text"]));
        require(message.from == user, "forbidden")?;
        let body = message.body(message.rev());
        let so_far = text(&body["text"]);
        let overlap = so_far.get(number(&request["offset"])..).ok_or("conflict")?;
        let is_repeat = overlap.starts_with(piece);
        if !message.is_open() {
            // Its author may have lost the answers to the appends before a finish.
            let is_finished = message.latest().streaming == Streaming::Finished;
            require(is_finished && is_repeat && !piece.is_empty(), "conflict")?;
        }
        if is_repeat {
            self.covered.push("append that repeats");
            return Ok(json!({"offset": so_far.len()}));
        }
        let whole = so_far.to_owned() + piece.strip_prefix(overlap).ok_or("conflict")?;
        self.cover_if(!overlap.is_empty(), "append that overlaps");
        let answer = json!({"offset": whole.len()});
        Rc::make_mut(&mut chat.messages[seq - 1]).texts.push((self.tick(), whole));
        Ok(answer)
    }

    pub(super) fn close(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let is_stop = request["type"] == "message.stop";
        require(!is_stop || may_post(chat, user), "forbidden")?;
        let message = streamed(chat, user, request)?;
        require(is_stop || message.from == user, "forbidden")?;
        let (old, so_far) = (message.latest(), message.body(message.rev()));
        let body = request.get("body").unwrap_or(&so_far);
        if !message.is_open() {
            let is_repeat = match old.streaming {
                Streaming::Never => false,
                Streaming::Finished => *body == so_far,
                _ => is_stop,
            };
            return require(is_repeat, "conflict").map(|()| json!({"rev": message.rev()}));
        }
        self.cover_if(message.from != user, "stop of another's message");
        let streaming = if is_stop { Streaming::Stopped } else { Streaming::Finished };
        let version = Version { body: Some(body.clone()), streaming, ..old.clone() };
        let event = json!({"type": "message.edited", "ends_stream": true});
        Ok(self.publish(chat, message.seq, version, event))
    }

    /// Notes how much of each open message its readers may be sent, even after they have left.
    pub(super) fn note_readable_text(&mut self, chat: &Chat) {
        for message in chat.messages.iter().filter(|message| message.is_open()) {
            for user in chat.listeners().filter(|user| chat.may_read(user, message.seq)) {
                let key = (chat.name.clone(), message.seq);
                self.user_state(user).readable_text.insert(key, message.streamed_text().len());
            }
        }
    }

    /// Whether every connection of a member must get all the text of this open message.
    pub fn is_text_due(&self, chat: &Chat, message: &Message, user: &str) -> bool {
        // One who joins halfway waits for the next append, and so does everybody after a restart.
        let [_, .., (appended, _)] = &message.texts[..] else { return false };
        message.is_open()
            && message.sent() > self.restarted
            && chat.members[user].joined < *appended
            && chat.may_read(user, message.seq)
    }
}

/// The message that the request names.
fn streamed(chat: &Chat, user: &str, request: &Value) -> Outcome<Rc<Message>> {
    let seq = number(&request["seq"]);
    require(chat.role(user).is_some(), "forbidden")?;
    require(chat.may_read(user, seq) && !chat.messages[seq - 1].is_deleted(), "not_found")?;
    Ok(chat.messages[seq - 1].clone())
}
