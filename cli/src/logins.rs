//! The settings that say which tokens are good.

use std::{fs, net::IpAddr, time::Duration};

use tidings_callout::Url;
use tidings_gateway::{ClaimRules, JwksSource, KEYS_TRIED, PublicKey, PublicKeys};

use crate::{
    callout::{self, CalloutArgs},
    exit::Exit,
    settings::period,
};

#[derive(clap::Args)]
pub struct LoginArgs {
    /// PEM files of public keys that check RS256, ES256 and EdDSA tokens
    #[arg(long, env = "TIDINGS_JWT_PUBLIC_KEY", value_name = "FILE,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_public_key: Vec<String>,
    /// Where your login provider publishes its public keys
    #[arg(
        long,
        env = "TIDINGS_JWKS_URL",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Logins"
    )]
    jwks_url: Option<String>,
    /// How often the JWKS is fetched, and so how long a removed key still works
    #[arg(long, env = "TIDINGS_JWKS_REFRESH", default_value = "5m", value_name = "TIME", value_parser = period, help_heading = "Logins")]
    jwks_refresh: Duration,
    /// The least time between two fetches, however many tokens have an unknown key
    #[arg(long, env = "TIDINGS_JWKS_COOLDOWN", default_value = "5s", value_name = "TIME", value_parser = period, help_heading = "Logins")]
    jwks_cooldown: Duration,
    #[command(flatten)]
    pub claims: ClaimArgs,
}

/// The server checks these claims, and the commands that sign write them.
#[derive(Clone, clap::Args)]
pub struct ClaimArgs {
    /// A token's `iss` must be one of these [default: not checked]
    #[arg(long, env = "TIDINGS_JWT_ISSUER", value_name = "ISS,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_issuer: Vec<String>,
    /// A token's `aud` must hold one of these [default: not checked]
    #[arg(long, env = "TIDINGS_JWT_AUDIENCE", value_name = "AUD,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_audience: Vec<String>,
    /// The claim that names the user
    #[arg(long, env = "TIDINGS_JWT_USER_CLAIM", default_value = "sub", value_name = "NAME", value_parser = user_claim, help_heading = "Logins")]
    jwt_user_claim: String,
}

impl ClaimArgs {
    pub fn rules(&self) -> ClaimRules {
        ClaimRules {
            issuers: self.jwt_issuer.clone(),
            audiences: self.jwt_audience.clone(),
            user_claim: self.jwt_user_claim.clone(),
        }
    }
}

impl LoginArgs {
    /// `None` if there are neither files nor a JWKS.
    pub fn public_keys(&self, callout: &CalloutArgs) -> anyhow::Result<Option<PublicKeys>> {
        let (fixed, jwks) = (self.read_files()?, self.jwks(callout)?);
        Ok((!fixed.is_empty() || jwks.is_some()).then(|| PublicKeys::new(fixed, jwks)))
    }

    fn read_files(&self) -> anyhow::Result<Vec<PublicKey>> {
        let mut keys = Vec::new();
        for path in &self.jwt_public_key {
            let pem = fs::read(path).map_err(|cause| cause.to_string());
            keys.extend(
                pem.and_then(|pem| PublicKey::all_in_pem(&pem)).map_err(|why| {
                    Exit::Usage.because(format!("--jwt-public-key {path}: {why}"))
                })?,
            );
        }
        if keys.len() > KEYS_TRIED {
            return Err(Exit::Usage.because(format!(
                "--jwt-public-key takes at most {KEYS_TRIED} keys, not {}; for more, use --jwks-url",
                keys.len()
            )));
        }
        Ok(keys)
    }

    fn jwks(&self, callout: &CalloutArgs) -> anyhow::Result<Option<JwksSource>> {
        let Some(url) = &self.jwks_url else { return Ok(None) };
        let url = callout::url("--jwks-url", url)?;
        if crosses_a_network_in_the_clear(&url) {
            tracing::warn!(
                "--jwks-url is plain http://, so whoever can alter that traffic can log in as anybody; use https://"
            );
        }
        if self.claims.jwt_audience.is_empty() {
            tracing::warn!(
                "without --jwt-audience, tokens that the JWKS's owner signs for other apps are accepted too"
            );
        }
        let (refresh, cooldown) = (self.jwks_refresh, self.jwks_cooldown.min(self.jwks_refresh));
        Ok(Some(JwksSource { caller: callout.caller()?, url, refresh, cooldown }))
    }
}

fn crosses_a_network_in_the_clear(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_loopback = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    url.scheme() == "http" && !is_loopback
}

/// An empty value is often an unset variable of a template, and must not switch a check off.
fn text(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it must not be empty")
}

fn user_claim(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        "iss" | "aud" | "exp" | "nbf" | "iat" => Err("that claim cannot name a user"),
        name => text(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_beyond_loopback_earns_a_warning() {
        for (url, expected) in [
            ("https://login.example/keys", false),
            ("http://LOCALHOST:8080/keys", false),
            ("http://127.0.0.2/keys", false),
            ("http://[::1]/keys", false),
            ("http://login.example/keys", true),
            ("http://localhost@login.example/keys", true),
            ("http://127.0.0.1.login.example/keys", true),
        ] {
            assert_eq!(crosses_a_network_in_the_clear(&url.parse().unwrap()), expected, "{url}");
        }
    }
}
