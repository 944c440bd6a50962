//! How an attempt went.

use std::time::Duration;

/// A `reason` is short and safe to log. It holds no token, and no free text from an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Sent,
    /// The token is dead. APNs says since when.
    Gone {
        reason: String,
        since_ms: Option<u64>,
    },
    /// It would fail again for this device or payload, but the token may be good.
    Refused {
        reason: String,
    },
    /// This one device must wait, which says nothing of the service.
    Throttled {
        reason: String,
        retry_after: Option<Duration>,
    },
    /// The service or this server's credentials fail.
    Down {
        reason: String,
        retry_after: Option<Duration>,
    },
}

impl Outcome {
    pub(crate) fn refused(reason: impl Into<String>) -> Self {
        Self::Refused { reason: reason.into() }
    }

    pub(crate) fn down(reason: impl Into<String>) -> Self {
        Self::Down { reason: reason.into(), retry_after: None }
    }
}
