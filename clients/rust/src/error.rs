use tidings_protocol::{self as protocol, ErrorCode, close};

/// Why a call failed or a connection ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server said no.
    #[error(transparent)]
    Refused(#[from] protocol::Error),
    /// An argument or setting can never work. Nothing was sent.
    #[error("{0}")]
    Invalid(String),
    /// Too many calls are waiting already. Nothing was sent.
    #[error("too many calls are waiting")]
    QueueFull,
    /// The request may or may not have taken effect.
    #[error("the connection was lost before the answer came")]
    Interrupted,
    /// The request may or may not have taken effect.
    #[error("the server did not answer in time")]
    TimedOut,
    /// The app closed the client. A send may or may not have been accepted.
    #[error("the client is closed")]
    Closed,
    #[error("the server closed the connection with code {code} ({reason})")]
    ClosedByServer { code: u16, reason: String },
    #[error("{0}")]
    Network(String),
    /// The token callback failed.
    #[error("cannot get a token: {0}")]
    Token(String),
    #[error("cannot read the server's frame: {0}")]
    Unreadable(String),
    /// The app left its updates unread, so the client reconnects to fetch those that it skipped.
    #[error("updates were not read in time")]
    FellBehind,
    /// A file on this machine cannot be read or written.
    #[error("{0}")]
    File(String),
    /// The app cancelled an upload. Its message was not sent.
    #[error("the upload was cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn unreadable(cause: serde_json::Error) -> Self {
        Self::Unreadable(cause.to_string())
    }

    /// Whether trying again later can help.
    pub(crate) fn is_retryable(&self) -> bool {
        match self {
            Self::Refused(refusal) => is_retryable(refusal),
            Self::ClosedByServer { code, .. } => close::invites_reconnect(*code),
            Self::Invalid(_) | Self::Closed | Self::File(_) | Self::Cancelled => false,
            _ => true,
        }
    }

    pub(crate) fn is_token_expiry(&self) -> bool {
        matches!(self, Self::ClosedByServer { code: close::TOKEN_EXPIRED, .. })
    }
}

/// `unauthorized` is about the connection, not the request: a close code follows and decides.
pub(crate) fn is_retryable(refusal: &protocol::Error) -> bool {
    use ErrorCode::{RateLimited, Unauthorized, Unavailable};
    matches!(refusal.code, RateLimited | Unavailable | Unauthorized)
        || refusal.retry_after_ms.is_some()
}
