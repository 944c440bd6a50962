//! Parsers for the values that several flags take.

use std::{net::SocketAddr, time::Duration};

pub fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim().to_ascii_lowercase().replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| {
        "expected an IP address and a port, such as 127.0.0.1:7400 or [::]:7400".into()
    })
}

/// A time of at most ten years, which is also the longest that the database lets a row live.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim())
        .map_err(|cause| format!("{cause}; write it like 500ms, 10s, 1h or 30d"))?;
    if duration.as_secs() > 3660 * 86_400 {
        Err("the longest time is ten years".into())
    } else {
        Ok(duration)
    }
}

/// Like [`duration`], but at least 10 ms, for timeouts and intervals.
pub fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| duration.as_millis() >= 10)
        .ok_or_else(|| "the shortest time is 10ms".into())
}

pub fn size(text: &str) -> Result<u64, String> {
    let bytes = tidings_protocol::parse_amount(text).map(Into::into);
    bytes.ok_or_else(|| {
        "expected a whole number of bytes, KiB, MiB or GiB above zero, such as 100MiB".into()
    })
}

/// People put spaces after commas, and a comma at the end.
pub fn listed(items: &[String]) -> Vec<String> {
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}
