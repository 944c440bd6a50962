//! The rules for a token's claims, whichever key signed it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tidings_protocol::{Tenant, UserId, limits::NAME_BYTES, tenant};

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
    /// With it, a user is `TENANT/SUBJECT`.
    pub tenant_claim: Option<String>,
    pub reads_profile: bool,
}

impl ClaimRules {
    /// The claims of a new token. `iat` and `exp` are in seconds. `None` if no user can have the name.
    pub(crate) fn claims_for(&self, user: &UserId, iat: u64, exp: u64) -> Option<Value> {
        let mut claims = json!({&self.user_claim: user, "iat": iat, "exp": exp});
        match &self.tenant_claim {
            Some(tenant_claim) => {
                let (tenant, subject) = tenant::split(user)?;
                (claims[tenant_claim], claims[&self.user_claim]) = (json!(tenant), json!(subject));
            }
            None if user.len() > NAME_BYTES => return None,
            None => {}
        }
        for (name, accepted) in [("iss", &self.issuers), ("aud", &self.audiences)] {
            if let Some(first) = accepted.first() {
                claims[name] = json!(first);
            }
        }
        Some(claims)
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
    no_tenant_message: &'static str,
}

impl ClaimChecker {
    pub fn new(rules: ClaimRules) -> Self {
        let no_user_message = format!(
            "the token's `{}` must name the user, as an integer or as text of 1 to 128 bytes",
            rules.user_claim
        );
        let no_tenant_message = format!(
            "the token's `{}` must name the tenant, as an integer or as text of 1 to 64 bytes without a `/`",
            rules.tenant_claim.as_deref().unwrap_or_default()
        );
        // The messages are leaked so that `Rejection` can stay `Copy`. They are made once per server.
        Self {
            rules,
            no_user_message: no_user_message.leak(),
            no_tenant_message: no_tenant_message.leak(),
        }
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
        let subject =
            claim(&self.rules.user_claim).and_then(name).filter(|name| name.len() <= NAME_BYTES);
        let mut user = subject.ok_or(Rejection::Invalid(self.no_user_message))?;
        if let Some(tenant_claim) = &self.rules.tenant_claim {
            let tenant =
                claim(tenant_claim).and_then(name).and_then(|name| name.parse::<Tenant>().ok());
            user = tenant
                .and_then(|tenant| tenant.user(&user))
                .ok_or(Rejection::Invalid(self.no_tenant_message))?;
        }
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
        let text =
            |name| serde_json::from_str(claim(name).filter(|_| self.rules.reads_profile)?).ok();
        let login =
            Login { user, expires_at, issued_at, name: text("name"), picture: text("picture") };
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

fn name(json: &str) -> Option<UserId> {
    let is_integer = json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    if is_integer { json.parse().ok() } else { serde_json::from_str(json).ok() }
}

fn millis(json: Option<&str>) -> Result<Option<u64>, Rejection> {
    let seconds: Option<f64> = serde_json::from_str(json.unwrap_or("null"))
        .map_err(|_| Rejection::Invalid("the token's `exp`, `nbf` and `iat` must be numbers"))?;
    Ok(seconds.map(|seconds| (seconds * 1000.0) as u64))
}
