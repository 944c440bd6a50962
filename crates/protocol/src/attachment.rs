//! The files of a message.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use uuid::Uuid;

/// One use of a file: in a message, or as an avatar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct AttachmentId(pub Uuid);

impl AttachmentId {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl<'de> Deserialize<'de> for AttachmentId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "expected an attachment's id, which is a UUID that the server gave";
        Uuid::deserialize(deserializer).map(Self).map_err(|_| de::Error::custom(expected))
    }
}

impl fmt::Display for AttachmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for AttachmentId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    pub attachment: AttachmentId,
    /// Any text, as the sender gave it. It is not safe as a path.
    pub name: String,
    /// In bytes.
    pub size: u64,
    pub content_type: String,
    /// Of a picture, in pixels, as it is shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub height: Option<u32>,
    /// A few pixels of the picture, as a `data:` URL, to stretch until the thumbnail is there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<String>,
}

/// Where a file can be fetched for a short time. A URL that begins with `/` is on this server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Download {
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thumbnail_url: Option<String>,
    /// In Unix milliseconds.
    pub expires_at: u64,
    /// The time left until `expires_at`, for a device whose clock is wrong.
    pub expires_in_ms: u64,
}

/// A file with its URLs, as the backend is shown it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DownloadableFile {
    #[serde(flatten)]
    pub attachment: Attachment,
    #[serde(flatten)]
    pub download: Download,
}

/// Makes an attachment's name safe as one file's name, on any system and in a terminal.
pub fn safe_file_name(name: &str) -> String {
    /// What file systems allow, less some room for a prefix or a number.
    const BYTES: usize = 200;
    let is_unsafe = |letter: char| {
        letter.is_control()
            || r#"/\:*?"<>|"#.contains(letter)
            // These reverse the text, which can disguise an extension.
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let name = name.replace(is_unsafe, "_");
    let name = name.trim_matches(|letter: char| letter == '.' || letter.is_whitespace());
    let extension =
        name.rfind('.').map(|dot| &name[dot..]).filter(|end| end.len() <= 16).unwrap_or_default();
    let stem = &name[..name.len() - extension.len()];
    let stem = &stem[..stem.floor_char_boundary(BYTES - extension.len())];
    format!("{}{extension}", if stem.is_empty() { "file" } else { stem })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_safe_name_is_one_visible_file_and_keeps_its_extension() {
        assert_eq!(safe_file_name("../../.ssh/config"), "_.._.ssh_config");
        assert_eq!(safe_file_name("a\"b\r\n\u{202e}gpj.exe"), "a_b___gpj.exe");
        assert_eq!(safe_file_name(" .. "), "file");
        assert_eq!(safe_file_name("отчёт 年度.pdf"), "отчёт 年度.pdf");
        assert_eq!(safe_file_name(&("写".repeat(300) + ".jpeg")), "写".repeat(65) + ".jpeg");
    }
}
