//! How a failed read is reported to the caller.

use tidings_protocol::{Error, ErrorCode};

/// Logs the cause and leaves it out of the error, because it may name hosts and paths.
pub fn unavailable(cause: tidings_store::Error) -> Error {
    if let tidings_store::Error::Unreadable(_) = cause {
        return Error::unreadable();
    }
    tracing::debug!("a read failed: {cause}");
    ErrorCode::Unavailable.because("storage is not working")
}
