//! What a notification says about a message. It does no I/O.

use serde::Deserialize;
use tidings_protocol::tenant;
use tidings_schema::record::{Message, Profile};

/// No lock screen shows more. Each service's own limit in bytes may cut it further.
const PREVIEW_CHARACTERS: usize = 500;

/// A body can be any JSON. These two shapes have a text.
#[derive(Deserialize)]
#[serde(untagged)]
enum Body {
    Text(String),
    /// This comes before `Object`, which serde would also read from an array.
    Array(#[expect(dead_code, reason = "only its shape counts")] Vec<serde::de::IgnoredAny>),
    Object {
        text: String,
    },
}

/// The start of the message's text, or else the names of its files.
pub fn preview(message: &Message) -> Option<String> {
    let text = match serde_json::from_str(message.body.as_ref()?.text()) {
        Ok(Body::Text(text) | Body::Object { text }) if !text.trim().is_empty() => text,
        _ => Vec::from_iter(message.attachments.iter().map(|file| file.name.as_str())).join(", "),
    };
    let mut characters = text.trim().chars();
    let mut preview = String::from_iter(characters.by_ref().take(PREVIEW_CHARACTERS));
    preview.extend(characters.next().map(|_| '…'));
    Some(preview).filter(|preview| !preview.is_empty())
}

pub fn sender_name(sender: &str, profile: Option<Profile>, has_tenants: bool) -> String {
    let subject = tenant::split(sender).filter(|_| has_tenants).map(|(_, subject)| subject);
    profile.and_then(|profile| profile.name).unwrap_or_else(|| subject.unwrap_or(sender).into())
}

#[cfg(test)]
mod tests {
    use tidings_protocol::{EventId, Json};

    use super::*;

    fn preview_of(body: &str) -> Option<String> {
        preview(&Message { body: Some(Json::parse(body).unwrap()), ..Message::blank(EventId(1)) })
    }

    #[test]
    fn only_a_text_or_a_field_of_that_name_is_shown() {
        for body in [r#"" Hi\n""#, r#"{"n":[1],"text":"Hi"}"#] {
            assert_eq!(preview_of(body).as_deref(), Some("Hi"));
        }
        for body in [r#"["Hi"]"#, r#"{"secret":"Hi"}"#, r#"{"text":5}"#, r#"" ""#, "null", "7"] {
            assert_eq!(preview_of(body), None, "{body}");
        }
    }

    #[test]
    fn a_long_text_is_cut_at_a_character() {
        let cut = |count| preview_of(&format!("\"{}\"", "😀".repeat(count))).unwrap();
        assert_eq!((cut(500), cut(501)), ("😀".repeat(500), "😀".repeat(500) + "…"));
    }

    #[test]
    fn a_name_has_no_tenant() {
        assert_eq!([true, false].map(|has| sender_name("acme/al", None, has)), ["al", "acme/al"]);
    }
}
