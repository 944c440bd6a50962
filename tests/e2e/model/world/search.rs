//! Search. The index may be behind, so the model says only what may be found.

use serde_json::Value;

use super::{Message, Outcome, World, text};

impl World {
    /// The messages that a query of one prefix may give.
    pub(super) fn findable(&self, user: &str, request: &Value) -> Outcome<Vec<Value>> {
        let is_for_one = request.get("conversation").or(request.get("to")).is_some();
        let only = is_for_one.then(|| self.find(user, request)).transpose()?;
        let chats = match &only {
            Some(chat) => vec![chat],
            None => self.own_chats(user, request)?,
        };
        let matches = |message: &Message| {
            let body = message.body(message.rev());
            let mut words = body["text"].as_str().unwrap_or_default().split(' ');
            !message.is_open() && words.any(|word| word.starts_with(text(&request["query"])))
        };
        let found = chats.into_iter().flat_map(|chat| {
            let messages = chat.readable(user).iter().filter(|message| matches(message));
            messages.map(move |message| chat.show(message, user))
        });
        Ok(found.collect())
    }
}
