//! The rules for a token's claims, whichever key signed it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tidings_protocol::UserId;

use super::login::{Login, Rejection};

/// Allows for a signer whose clock is ahead of ours. `exp` has no such leeway.
const NOT_BEFORE_LEEWAY_MS: u64 = 60_000;
/// The year 33658. A time this late was written in milliseconds by mistake: any date after 2001
/// lands beyond it when its milliseconds are read as seconds.
const IMPLAUSIBLE_TIME_MS: u64 = 1_000_000_000_000_000;
pub const LATEST_MS: u64 = IMPLAUSIBLE_TIME_MS - 1;

/// The values stay unparsed, so that a numeric user id of any size keeps its digits.
pub type Claims = BTreeMap<String, Box<RawValue>>;

#[derive(Default)]
pub struct ClaimRules {
    pub issuers: Vec<String>,
    pub audiences: Vec<String>,
    pub allows_no_audience: bool,
    /// The name of a top-level claim. A dot in it does not select a nested field.
    pub user_claim: String,
}

impl ClaimRules {
    /// The claims of a new token. `iat` and `exp` are in seconds.
    pub(crate) fn claims_for(&self, user: &UserId, iat: u64, exp: u64) -> Value {
        let mut claims = json!({&self.user_claim: user, "iat": iat, "exp": exp});
        for (name, accepted) in [("iss", &self.issuers), ("aud", &self.audiences)] {
            if let Some(first) = accepted.first() {
                claims[name] = json!(first);
            }
        }
        claims
    }
}

/// Which apps a signing key may serve.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyScope {
    /// The secret signs for this app alone, so `iss` and `aud` are checked only if they have a rule.
    ThisApp,
    /// A public key may belong to a provider that signs for other apps too. So a token
    /// that names an issuer or an audience passes only if the rules list it.
    AnyApp,
}

pub struct ClaimChecker {
    pub rules: ClaimRules,
    no_user_message: &'static str,
}

impl ClaimChecker {
    pub fn new(rules: ClaimRules) -> Self {
        let no_user_message = format!(
            "the token's `{}` must name the user, as an integer or as text of 1 to 128 bytes",
            rules.user_claim
        );
        // The message is leaked so that `Rejection` can stay `Copy`. It is made once per server.
        Self { rules, no_user_message: no_user_message.leak() }
    }

    pub fn check(&self, claims: &Claims, scope: KeyScope, now_ms: u64) -> Result<Login, Rejection> {
        let claim = |name: &str| claims.get(name).map(|raw| raw.get());
        let ClaimRules { issuers, audiences, allows_no_audience, .. } = &self.rules;
        let passes = |name: &str, accepted: &[String], is_optional: bool| match claim(name) {
            None | Some("null") => is_optional || accepted.is_empty(),
            Some(_) if accepted.is_empty() => scope == KeyScope::ThisApp,
            Some(json) => contains_any(json, accepted),
        };
        if !passes("iss", issuers, false) {
            return Err(Rejection::Invalid(
                "the token's `iss` is missing, or is not in this server's --jwt-issuer",
            ));
        }
        if !passes("aud", audiences, *allows_no_audience) {
            return Err(Rejection::Invalid(
                "the token's `aud` is missing, or is not in this server's --jwt-audience",
            ));
        }
        let user = claim(&self.rules.user_claim).and_then(user);
        let user = user.ok_or(Rejection::Invalid(self.no_user_message))?;
        let expires_at =
            millis(claim("exp"))?.ok_or(Rejection::Invalid("the token has no `exp`"))?;
        let issued_at = millis(claim("iat"))?;
        // Such a token would never expire, or could never be revoked.
        if expires_at.max(issued_at.unwrap_or(0)) >= IMPLAUSIBLE_TIME_MS {
            return Err(Rejection::Invalid(
                "the token's `exp` and `iat` must be in seconds, not milliseconds",
            ));
        }
        if millis(claim("nbf"))?.max(issued_at).is_some_and(|at| at > now_ms + NOT_BEFORE_LEEWAY_MS)
        {
            return Err(Rejection::Invalid("the token's `nbf` or `iat` is in the future"));
        }
        let login = Login { user, expires_at, issued_at };
        if expires_at <= now_ms { Err(Rejection::Expired) } else { Ok(login) }
    }
}

fn contains_any(json: &str, accepted: &[String]) -> bool {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Names {
        One(String),
        Several(Vec<String>),
    }

    match serde_json::from_str(json) {
        Ok(Names::One(name)) => accepted.contains(&name),
        Ok(Names::Several(names)) => names.iter().any(|name| accepted.contains(name)),
        Err(_) => false,
    }
}

fn user(json: &str) -> Option<UserId> {
    let is_integer = json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    if is_integer { json.parse().ok() } else { serde_json::from_str(json).ok() }
}

fn millis(json: Option<&str>) -> Result<Option<u64>, Rejection> {
    let seconds: Option<f64> = serde_json::from_str(json.unwrap_or("null"))
        .map_err(|_| Rejection::Invalid("the token's `exp`, `nbf` and `iat` must be numbers"))?;
    Ok(seconds.map(|seconds| (seconds * 1000.0) as u64))
}
