//! A message as the index sees it.

use tidings_protocol::{ConversationId, UserId, search::Has};
use tidings_schema::{Timestamp, record::Message};
use xxhash_rust::xxh3::xxh3_64;

use crate::text::{
    content::Text,
    words::{fold, words_of},
};

/// The bits of an id below its milliseconds.
const SUBSECOND_BITS: u32 = 22;

/// Stands for a conversation. A collision only adds candidates, which the gateway then drops.
pub type ConversationKey = u64;

pub struct Document {
    pub conversation: ConversationKey,
    pub seq: u64,
    pub time: u64,
    /// It is a hash, so that the index holds no name.
    pub sender: Option<u64>,
    pub has: Vec<Has>,
    /// The folded words of all its texts.
    pub words: String,
    /// How many words it has, up to the most that the type holds.
    pub length: u8,
}

impl Document {
    /// `None` for a message that is deleted, or still being streamed.
    pub fn new(
        (conversation, seq): (ConversationKey, u64),
        message: &Message,
        texts: &[Text],
    ) -> Option<Self> {
        if message.is_deleted() || message.is_open() {
            return None;
        }
        // Three spaces come between two texts, so no phrase runs from one into the next.
        let words = Vec::from_iter(texts.iter().map(|one| fold(&one.text))).join(" ");
        let has_type =
            |kind| message.attachments.iter().any(|it| it.content_type.starts_with(kind));
        let has = [
            (Has::File, !message.attachments.is_empty()),
            (Has::Image, has_type("image/")),
            (Has::Video, has_type("video/")),
            (Has::Audio, has_type("audio/")),
            (Has::Link, texts.iter().any(|one| has_link(&one.text))),
        ];
        Some(Self {
            conversation,
            seq,
            time: time_of(message.timestamp()),
            sender: message.from.user().map(sender_key),
            has: has.into_iter().filter_map(|(kind, has)| has.then_some(kind)).collect(),
            length: words_of(&words).take(u8::MAX.into()).count() as u8,
            words,
        })
    }
}

pub fn conversation_key(conversation: ConversationId) -> ConversationKey {
    let (high, low) = conversation.0.as_u64_pair();
    high ^ low
}

pub fn sender_key(user: &UserId) -> u64 {
    xxh3_64(user.as_bytes())
}

/// The lowest `time` of a millisecond.
pub fn first_time_at(unix_ms: u64) -> u64 {
    unix_ms.saturating_mul(1 << SUBSECOND_BITS)
}

/// One number that orders messages by their time, and within a millisecond by their ids.
fn time_of(Timestamp { unix_ms, id }: Timestamp) -> u64 {
    first_time_at(unix_ms) | (id.0 % (1 << SUBSECOND_BITS))
}

fn has_link(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let begins_word = |at| !text[..at].ends_with(|letter: char| letter.is_ascii_alphanumeric());
    let mut hosts = text.match_indices("www.").filter(|(at, _)| begins_word(*at));
    text.contains("http://")
        || text.contains("https://")
        || hosts.any(|(at, www)| text[at + www.len()..].starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_has_a_scheme_or_begins_with_www() {
        for text in ["LINK HTTPS://EXAMPLE.COM", "(http://a)", "见www.example.com", "Www.é.fr"] {
            assert!(has_link(text), "{text}");
        }
        for text in ["awww.so cute", "www. then", "www.", "ftp://a", "example.com"] {
            assert!(!has_link(text), "{text}");
        }
    }
}
