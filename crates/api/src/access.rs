//! What a user is told who is banned, kicked or being erased, or whose token is revoked.

use tidings_protocol::{Error, ErrorCode};
use tidings_schema::access::AccessDenial;

pub fn reason(denial: AccessDenial) -> &'static str {
    match denial {
        AccessDenial::Banned => "the user is banned",
        AccessDenial::Erasing => "the user is being erased",
        AccessDenial::Revoked => "the token has been revoked",
        AccessDenial::Kicked => "the user was kicked",
    }
}

pub fn error_for(denial: AccessDenial) -> Error {
    match denial {
        AccessDenial::Revoked => ErrorCode::Unauthorized.because(reason(denial)).at("token"),
        _ => ErrorCode::Forbidden.because(reason(denial)),
    }
}
