//! One message, with every version that it has had.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Moment;

#[derive(Clone)]
pub struct Message {
    pub seq: usize,
    pub from: String,
    /// The `message.send` that made it.
    pub request: Value,
    /// The message to which it is a reply.
    pub root: Option<usize>,
    pub is_behind: bool,
    /// By `rev`.
    pub versions: Vec<Version>,
    /// If it was streamed, its text at the start and after each append.
    pub texts: Vec<(Moment, String)>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Version {
    pub moment: Moment,
    /// `None` once deleted.
    pub body: Option<Value>,
    pub edited: Option<Moment>,
    /// By reaction and user, whether others may see the user's name.
    pub reactions: BTreeMap<String, BTreeMap<String, bool>>,
    pub mentions: Value,
    pub thread: Value,
    pub pinned: Option<Moment>,
    pub streaming: Streaming,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Streaming {
    #[default]
    Never,
    Open,
    Finished,
    Stopped,
}

impl Version {
    pub fn stopped(&self) -> Option<&'static str> {
        (self.streaming == Streaming::Stopped).then_some("requested")
    }
}

impl Message {
    pub fn sent(&self) -> Moment {
        self.versions[0].moment
    }

    pub fn rev(&self) -> usize {
        self.versions.len() - 1
    }

    pub fn latest(&self) -> &Version {
        &self.versions[self.rev()]
    }

    pub fn is_deleted(&self) -> bool {
        self.latest().body.is_none()
    }

    pub fn is_open(&self) -> bool {
        self.latest().streaming == Streaming::Open
    }

    /// All the text that was streamed, whatever has become of the body since.
    pub fn streamed_text(&self) -> &str {
        self.texts.last().map_or("", |(_, text)| text)
    }

    /// An open version has all the text so far.
    pub fn body(&self, rev: usize) -> Value {
        let mut body = json!(self.versions[rev].body);
        if self.versions[rev].streaming == Streaming::Open {
            body["text"] = json!(self.streamed_text());
        }
        body
    }

    pub fn rev_at(&self, moment: Moment) -> usize {
        self.versions.iter().rposition(|version| version.moment <= moment).unwrap()
    }
}
