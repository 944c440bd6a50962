//! The admin API and the demo route.

mod health;
pub mod import;
mod inspect;
mod quota;

pub use health::*;
pub use inspect::*;
pub use quota::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, UserId};

/// Reads the JSON object of an HTTP call.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Error> {
    crate::json::parse_object(body)
}

/// The header in which a caller says who it is, for the audit log.
pub const OPERATOR_HEADER: &str = "tidings-operator";

/// The body of `POST /demo/token`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DemoLogin {
    pub user: UserId,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub token: String,
    pub user: UserId,
    pub expires_at: u64,
}
