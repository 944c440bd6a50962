//! The parts of Slack's JSON that an import uses.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tidings_protocol::sanitized_json;

use crate::{
    archive::Archive,
    problems::{Place, Problems, json_cause},
    text,
};

/// One file is held in memory at a time.
const FILE_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
pub struct User {
    pub id: String,
    pub name: Option<String>,
    pub real_name: Option<String>,
    pub profile: Option<Profile>,
    pub deleted: Option<bool>,
    pub is_admin: Option<bool>,
    pub is_bot: Option<bool>,
    /// A guest.
    pub is_restricted: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct Profile {
    pub email: Option<String>,
    pub real_name: Option<String>,
    pub display_name: Option<String>,
    /// A bot has only this.
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct Conversation {
    pub id: String,
    pub name: Option<String>,
    /// Unix seconds, which old exports put in quotes.
    pub created: Option<Value>,
    pub creator: Option<String>,
    pub members: Option<Vec<String>>,
    pub is_archived: Option<bool>,
    pub is_private: Option<bool>,
    pub topic: Option<Described>,
    pub purpose: Option<Described>,
    pub pins: Option<Vec<Pin>>,
}

#[derive(Deserialize)]
pub struct Described {
    pub value: Option<String>,
}

#[derive(Deserialize)]
pub struct Pin {
    /// The message's `ts`.
    pub id: Option<String>,
}

#[derive(Deserialize)]
pub struct Message {
    pub ts: String,
    pub subtype: Option<String>,
    pub user: Option<String>,
    pub user_profile: Option<Profile>,
    pub bot_id: Option<String>,
    pub bot_profile: Option<Profile>,
    pub username: Option<String>,
    pub text: Option<String>,
    pub thread_ts: Option<String>,
    pub edited: Option<Edited>,
    pub reactions: Option<Vec<Reaction>>,
    pub pinned_to: Option<Vec<String>>,
    pub files: Option<Vec<File>>,
    /// Until 2018 a message had one file, and a comment on it was a message of its own kind.
    pub file: Option<File>,
    pub comment: Option<Comment>,
    /// Cards from bots, previews of links, and shared messages.
    pub attachments: Option<Vec<Value>>,
    pub blocks: Option<Value>,
}

#[derive(Deserialize)]
pub struct Edited {
    pub ts: Option<String>,
}

#[derive(Deserialize)]
pub struct Comment {
    pub user: Option<String>,
}

#[derive(Deserialize)]
pub struct Reaction {
    pub name: String,
    pub users: Option<Vec<String>>,
    pub count: Option<usize>,
}

#[derive(Deserialize)]
pub struct File {
    pub id: Option<String>,
    pub name: Option<String>,
    pub title: Option<String>,
    pub mimetype: Option<String>,
    pub mode: Option<String>,
    pub size: Option<Value>,
    /// For a file of Slack's own it has a token, which must reach no message.
    pub url_private: Option<String>,
}

/// The valid records of a file, each with the line on which it begins.
pub fn list<T: DeserializeOwned>(
    problems: &mut Problems,
    archive: &mut Archive,
    name: &str,
) -> Vec<(Place, T)> {
    let file = problems.file(archive.label(name));
    let bytes = archive.text_file(name).map_err(|cause| cause.to_string());
    let text = match bytes.and_then(|bytes| text::read_whole(bytes, FILE_BYTES)) {
        Ok(text) => text,
        Err(why) => {
            problems.error(file, "", why);
            return Vec::new();
        }
    };
    let raw = serde_json::from_str::<Vec<&RawValue>>(&text).unwrap_or_else(|cause| {
        let why = if cause.is_data() { "expected a list".into() } else { json_cause(&cause) };
        problems.error(file.at(cause.line() as u64), "", format!("invalid JSON: {why}"));
        Vec::new()
    });
    let (mut line, mut counted, mut records) = (1, 0, Vec::new());
    for raw in raw {
        let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        match serde_json::from_str(raw.get()).or_else(|_| with_field(raw.get())) {
            Ok(record) => records.push((file.at(line), record)),
            Err(wrong) => {
                let (field, cause) = (wrong.path().to_string(), wrong.into_inner());
                let place = file.at(line + (cause.line() as u64).saturating_sub(1));
                problems.error(place, field.trim_matches('.'), json_cause(&cause));
            }
        }
    }
    records
}

/// The slow way, which names the field at fault. It also mends a text that Slack has cut in the
/// middle of an emoji.
fn with_field<T: DeserializeOwned>(
    json: &str,
) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    let json = sanitized_json(json.to_owned());
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json))
}
