//! What a file claims to be, and how it may be served.

use tidings_media::Format;
use tidings_protocol::{Error, limits::CONTENT_TYPE_BYTES};

pub const UNKNOWN: &str = "application/octet-stream";

/// No browser runs any of these. Every other type is served as a download of an unknown type, so a
/// file cannot be a page, a script or a style sheet of this origin.
const DISPLAYED: &[&str] = &[
    "image/avif",
    "image/bmp",
    "image/gif",
    "image/heic",
    "image/heif",
    "image/jpeg",
    "image/png",
    "image/webp",
    "video/3gpp",
    "video/mp4",
    "video/ogg",
    "video/quicktime",
    "video/webm",
    "video/x-m4v",
    "video/x-matroska",
    "audio/aac",
    "audio/flac",
    "audio/mp4",
    "audio/mpeg",
    "audio/ogg",
    "audio/wav",
    "audio/webm",
    "audio/x-m4a",
    "audio/x-wav",
];

/// Returns the type that a new upload starts with. An empty file is complete at once, and is never examined.
pub fn check_claim(claim: &str, size: u64, is_avatar: bool) -> Result<String, Error> {
    let claim = parse(claim)?;
    if size > 0 {
        return Ok(claim);
    }
    if is_avatar || Format::named(essence(&claim)).is_some_and(Format::is_decodable) {
        return Err(Error::bad_field("size", "an empty file is no picture"));
    }
    Ok(if claim.is_empty() { UNKNOWN.into() } else { claim })
}

/// Writes the part before any parameters in lower case.
fn parse(claim: &str) -> Result<String, Error> {
    let (claim, is_token) = (claim.trim(), |text: &str| {
        !text.is_empty()
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&^_.+-".contains(&byte))
    });
    let essence = essence(claim);
    let is_valid =
        essence.split_once('/').is_some_and(|(kind, sub)| is_token(kind) && is_token(sub))
            && claim.len() <= CONTENT_TYPE_BYTES
            && claim.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if !is_valid && !claim.is_empty() {
        let why = format!(
            "`content_type` must be a type such as image/jpeg, of at most {CONTENT_TYPE_BYTES} bytes"
        );
        return Err(Error::bad_field("content_type", why));
    }
    Ok(essence.to_ascii_lowercase() + &claim[essence.len()..])
}

/// The type without its parameters.
pub fn essence(content_type: &str) -> &str {
    content_type.split(';').next().unwrap_or_default().trim_end()
}

pub fn displayed_as(content_type: &str) -> Option<&'static str> {
    DISPLAYED.iter().copied().find(|one| *one == essence(content_type))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_is_read_as_people_type_it() {
        assert_eq!(parse(" Image/JPEG ").unwrap(), "image/jpeg");
        assert_eq!(parse("AUDIO/webm ;codecs=Opus").unwrap(), "audio/webm ;codecs=Opus");
        assert_eq!(parse(" ").unwrap(), "");
        for bad in ["jpeg", "image/", "a/b/c", "a/b;\r\nx: y", "image/png,text/html", "é/é", ";"]
        {
            assert_eq!(parse(bad).unwrap_err().field.unwrap(), "content_type", "{bad}");
        }
    }

    #[test]
    fn parameters_never_reach_a_header() {
        assert_eq!(displayed_as("video/mp4;x=,text/html"), Some("video/mp4"));
        assert_eq!(["image/svg+xml", "text/html", "application/pdf"].map(displayed_as), [None; 3]);
    }
}
