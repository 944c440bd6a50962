//! Streamed messages.

mod closing;
mod hook;
mod reading;
mod writing;

use serde_json::{Value, json};

use crate::{conversations::Chat, support::Socket};

/// An open message, as its author writes it.
pub struct Answer<'a> {
    chat: &'a Chat,
    pub seq: u64,
    pub text: String,
}

impl<'a> Answer<'a> {
    #[track_caller]
    pub fn open(chat: &'a Chat, bot: &mut Socket) -> Self {
        let sent = chat.ok(bot, "message.send", json!({"body": {"text": ""}, "streaming": true}));
        Self { chat, seq: sent["seq"].as_u64().unwrap(), text: String::new() }
    }

    /// The fields of the next append.
    pub fn next(&mut self, text: &str) -> Value {
        let offset = self.text.len();
        self.text.push_str(text);
        self.with(json!({"offset": offset, "text": text}))
    }

    #[track_caller]
    pub fn append(&mut self, bot: &mut Socket, text: &str) {
        assert_eq!(bot.ok("message.append", self.next(text))["offset"], self.text.len());
    }

    pub fn with(&self, mut fields: Value) -> Value {
        fields["seq"] = json!(self.seq);
        self.chat.with(fields)
    }

    /// Reads deltas until `shown` is the whole text so far. Each must begin where the last ended.
    #[track_caller]
    pub fn read(&self, reader: &mut Socket, mut shown: String) -> String {
        while shown.len() < self.text.len() {
            let delta = reader.notice("message.delta");
            assert_eq!([&delta["seq"], &delta["offset"]], [&json!(self.seq), &json!(shown.len())]);
            shown.push_str(delta["text"].as_str().unwrap());
        }
        assert_eq!(shown, self.text);
        shown
    }

    #[track_caller]
    pub fn stored(&self, reader: &mut Socket) -> Value {
        self.chat.ok(reader, "message.get", json!({"seqs": [self.seq]}))["messages"][0].take()
    }
}

#[track_caller]
fn assert_no_delta(socket: &mut Socket) {
    socket.barrier();
    assert_eq!(socket.notices.iter().find(|frame| frame["type"] == "message.delta"), None);
}

/// The text of the last message among the socket's events.
fn replayed_text(socket: &Socket) -> String {
    let message = socket.events.iter().rfind(|event| event["type"] == "message").unwrap();
    message["body"]["text"].as_str().unwrap().into()
}
