//! The result of checking a token: a login, or a rejection.

use tidings_protocol::{Error, ErrorCode, UserId};

pub const MALFORMED: Rejection =
    Rejection::Invalid("the token must be a JWT that is signed with HS256, RS256, ES256 or EdDSA");

#[derive(Debug, PartialEq)]
pub struct Login {
    pub user: UserId,
    pub expires_at: u64,
    /// The `iat`, in milliseconds.
    pub issued_at: Option<u64>,
    /// These two claims are read only if they may fill a profile.
    pub name: Option<String>,
    pub picture: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejection {
    Expired,
    Invalid(&'static str),
    /// The JWKS cannot be fetched, so the token may be good or bad.
    KeysUnreachable,
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        let message = match rejection {
            Rejection::Expired => "the token has expired",
            Rejection::Invalid(why) => why,
            Rejection::KeysUnreachable => {
                return ErrorCode::Unavailable
                    .because("the server cannot fetch the keys of tokens");
            }
        };
        ErrorCode::Unauthorized.because(message).at("token")
    }
}
