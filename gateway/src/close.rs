//! Why the server closes a connection.

use tidings_protocol::close;

/// A close code and its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Close(pub u16, pub &'static str);

impl Close {
    pub const DRAINING: Self = Self(close::DRAINING, "the server is shutting down");
    pub const FULL: Self = Self(close::OVERLOADED, "the server has too many connections");
    pub const UNAVAILABLE: Self = Self(close::OVERLOADED, "the server cannot reach its storage");
    pub const EXPIRED: Self = Self(close::TOKEN_EXPIRED, "the token has expired");
    pub const NO_HELLO: Self = Self(close::TIMED_OUT, "no hello in time");
    pub const IDLE: Self = Self(close::TIMED_OUT, "the client has been silent for too long");
    pub const FLOODING: Self = Self(close::FLOODING, "too many frames");
    pub const BAD_TOKEN: Self = Self(close::BAD_TOKEN, "the token is not valid");
    pub const NO_KEYS: Self = Self(close::OVERLOADED, "the server cannot fetch the keys of tokens");
    pub const EVICTED: Self =
        Self(close::EVICTED, "this user has too many connections, and this was the oldest");
    pub const TOO_LARGE: Self = Self(close::FRAME_TOO_LARGE, "a frame may be at most 65536 bytes");
    pub const TOO_MANY_FRAGMENTS: Self =
        Self(close::FRAME_TOO_LARGE, "a frame may have at most 4096 fragments");
    pub const NOT_UTF8: Self = Self(close::INVALID_TEXT, "a text frame must be UTF-8");
    pub const PROTOCOL_ERROR: Self =
        Self(close::PROTOCOL_ERROR, "the WebSocket protocol was broken");
}
