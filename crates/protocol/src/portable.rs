//! Values that JSON's grammar allows, but that common parsers refuse.
//!
//! One such value would stop a recipient from ever reading the frame that holds it.

use std::{iter, ops::Range};

use crate::Error;

const ESCAPE_BYTES: usize = r"\u0000".len();
/// A number without an exponent needs more digits than this to overflow.
const SAFE_DIGITS: usize = f64::MAX_10_EXP as usize;

#[derive(Clone, Copy)]
enum Unportable {
    LoneSurrogate,
    HugeNumber,
}

pub fn is_portable(json: &str) -> bool {
    unportable_values(json).next().is_none()
}

/// `json` is the value of `field`.
pub fn check(field: &str, json: &str) -> Result<(), Error> {
    let what = match unportable_values(json).next() {
        None => return Ok(()),
        Some((_, Unportable::LoneSurrogate)) => {
            "a lone surrogate, which is half of an emoji or the like"
        }
        Some((_, Unportable::HugeNumber)) => {
            "a number beyond the range of a double; send it as a string"
        }
    };
    Err(Error::bad_field(field, format!("`{field}` holds {what}")))
}

/// A lone surrogate becomes U+FFFD, and a huge number a string of its digits.
pub fn sanitized(json: String) -> String {
    if is_portable(&json) {
        return json;
    }
    let (mut sanitized, mut copied) = (String::with_capacity(json.len()), 0);
    for (span, kind) in unportable_values(&json) {
        sanitized.push_str(&json[copied..span.start]);
        copied = span.end;
        match kind {
            Unportable::LoneSurrogate => sanitized.push_str(r"\ufffd"),
            Unportable::HugeNumber => sanitized.extend(["\"", &json[span], "\""]),
        }
    }
    sanitized + &json[copied..]
}

/// Finds the unportable values in order. Each span is ASCII, even if the text is not JSON.
fn unportable_values(json: &str) -> impl Iterator<Item = (Range<usize>, Unportable)> {
    let (bytes, mut at, mut in_string) = (json.as_bytes(), 0, false);
    iter::from_fn(move || {
        loop {
            if in_string {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
            }
            let (length, kind) = match bytes.get(at)? {
                b'"' => {
                    in_string = !in_string;
                    (1, None)
                }
                b'\\' => escape(&bytes[at..]),
                b'-' | b'0'..=b'9' => number(json.get(at..)?),
                _ => (1, None),
            };
            at += length;
            if let Some(kind) = kind {
                return Some((at - length..at, kind));
            }
        }
    })
}

/// The length of the escape that begins `bytes`. A surrogate pair counts as one.
fn escape(bytes: &[u8]) -> (usize, Option<Unportable>) {
    let code_unit = |at: usize| {
        let digits = bytes.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match code_unit(0) {
        Some(0xd800..0xdc00) if matches!(code_unit(ESCAPE_BYTES), Some(0xdc00..0xe000)) => {
            (2 * ESCAPE_BYTES, None)
        }
        Some(0xd800..0xe000) => (ESCAPE_BYTES, Some(Unportable::LoneSurrogate)),
        _ => (2, None),
    }
}

/// The length of the number that begins `text`.
fn number(text: &str) -> (usize, Option<Unportable>) {
    let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let number = &text[..text.bytes().take_while(is_part).count()];
    let may_overflow = number.len() > SAFE_DIGITS || number.contains(['e', 'E']);
    let overflows = may_overflow && number.parse().is_ok_and(f64::is_infinite);
    (number.len(), overflows.then_some(Unportable::HugeNumber))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_every_parser_reads_is_left_alone() {
        let largest_power = format!("1{}", "0".repeat(308));
        for json in [
            r#""\ud83d\ude00 \uD83D\uDE00 😀 \u00e9 \ud7ff\ue000""#,
            r#"["\\ud83d", "1e999", "\"1e999", true, false]"#,
            "[1.7976931348623157e308, -1E+308, 1e-999, 0e999, 123456789012345678901234567890]",
            &largest_power,
        ] {
            assert_eq!((check("body", json), &*sanitized(json.into())), (Ok(()), json));
        }
    }

    #[test]
    fn each_unportable_value_is_refused_and_can_be_sanitized() {
        let too_long = "9".repeat(309);
        for (json, expected) in [
            (r#""\ud83d""#, r#""\ufffd""#),
            (r#""名\uDE00\ud83d名""#, r#""名\ufffd\ufffd名""#),
            (r#""\ud83d\ud83d\ude00\\\udfff""#, r#""\ufffd\ud83d\ude00\\\ufffd""#),
            (r#"{"\ud800":["\ud83d","\ude00"]}"#, r#"{"\ufffd":["\ufffd","\ufffd"]}"#),
            (r#"{"\\":1e999,"b":[-1.8E+308,2]}"#, r#"{"\\":"1e999","b":["-1.8E+308",2]}"#),
            (&too_long, &format!("\"{too_long}\"")),
        ] {
            assert_eq!(check("data", json).unwrap_err().field.as_deref(), Some("data"), "{json}");
            assert_eq!(sanitized(json.into()), expected);
            serde_json::from_str::<serde_json::Value>(expected).unwrap();
        }
    }
}
