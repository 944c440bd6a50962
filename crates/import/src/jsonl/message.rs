//! The record of a message.

use anyhow::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use tidings_protocol::{Json, Mentions, Name, UserId, admin::import::Message, limits::NAME_BYTES};

use super::fields::{Fields, Object, parsed, scalar, users};
use crate::{
    collector::Collector, emoji, history::StoredFile, links::Strictness, problems::quoted,
};

/// Where the paths of attached files begin.
pub struct FileSource<'a> {
    pub archive: usize,
    /// Empty, or with a `/` at its end.
    pub folder: &'a str,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum File {
    Path(String),
    Described { path: String, name: Option<String>, content_type: Option<String> },
}

pub fn take(mut fields: Fields, source: &FileSource) -> Result<()> {
    fields.require(&["id", "conversation", "at"]);
    let (is_deleted, is_system) = (fields.flag("deleted"), fields.flag("system"));
    if fields.has("from") == is_system && !is_deleted {
        fields.fail("from", "give either a sender or `\"system\": true`");
    }
    match ["text", "body", "files"].map(|field| fields.has(field)) {
        [true, true, _] => fields.fail("body", "give `text` or `body`, not both"),
        [false, false, false] if !is_deleted => {
            fields.fail("text", "give `text`, `body` or `files`")
        }
        _ => {}
    }
    let (id, chat, micros) = (fields.id("id"), fields.chat("conversation"), fields.time("at"));
    let (from, text, body) = (fields.user("from"), fields.text("text"), fields.json("body"));
    let (thread, reply_to) = (fields.id("thread"), fields.id("reply_to"));
    let (mentions, reactions) =
        (fields.take("mentions", mentions), fields.take("reactions", reactions));
    let (edited_at, pinned) = (fields.time("edited_at"), fields.flag("pinned"));
    let expected =
        "a list of paths, or of objects with a `path` and perhaps a `name` and a `content_type`";
    let files = fields.take("files", |_, value| parsed::<Vec<File>>(value, expected));
    let files = files.into_iter().flatten().filter(|_| !is_deleted);
    let files = Vec::from_iter(files.filter_map(|file| find(&mut fields, source, file)));
    let (true, Some(id), Some(chat), Some(micros)) = (fields.finish(), id, chat, micros) else {
        return Ok(());
    };
    let mut message = Message {
        // Some services give a thread's first message its own id as its thread.
        thread: thread.filter(|root| *root != id),
        from,
        reply_to,
        ..Message::blank(id, micros / 1000)
    };
    if !is_deleted {
        message.body = Some(body.map_or_else(|| Json::of_text(&text.unwrap_or_default()), Ok)?);
        (message.mentions, message.reactions) = (mentions, reactions.unwrap_or_default());
        (message.edited_at, message.pinned) = (edited_at.map(|micros| micros / 1000), pinned);
    }
    fields.collector.message((fields.place, Strictness::Strict), (chat, micros), message, files)
}

/// A file that cannot be had is an error, but it leaves the message valid.
fn find(fields: &mut Fields, source: &FileSource, file: File) -> Option<StoredFile> {
    let (given, name, content_type) = match file {
        File::Path(path) => (path, None, None),
        File::Described { path, name, content_type } => (path, name, content_type),
    };
    let path = given.trim().replace('\\', "/");
    let own_name = || path.rsplit('/').next().unwrap_or_default().to_owned();
    let name = name.filter(|name| !name.trim().is_empty()).unwrap_or_else(own_name);
    let path = format!("{}{}", source.folder, path.trim_start_matches("./"));
    let file = StoredFile { archive: source.archive, path, name, content_type, size: 0 };
    let why = match fields.collector.file(file) {
        Ok(file) => return Some(file),
        Err(_) if given.contains("://") => {
            "nothing is fetched; download it, and give its path".into()
        }
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            "there is no such file".into()
        }
        Err(cause) => cause.to_string(),
    };
    // An address may have a token in its query.
    let shown = quoted(given.split('?').next().unwrap_or_default());
    fields.collector.problems.error(fields.place, "files", format!("{shown}: {why}"));
    None
}

fn mentions(collector: &mut Collector, value: &RawValue) -> Result<Mentions, String> {
    match scalar(value) {
        Ok(word) if word.trim().eq_ignore_ascii_case("all") => Ok(Mentions::All),
        _ => users(collector, value).map(Mentions::Users),
    }
}

fn reactions(collector: &mut Collector, value: &RawValue) -> Result<Vec<(Name, UserId)>, String> {
    if value.get() == "[]" {
        return Ok(Vec::new());
    }
    let mut all = Vec::new();
    for (given, reactors) in parsed::<Object>(value, r#"an object such as {"👍": ["bob"]}"#)?.0 {
        let name = given.trim().strip_prefix(':').and_then(|name| name.strip_suffix(':'));
        let reaction = name.and_then(emoji::named).unwrap_or(given.trim());
        let reaction: Name = (reaction.parse().ok().filter(|_| reaction.len() <= NAME_BYTES))
            .ok_or_else(|| format!("a reaction has 1 to {NAME_BYTES} bytes"))?;
        all.extend(users(collector, reactors)?.into_iter().map(|user| (reaction.clone(), user)));
    }
    Ok(all)
}
