//! The admin API and the demo route.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{Action, Error, Quota, Rate, UserId};

/// Reads the JSON object of an HTTP call.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Error> {
    crate::json::parse_object(body)
}

/// `GET /v1/admin/health`. `/readyz` answers with its `ready` and `problems`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Health {
    pub ready: bool,
    pub problems: Vec<String>,
    /// `embedded` or `cluster`.
    pub mode: String,
    pub nodes: Vec<Node>,
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub version: String,
    pub roles: Vec<String>,
    pub started_at: u64,
    pub connections: u64,
    pub lanes: Vec<u16>,
    pub shards: Vec<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dependency {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

/// The body of `POST /v1/admin/quota.get` and `quota.unset`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuotaName {
    pub user: UserId,
    #[serde(default = "sending")]
    pub action: Action,
}

/// The body of `POST /v1/admin/quota.set`. What is left out stays as it applies now.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QuotaSet {
    pub user: UserId,
    #[serde(default = "sending")]
    pub action: Action,
    pub rate: Option<Rate>,
    pub burst: Option<NonZeroU32>,
}

fn sending() -> Action {
    Action::Send
}

/// The quota that applies to a user: the answer of `quota.get`, `quota.set` and `quota.unset`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UserQuota {
    pub user: UserId,
    pub action: Action,
    #[serde(flatten)]
    pub quota: Quota,
    pub overridden: bool,
}

/// The answer of `POST /v1/admin/quota.list`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuotaList {
    pub defaults: std::collections::BTreeMap<Action, Quota>,
    pub overrides: Vec<UserQuota>,
}

/// The body of `POST /demo/token`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DemoLogin {
    pub user: UserId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    pub token: String,
    pub user: UserId,
    pub expires_at: u64,
}
