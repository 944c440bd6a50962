//! The records of users, conversations, members and read marks.

use anyhow::Result;
use tidings_protocol::{
    Kind, Role,
    admin::import::{Details, User},
};

use super::fields::Fields;
use crate::collector::Definition;

pub fn user(mut fields: Fields) {
    fields.require(&["id"]);
    let (user, name, avatar) = (fields.user("id"), fields.text("name"), fields.text("avatar"));
    let (status, data) = (fields.text("status"), fields.json("data"));
    if let (true, Some(user)) = (fields.finish(), user) {
        fields.collector.user(fields.place, User { user, name, avatar, status, data });
    }
}

pub fn conversation(mut fields: Fields) {
    fields.require(&["id"]);
    let Some(external_id) = fields.id("id") else { return };
    let (place, chat) = (fields.place, fields.collector.chat(fields.place, &external_id));
    let (kind, members) = (fields.word("kind").unwrap_or(Kind::Group), fields.users("members"));
    let mut details = Details::new(external_id);
    details.created_at = fields.time("created_at").map(|micros| micros / 1000);
    if kind != Kind::Direct {
        (details.title, details.data) = (fields.text("title"), fields.json("data"));
        (details.category, details.frozen) = (fields.text("category"), fields.flag("frozen"));
    }
    if kind == Kind::Group {
        details.history = fields.word("history").unwrap_or_default();
        details.join = fields.word("join").unwrap_or_default();
        details.post = fields.word("post").unwrap_or_default();
        (details.listed, details.managed) = (fields.flag("listed"), fields.flag("managed"));
    }
    let definition = fields.finish().then_some(match kind {
        Kind::Direct => Definition::Direct,
        Kind::Group => Definition::Group(details),
        Kind::Channel => Definition::Channel(details),
    });
    fields.collector.define(place, chat, definition);
    for user in members {
        fields.collector.member(place, chat, user, Role::Member);
    }
}

pub fn member(mut fields: Fields) {
    fields.require(&["conversation", "user"]);
    let (chat, user, role) =
        (fields.chat("conversation"), fields.user("user"), fields.word("role"));
    if let (true, Some(chat), Some(user)) = (fields.finish(), chat, user) {
        fields.collector.member(fields.place, chat, user, role.unwrap_or_default());
    }
}

pub fn read_mark(mut fields: Fields) -> Result<()> {
    fields.require(&["conversation", "user"]);
    if fields.has("message") == fields.has("at") {
        fields.fail("message", "give either `message` or `at`");
    }
    let (chat, user) = (fields.chat("conversation"), fields.user("user"));
    let (message, at) = (fields.id("message"), fields.time("at"));
    let (true, Some(chat), Some(user)) = (fields.finish(), chat, user) else { return Ok(()) };
    if let Some(micros) = at {
        fields.collector.read_until(chat, user.clone(), micros);
    }
    message.map_or(Ok(()), |id| fields.collector.read_through(fields.place, chat, user, id))
}
