//! Pinned messages.

use serde_json::{Value, json};

use super::{Chat, Kind, Listing, Outcome, Version, World, number, require};

impl World {
    pub(super) fn pin(&mut self, chat: &mut Chat, user: &str, request: &Value) -> Outcome {
        let (seq, on) = (number(&request["seq"]), request["on"] != false);
        require(chat.kind == Kind::Direct || chat.is_admin(user), "forbidden")?;
        require(chat.may_read(user, seq), "not_found")?;
        let message = &chat.messages[seq - 1];
        if message.latest().pinned.is_some() == on {
            return Ok(json!({"rev": message.rev()}));
        }
        require(!message.is_deleted(), "not_found")?;
        let version = Version { pinned: on.then_some(self.now), ..message.latest().clone() };
        Ok(self.publish(
            chat,
            seq,
            version,
            json!({"type": "message.pinned", "on": on, "by": user}),
        ))
    }

    pub(super) fn pins(&self, user: &str, request: &Value) -> Outcome<Listing> {
        let chat = self.find(user, request)?;
        let mut pins = chat.readable(user).to_vec();
        pins.retain(|message| message.latest().pinned.is_some());
        pins.sort_by_key(|message| message.latest().pinned);
        let pins = pins.iter().rev().map(|message| (0, chat.show(message, user)));
        Ok(Listing { is_in_order: true, ..Listing::new("messages", "/id", pins) })
    }
}
