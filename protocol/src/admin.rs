//! The admin API and the demo route.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, Error, Quota, Rate, UserId};

/// Reads the JSON object of an HTTP call.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Error> {
    crate::json::parse_object(body)
}

/// `GET /v1/admin/health`. `/readyz` answers with its `ready` and `problems`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub ready: bool,
    pub problems: Vec<String>,
    /// `embedded` or `cluster`.
    pub mode: String,
    pub nodes: Vec<Node>,
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub version: String,
    pub roles: Vec<String>,
    pub started_at: u64,
    pub connections: u64,
    pub lanes: Vec<u16>,
    pub shards: Vec<u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

/// The body of `POST /v1/admin/quota.get` and `quota.unset`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaName {
    pub user: UserId,
    #[serde(default = "sending")]
    pub action: Action,
}

/// The body of `POST /v1/admin/quota.set`. What is left out stays as it applies now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UserQuota {
    pub user: UserId,
    pub action: Action,
    #[serde(flatten)]
    pub quota: Quota,
    pub overridden: bool,
}

/// The answer of `POST /v1/admin/quota.list`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct QuotaList {
    pub defaults: std::collections::BTreeMap<Action, Quota>,
    pub overrides: Vec<UserQuota>,
}

/// The answer of `GET /v1/admin/webhooks`, over all nodes and at most a second or two old.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Webhooks {
    /// Events that the endpoint has not taken yet.
    pub backlog: u64,
    /// Messages that have not been checked for `message.undelivered` yet.
    pub unchecked: u64,
    /// Events that were given up, ever, because they grew too old or too many.
    pub dropped: u64,
    /// Why calls are failing, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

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
