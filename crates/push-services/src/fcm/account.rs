//! A Google service account's key file.

use aws_lc_rs::signature::RsaKeyPair;
use serde_json::{Value, json};

use crate::{credentials, jwt};

const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";
const DEFAULT_TOKEN_URI: &str = "https://oauth2.googleapis.com/token";

pub struct ServiceAccount {
    project_id: String,
    client_email: String,
    token_uri: String,
    key_id: Option<String>,
    key: RsaKeyPair,
}

impl ServiceAccount {
    /// Reads the JSON file, and proves that its key can sign.
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        // A syntax error quotes nothing, whereas that of a typed parser could quote the key.
        let json: Value = serde_json::from_str(&tidings_reload::text(file)?)
            .map_err(|cause| format!("it is not JSON: {cause}"))?;
        if json.get("project_info").is_some() {
            return Err("it is the app's google-services.json, not a service account's key".into());
        }
        let optional = |name: &str| json[name].as_str().map(str::trim).filter(|it| !it.is_empty());
        let required = |name: &str| {
            optional(name).ok_or(format!("it has no `{name}`, as a service account's key does"))
        };
        let project_id = required("project_id")?;
        if !project_id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte)) {
            return Err("`project_id` is not a project's id".into());
        }
        let der = credentials::private_key(required("private_key")?.as_bytes())
            .map_err(|cause| format!("`private_key`: {cause}"))?;
        let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der));
        let account = Self {
            project_id: project_id.into(),
            client_email: required("client_email")?.into(),
            token_uri: optional("token_uri").unwrap_or(DEFAULT_TOKEN_URI).into(),
            key_id: optional("private_key_id").map(Into::into),
            key: key.map_err(|_| "`private_key` is not an RSA key of at least 2048 bits")?,
        };
        account.assertion(0)?;
        Ok(account)
    }

    pub fn project_id(&self) -> &str {
        &self.project_id
    }

    pub fn token_uri(&self) -> &str {
        &self.token_uri
    }

    /// The JWT that is exchanged for an access token, as in RFC 7523.
    pub(crate) fn assertion(&self, now_ms: u64) -> Result<String, String> {
        let now = now_ms / 1000;
        let claims = json!({
            "iss": self.client_email,
            "scope": SCOPE,
            "aud": self.token_uri,
            "iat": now,
            "exp": now + 3600,
        });
        jwt::rs256(&self.key, self.key_id.as_deref(), &claims)
    }
}
