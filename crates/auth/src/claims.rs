//! What a token must say, whichever key signed it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tidings_protocol::UserId;

use super::{Login, Rejection};

/// For a signer whose clock is ahead of ours. Expiry has no such allowance.
const NOT_BEFORE_LEEWAY_MS: u64 = 60_000;
/// The year 33658, which is where milliseconds since 2001 lead if they are read as seconds.
const MISTAKEN_MS: u64 = 1_000_000_000_000_000;
pub const LATEST_MS: u64 = MISTAKEN_MS - 1;

/// Unparsed, so that a numeric user id of any size keeps its digits.
pub type Claims = BTreeMap<String, Box<RawValue>>;

#[derive(Default)]
pub struct ClaimRules {
    pub issuers: Vec<String>,
    pub audiences: Vec<String>,
    pub allows_no_audience: bool,
    /// The whole name of a top-level claim: a dot in it is only a dot.
    pub user_claim: String,
}

impl ClaimRules {
    /// Times are in seconds.
    pub(super) fn write(&self, user: &UserId, iat: u64, exp: u64) -> Value {
        let mut claims = json!({&self.user_claim: user, "iat": iat, "exp": exp});
        for (name, accepted) in [("iss", &self.issuers), ("aud", &self.audiences)] {
            if let Some(first) = accepted.first() {
                claims[name] = json!(first);
            }
        }
        claims
    }
}

/// Whom a key signs for.
#[derive(Clone, Copy, PartialEq)]
pub enum Signer {
    /// This app alone, which holds the secret. A claim that has no rule is not checked.
    App,
    /// A public key may be a provider's, who signs for other apps too. So a token that names an
    /// issuer or an audience passes only if the rules list it.
    Anybody,
}

pub struct Reader {
    pub rules: ClaimRules,
    no_user: &'static str,
}

impl Reader {
    pub fn new(rules: ClaimRules) -> Self {
        let no_user = format!(
            "the token's `{}` must name the user, as an integer or as text of 1 to 128 bytes",
            rules.user_claim
        );
        // Made once, for a server that needs it until it ends.
        Self { rules, no_user: no_user.leak() }
    }

    pub fn read(&self, claims: &Claims, signer: Signer, now_ms: u64) -> Result<Login, Rejection> {
        let claim = |name: &str| claims.get(name).map(|raw| raw.get());
        let ClaimRules { issuers, audiences, allows_no_audience, .. } = &self.rules;
        let passes = |name: &str, accepted: &[String], is_optional: bool| match claim(name) {
            None | Some("null") => is_optional || accepted.is_empty(),
            Some(_) if accepted.is_empty() => signer == Signer::App,
            Some(json) => holds_one_of(json, accepted),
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
        let user = user.ok_or(Rejection::Invalid(self.no_user))?;
        let expires_at =
            millis(claim("exp"))?.ok_or(Rejection::Invalid("the token has no `exp`"))?;
        let issued_at = millis(claim("iat"))?;
        // Such a token would never expire, or could never be revoked.
        if expires_at.max(issued_at.unwrap_or(0)) >= MISTAKEN_MS {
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

fn holds_one_of(json: &str, accepted: &[String]) -> bool {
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
