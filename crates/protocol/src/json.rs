//! JSON that passes through unchanged, and JSON that is checked on the way in.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use crate::{Error, ErrorCode, limits::NESTING, portable};

/// Any JSON value, kept as the text that was sent.
#[derive(Clone)]
pub struct Json(Arc<RawValue>);

impl Json {
    pub fn parse(text: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(text.into()).map(|raw| Self(raw.into()))
    }

    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::value::to_raw_value(value).map(|raw| Self(raw.into()))
    }

    /// The body of a plain message, as the clients write it.
    pub fn of_text(text: &str) -> serde_json::Result<Self> {
        Self::of(&BTreeMap::from([("text", text)]))
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// Refuses what a recipient's parser may not read: a lone surrogate, or a number beyond a
    /// double's range. The error names `field`.
    pub fn check(&self, field: &str) -> Result<(), Error> {
        portable::check(field, self.text())
    }

    /// For optional fields: `null` is a value like any other, not an absence.
    pub(crate) fn present<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Self>, D::Error> {
        Self::deserialize(deserializer).map(Some)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// Shows only the size, so that a body cannot reach a log.
impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Json({} bytes)", self.text().len())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.0.serialize(serializer)
        } else {
            self.text().serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Box::<RawValue>::deserialize(deserializer).map(|raw| Self(raw.into()))
        } else {
            // The first release stored values that `check` refuses, and every read of one passes
            // through here.
            let text = portable::sanitized(String::deserialize(deserializer)?);
            Self::parse(text).map_err(de::Error::custom)
        }
    }
}

/// Parses one JSON object, naming the field at fault.
pub(crate) fn parse_object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Error> {
    // serde would also read an array, as the struct's fields in order.
    if !text.trim_start().starts_with('{') {
        return Err(ErrorCode::BadRequest.because("expected a JSON object"));
    }
    let cause = match serde_json::from_str(text) {
        Ok(value) => return Ok(value),
        Err(cause) => cause,
    };
    // serde quotes the offending value, which may be as long as the frame.
    let message: String = cause.to_string().chars().take(200).collect();
    if serde_json::from_str::<de::IgnoredAny>(text).is_err() {
        return Err(ErrorCode::BadRequest.because(format!("invalid JSON: {message}")));
    }
    let named = ["missing field `", "duplicate field `", "unknown field `"]
        .iter()
        .find_map(|prefix| Some(message.strip_prefix(prefix)?.split_once('`')?.0.to_owned()));
    // Tracking the path costs time, so only a failed parse pays for it.
    let field = named.or_else(|| {
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        Some(tracked.err()?.path().iter().next()?.to_string())
    });
    // serde's own words for a lone surrogate do not name it.
    check_portable(text, field.as_deref().as_slice())?;
    Err(Error { field, ..ErrorCode::BadRequest.because(message) })
}

/// Applies [`Json::check`] to these fields of an object. Other input is left for the parser to
/// refuse.
pub(crate) fn check_portable(object: &str, fields: &[&str]) -> Result<(), Error> {
    if portable::is_portable(object) {
        return Ok(());
    }
    let values: BTreeMap<String, &RawValue> = serde_json::from_str(object).unwrap_or_default();
    let mut read = values.iter().filter(|(name, _)| fields.contains(&name.as_str()));
    read.try_for_each(|(name, value)| portable::check(name, value.get()))
}

/// Reads optional text, and replaces a lone surrogate instead of failing.
pub(crate) fn sanitized_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let text = portable::sanitized(Json::deserialize(deserializer)?.text().to_owned());
    serde_json::from_str(&text).map_err(de::Error::custom)
}

/// Reads a positive time, rounded up. Anything else is none, so that it cannot void a rejection.
pub(crate) fn whole_ms<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let ms = Json::deserialize(deserializer)?.text().parse::<f64>().ok();
    Ok(ms.filter(|ms| *ms > 0.0).map(|ms| ms.ceil().min(u32::MAX.into()) as u64))
}

/// Limits the depth of nesting, which serde does not count in raw values.
pub(crate) fn check_nesting(text: &str) -> Result<(), Error> {
    // Nearly every frame has too few brackets to be too deep, and counting them is far quicker.
    let is_opening = |byte: &u8| u8::from(matches!(byte, b'[' | b'{'));
    let openings = text
        .as_bytes()
        .chunks(128)
        .map(|chunk| usize::from(chunk.iter().map(is_opening).sum::<u8>()));
    if openings.sum::<usize>() <= NESTING {
        return Ok(());
    }
    let (mut depth, mut in_string) = (0usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !in_string => {
                depth += 1;
                if depth > NESTING {
                    let message = format!("the JSON is nested more than {NESTING} levels deep");
                    return Err(ErrorCode::BadRequest.because(message));
                }
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
