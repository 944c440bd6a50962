//! WebSocket close codes.

pub const PROTOCOL_ERROR: u16 = 1002;
pub const INVALID_TEXT: u16 = 1007;
pub const FRAME_TOO_LARGE: u16 = 1009;
pub const DRAINING: u16 = 1012;
pub const OVERLOADED: u16 = 1013;
pub const TOKEN_EXPIRED: u16 = 4001;
pub const TIMED_OUT: u16 = 4002;
pub const FLOODING: u16 = 4003;
pub const BAD_TOKEN: u16 = 4500;
pub const BANNED: u16 = 4501;
/// Also sent for a kick.
pub const EVICTED: u16 = 4502;

/// The range decides, so that an old client handles a new code correctly.
pub fn invites_reconnect(code: u16) -> bool {
    !(4500..=4999).contains(&code)
}
