//! What `message.search` takes and gives.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{encoding::is_default, event::Message};

/// Something that a message must have. Each but `link` is a kind of attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Has {
    File,
    Image,
    Video,
    Audio,
    Link,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchOrder {
    #[default]
    Newest,
    Relevance,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchResults {
    pub messages: Vec<SearchHit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
    /// Some matches may be missing, because an index is being built or cannot be reached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete: bool,
}

/// A message that matches, and where it does.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SearchHit {
    #[serde(flatten)]
    pub message: Message,
    pub highlights: Vec<Highlight>,
}

/// serde cannot read a body's raw JSON through `flatten`, so the text is read once for each half.
impl<'de> Deserialize<'de> for SearchHit {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Rest {
            highlights: Vec<Highlight>,
        }
        let json = crate::Json::deserialize(deserializer)?;
        let read = || {
            let Rest { highlights } = serde_json::from_str(json.text())?;
            serde_json::Result::Ok(Self { message: serde_json::from_str(json.text())?, highlights })
        };
        read().map_err(serde::de::Error::custom)
    }
}

/// One text of a message that has some of the query's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Highlight {
    /// The text's path in the message, such as `body.text` or `attachments.0.name`.
    pub field: String,
    /// Joined, they are the text, or for a long one an excerpt with `…` where it is cut.
    pub parts: Vec<HighlightPart>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HighlightPart {
    /// Plain text, never markup.
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub matched: bool,
}
