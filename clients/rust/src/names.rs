//! Parses names, and generates idempotency keys.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::UNIX_EPOCH,
};

use tidings_protocol::Name;

use crate::Error;

pub(crate) fn parse_name(what: &str, text: &str) -> Result<Name, Error> {
    text.parse().map_err(|cause| Error::Invalid(format!("{what} {cause}")))
}

/// Makes an idempotency key from the time and a random number. Increasing keys let the server skip
/// its duplicate check.
pub(crate) fn new_key() -> Result<Name, Error> {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    LATEST
        .fetch_max(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64, Ordering::Relaxed);
    let (micros, (_, random)) =
        (LATEST.fetch_add(1, Ordering::Relaxed), uuid::Uuid::new_v4().as_u64_pair());
    parse_name("a key", &format!("{micros:014x}{random:016x}"))
}
