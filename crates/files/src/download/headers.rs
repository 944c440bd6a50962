//! What a download's request asks for, and what its answer says about the file.

use std::ops::Range;

use axum::http::{HeaderMap, HeaderName, header};
use http_range::{HttpRange, HttpRangeParseError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::content_type;

/// A browser makes a page of its own round a picture or a video, which must be able to load it.
const DISPLAY_POLICY: &str =
    "default-src 'none'; img-src 'self'; media-src 'self'; style-src 'unsafe-inline'";
const DOWNLOAD_POLICY: &str = "default-src 'none'; sandbox allow-downloads";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug, PartialEq)]
pub enum Wanted {
    /// The client's copy is current.
    Nothing,
    All,
    Part(Range<u64>),
    Beyond,
}

impl Wanted {
    /// HTTP lets a server answer with the whole file, which this does for several ranges or a malformed one.
    pub fn by(headers: &HeaderMap, tag: &str, size: u64) -> Self {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if text(header::IF_NONE_MATCH).is_some_and(|tags| tags.contains(tag)) {
            return Self::Nothing;
        }
        let range =
            text(header::RANGE).filter(|_| text(header::IF_RANGE).is_none_or(|given| given == tag));
        match range.map(|range| HttpRange::parse(range, size)).as_ref().map(Result::as_deref) {
            Some(Ok([HttpRange { length: 0, .. }]) | Err(HttpRangeParseError::NoOverlap)) => {
                Self::Beyond
            }
            Some(Ok([HttpRange { start, length }])) => Self::Part(*start..start + length),
            _ => Self::All,
        }
    }
}

pub fn of_file(
    name: &str,
    content_type: &str,
    tag: &str,
    saves: bool,
) -> [(HeaderName, String); 9] {
    let displayed = content_type::displayed_as(content_type);
    let disposition = if displayed.is_some() && !saves { "inline" } else { "attachment" };
    let policy = if displayed.is_some() { DISPLAY_POLICY } else { DOWNLOAD_POLICY };
    [
        (header::CONTENT_TYPE, displayed.unwrap_or(content_type::UNKNOWN).into()),
        (header::CONTENT_DISPOSITION, format!("{disposition}; {}", file_name(name))),
        (header::CONTENT_SECURITY_POLICY, policy.into()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::REFERRER_POLICY, "no-referrer".into()),
        (HeaderName::from_static("cross-origin-resource-policy"), "cross-origin".into()),
        // A browser asks before it uses its copy, so that a deleted file is not shown again.
        (header::CACHE_CONTROL, "private, no-cache".into()),
        (header::ETAG, tag.into()),
        (header::ACCEPT_RANGES, "bytes".into()),
    ]
}

/// The parameters of RFC 6266: the name for old clients, and then in full.
fn file_name(name: &str) -> String {
    let name = tidings_protocol::safe_file_name(name);
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() || " .-()".contains(letter) { letter } else { '_' }
    };

    let plain: String = name.chars().map(plain).collect();
    format!("filename=\"{plain}\"; filename*=UTF-8''{}", utf8_percent_encode(&name, ENCODED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_conditions_are_read_as_http_says() {
        let wanted = |size, headers: &[(&'static str, &str)]| {
            let headers = headers
                .iter()
                .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
            Wanted::by(&headers.collect(), "\"a\"", size)
        };
        for (range, expected) in [
            ("bytes=2-4", Wanted::Part(2..5)),
            ("bytes=7-", Wanted::Part(7..10)),
            ("bytes=-3", Wanted::Part(7..10)),
            ("bytes=-30", Wanted::Part(0..10)),
            ("bytes=9-18446744073709551615", Wanted::Part(9..10)),
            ("bytes=10-", Wanted::Beyond),
            ("bytes=-0", Wanted::Beyond),
            ("bytes=0-1,4-5", Wanted::All),
            ("bytes=5-2", Wanted::All),
            ("bytes=99999999999999999999-", Wanted::All),
            ("lines=1-2", Wanted::All),
        ] {
            assert_eq!(wanted(10, &[("range", range)]), expected, "{range}");
        }
        assert_eq!(wanted(0, &[("range", "bytes=-1")]), Wanted::Beyond);
        assert_eq!(wanted(10, &[("range", "bytes=2-"), ("if-range", "\"b\"")]), Wanted::All);
        assert_eq!(wanted(10, &[("if-none-match", "\"b\", W/\"a\"")]), Wanted::Nothing);
    }
}
