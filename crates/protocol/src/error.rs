use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    LimitReached,
    RateLimited,
    /// The outcome is unknown: retry with the same key.
    Unavailable,
    /// A code from a newer server.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

impl ErrorCode {
    /// Every code that this release sends.
    pub const ALL: [Self; 9] = [
        Self::BadRequest,
        Self::Unauthorized,
        Self::Forbidden,
        Self::NotFound,
        Self::Conflict,
        Self::TooLarge,
        Self::LimitReached,
        Self::RateLimited,
        Self::Unavailable,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRequest => "bad_request",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::TooLarge => "too_large",
            Self::LimitReached => "limit_reached",
            Self::RateLimited => "rate_limited",
            Self::Unavailable => "unavailable",
            Self::Unknown => "unknown",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), field: None, retry_after_ms: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{}: {message}", code.as_str())]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

impl Error {
    /// The error for a request that needs damaged data. Other requests still work.
    pub fn unreadable() -> Self {
        ErrorCode::Unavailable.because("a stored record that this needs cannot be read")
    }

    pub fn bad_field(field: &str, message: impl Into<String>) -> Self {
        ErrorCode::BadRequest.because(message).at(field)
    }

    pub fn rate_limited(retry_after: Duration) -> Self {
        // Rounded up: a client that waits exactly this long must succeed.
        let retry_after_ms = Some(retry_after.as_nanos().div_ceil(1_000_000).max(1) as u64);
        Self { retry_after_ms, ..ErrorCode::RateLimited.because("the rate limit is used up") }
    }

    /// Names the quota, for one that the kind of request does not imply.
    pub fn used_up(quota: Action, retry_after: Duration) -> Self {
        let message = format!("the `{}` quota is used up", quota.as_str());
        Self { message, ..Self::rate_limited(retry_after) }
    }

    pub fn at(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }
}
