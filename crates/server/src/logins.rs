//! The settings that decide which login tokens are accepted.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use tidings_auth::{ClaimRules, JwksSettings, KEYS_TRIED, PublicKey, PublicKeys};
use tidings_reload::{Inputs, KeySet, Reloader};

use crate::{exit::Exit, http_client::SharedClient, parse::period, reload::usage};

const PUBLIC_KEYS: KeySet = KeySet { label: "jwt_public_keys", name: "the public keys of tokens" };

#[derive(clap::Args)]
pub struct LoginArgs {
    /// PEM files of public keys that check RS256, ES256 and EdDSA tokens. Reloaded when they change
    #[arg(long, env = "TIDINGS_JWT_PUBLIC_KEY", value_name = "FILE,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_public_key: Vec<String>,
    /// Where your login provider publishes its public keys. Needs --jwt-issuer and --jwt-audience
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
    /// A token's `iss` must be one of these
    #[arg(long, env = "TIDINGS_JWT_ISSUER", value_name = "ISS,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_issuer: Vec<String>,
    /// A token's `aud` must hold one of these
    #[arg(long, env = "TIDINGS_JWT_AUDIENCE", value_name = "AUD,…", value_delimiter = ',', value_parser = text, help_heading = "Logins")]
    jwt_audience: Vec<String>,
    /// Also accept tokens that have no `aud`. Safe only if the issuer signs for your app alone
    #[arg(long, env = "TIDINGS_JWT_ALLOW_NO_AUDIENCE", value_parser = BoolishValueParser::new(), help_heading = "Logins")]
    jwt_allow_no_audience: bool,
    /// The claim that names the user
    #[arg(long, env = "TIDINGS_JWT_USER_CLAIM", default_value = "sub", value_name = "NAME", value_parser = user_claim, help_heading = "Logins")]
    jwt_user_claim: String,
    /// The claim that names the user's tenant. Users are then TENANT/SUBJECT, and tenants are kept apart
    #[arg(long, env = "TIDINGS_TENANT_CLAIM", value_name = "NAME", value_parser = tenant_claim, help_heading = "Logins")]
    pub tenant_claim: Option<String>,
}

impl ClaimArgs {
    pub fn check(&self) -> anyhow::Result<()> {
        if self.tenant_claim.as_ref() == Some(&self.jwt_user_claim) {
            return Err(
                Exit::Usage.because("--tenant-claim and --jwt-user-claim name the same claim")
            );
        }
        Ok(())
    }

    pub fn rules(&self) -> ClaimRules {
        ClaimRules {
            issuers: self.jwt_issuer.clone(),
            audiences: self.jwt_audience.clone(),
            allows_no_audience: self.jwt_allow_no_audience,
            user_claim: self.jwt_user_claim.clone(),
            tenant_claim: self.tenant_claim.clone(),
            reads_profile: false,
        }
    }
}

impl LoginArgs {
    /// `None` if there are neither files nor a JWKS.
    pub fn public_keys(
        &self,
        http_client: &SharedClient,
        reloader: &Reloader,
    ) -> anyhow::Result<Option<PublicKeys>> {
        if self.jwt_public_key.is_empty() && self.jwks_url.is_none() {
            return Ok(None);
        }
        let from_files = reloader.follow(PUBLIC_KEYS, read_public_keys).map_err(usage)?;
        let jwks = self.jwks(http_client)?;
        self.check_claim_rules()?;
        Ok(Some(PublicKeys::new(from_files, jwks)))
    }

    /// A provider signs other apps' tokens with the same keys, and only `iss` and `aud` tell them
    /// apart. Files alone may do without both: they then admit only tokens that have neither claim.
    fn check_claim_rules(&self) -> anyhow::Result<()> {
        let ClaimArgs { jwt_issuer, jwt_audience, jwt_allow_no_audience, .. } = &self.claims;
        let (has_issuer, has_audience) =
            (!jwt_issuer.is_empty(), !jwt_audience.is_empty() || *jwt_allow_no_audience);
        let flag = if self.jwks_url.is_some() { "--jwks-url" } else { "--jwt-public-key" };
        let (missing, remedy) = match (has_issuer, has_audience, self.jwks_url.is_some()) {
            (true, true, _) | (false, _, false) => return Ok(()),
            (false, true, true) => ("--jwt-issuer", "Copy `iss` from a real token"),
            (false, false, true) => {
                ("--jwt-issuer and --jwt-audience", "Copy `iss` and `aud` from a real token")
            }
            (true, false, _) => (
                "--jwt-audience",
                "Copy `aud` from a real token, or if it has none, give --jwt-allow-no-audience",
            ),
        };
        Err(Exit::Usage.because(format!(
            "{flag} needs {missing}, or tokens that were signed for other apps would log in here. {remedy}"
        )))
    }

    fn jwks(&self, http_client: &SharedClient) -> anyhow::Result<Option<JwksSettings>> {
        let Some(url) = &self.jwks_url else { return Ok(None) };
        let url = http_client.args.url("--jwks-url", url)?;
        let (refresh, cooldown) = (self.jwks_refresh, self.jwks_cooldown.min(self.jwks_refresh));
        Ok(Some(JwksSettings { client: http_client.get()?, url, refresh, cooldown }))
    }
}

fn read_public_keys(inputs: &mut Inputs) -> Result<Vec<PublicKey>, String> {
    const FLAG: &str = "--jwt-public-key";
    let mut keys = Vec::new();
    for path in inputs.values(FLAG) {
        keys.extend(inputs.file(FLAG, path.trim().as_ref(), PublicKey::all_in_pem)?);
    }
    match keys.len() {
        ..=KEYS_TRIED => Ok(keys),
        count => Err(format!(
            "{FLAG} takes at most {KEYS_TRIED} keys, not {count}; for more, use --jwks-url"
        )),
    }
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

fn tenant_claim(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        "aud" | "exp" | "nbf" | "iat" | "iss" => Err("that claim cannot name a tenant"),
        name => text(name),
    }
}
