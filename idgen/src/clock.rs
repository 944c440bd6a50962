use std::time::{SystemTime, UNIX_EPOCH};

/// The wall clock. Only the edges read it; rules take the time as an argument.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    offset_ms: i64,
}

impl Clock {
    /// A clock that is wrong by a fixed amount, to test skew without changing the machine's clock.
    pub fn offset_by(offset_ms: i64) -> Self {
        Self { offset_ms }
    }

    /// Unix milliseconds.
    pub fn now_ms(self) -> u64 {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        (since.as_millis() as u64).saturating_add_signed(self.offset_ms)
    }
}
