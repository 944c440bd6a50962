//! Streamed messages, whose `body.text` grows.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ConversationId, Json, encoding::encode};

const TEXT: &str = "text";

/// Why a streamed message ended before its author finished it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// A member or the backend sent `message.stop`.
    Requested,
    /// Its author was silent for too long, or it was open for too long.
    Abandoned,
}

/// New text of an open message.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delta {
    pub conversation: ConversationId,
    pub seq: u64,
    /// Where `text` begins in the message's `body.text`, in UTF-8 bytes.
    pub offset: u64,
    pub text: String,
}

/// Leaves out the text, which must not reach a log.
impl fmt::Debug for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Delta({} bytes at {} of {})", self.text.len(), self.offset, self.seq)
    }
}

impl Delta {
    /// Adds to `text` the part that it lacks. Returns false if text before this delta is missing.
    pub fn apply_to(&self, text: &mut String) -> bool {
        let known = (text.len() as u64).checked_sub(self.offset);
        known
            .inspect(|known| text.push_str(self.text.get(*known as usize..).unwrap_or_default()))
            .is_some()
    }
}

/// The body of a streamed message: an object whose `text` is a string. Its other values stay as written.
pub struct TextBody {
    pub text: String,
    others: BTreeMap<String, Box<RawValue>>,
}

impl TextBody {
    /// A missing `text` counts as empty.
    pub fn parse(body: &Json) -> Option<Self> {
        let mut others: BTreeMap<String, Box<RawValue>> = serde_json::from_str(body.text()).ok()?;
        let text = others.remove(TEXT).map(|raw| serde_json::from_str(raw.get()));
        Some(Self { text: text.transpose().ok()?.unwrap_or_default(), others })
    }

    pub fn is_only_text(&self) -> bool {
        self.others.is_empty()
    }

    pub fn to_json(&self) -> Json {
        #[derive(Serialize)]
        struct Body<'a> {
            text: &'a str,
            #[serde(flatten)]
            others: &'a BTreeMap<String, Box<RawValue>>,
        }
        Json::of(&Body { text: &self.text, others: &self.others }).expect("its keys are text")
    }

    /// How much a body grows by this text.
    pub fn encoded_bytes(text: &str) -> usize {
        encode(&text).len() - r#""""#.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_grows_by_its_encoded_text_and_keeps_its_other_values() {
        let opened = Json::parse(r#"{"n":123456789012345678901234567890.10}"#).unwrap();
        let mut body = TextBody::parse(&opened).unwrap();
        let (before, added) = (body.to_json().text().len(), "\"é\"\n\0");
        body.text.push_str(added);
        let expected = r#"{"text":"\"é\"\n\u0000","n":123456789012345678901234567890.10}"#;
        assert_eq!(body.to_json().text(), expected);
        assert_eq!(before + TextBody::encoded_bytes(added), expected.len());
        for other in [r#""text""#, r#"{"text":1}"#, r#"{"text":null}"#, "[]"] {
            assert!(TextBody::parse(&Json::parse(other).unwrap()).is_none(), "{other}");
        }
    }

    #[test]
    fn a_delta_adds_only_what_is_new() {
        let conversation = ConversationId(uuid::Uuid::nil());
        for (offset, new, expected) in
            [(3, "b", Some("aéb")), (0, "aébc", Some("aébc")), (0, "a", Some("aé")), (4, "c", None)]
        {
            let mut text = String::from("aé");
            let fits = Delta { conversation, seq: 1, offset, text: new.into() }.apply_to(&mut text);
            assert_eq!(fits.then_some(text.as_str()), expected);
        }
    }
}
