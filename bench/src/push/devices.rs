//! The users' devices. A token holds its user's number, so the service needs no table of them.

use std::{net::SocketAddr, ops::Range};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use serde_json::json;

use super::credentials::origin;
use crate::{payload, server::Server, wire::User};

/// It finds a token in a path or a body without parsing either.
const TOKEN_START: &str = "7d1d1465be4c4de7";
const USER_DIGITS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Provider {
    Apns,
    Fcm,
    Webpush,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Apns, Self::Fcm, Self::Webpush];

    pub fn name(self) -> &'static str {
        match self {
            Self::Apns => "apns",
            Self::Fcm => "fcm",
            Self::Webpush => "webpush",
        }
    }

    /// The requests that the real service allows at once on one connection. Chrome's Web Push
    /// service is FCM.
    pub fn streams(self) -> u32 {
        match self {
            Self::Apns => 1000,
            Self::Fcm | Self::Webpush => 100,
        }
    }

    /// It has 64 hex digits, as APNs demands.
    pub fn token(self, User(user): User) -> String {
        let rest = payload::key(u64::from(user) << 2 | self as u64);
        format!("{TOKEN_START}{user:0USER_DIGITS$x}{rest:040x}")
    }
}

/// The user whose token is somewhere in this text.
pub fn owner_in(text: &[u8]) -> Option<User> {
    let start = memchr::memmem::find(text, TOKEN_START.as_bytes())? + TOKEN_START.len();
    let digits = str::from_utf8(text.get(start..start + USER_DIGITS)?).ok()?;
    u32::from_str_radix(digits, 16).ok().map(User)
}

/// Gives each user one device of this provider, without connecting them.
pub async fn register(
    server: &Server,
    provider: Provider,
    service: SocketAddr,
    users: Range<u32>,
) -> Result<()> {
    // One key serves all, since the server makes a key of its own for each message anyway.
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let keys = json!({
        "p256dh": BASE64_URL_SAFE_NO_PAD.encode(key.public_key_raw()),
        "auth": BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 16]>()),
    });
    let calls = users.map(User).map(|user| {
        let (name, token) = (provider.name(), provider.token(user));
        let mut fields = json!({ "actor": user.to_string(), "device": name, "provider": name });
        if provider == Provider::Webpush {
            let endpoint = format!("{}/push/{token}", origin(service));
            fields["subscription"] = json!({ "endpoint": endpoint, "keys": keys });
        } else {
            fields["token"] = token.into();
        }
        fields
    });
    server.backend().call_all("push.register", calls).await
}
