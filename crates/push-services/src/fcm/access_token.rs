//! Fetches and keeps a service account's OAuth access token.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::{
    Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
};
use serde::Deserialize;
use tidings_schema::notification_queue::Priority;

use super::ServiceAccount;
use crate::{
    Authorities, Outcome, jwt,
    transport::{Call, Protocol, Transport},
};

const GRANT_TYPE: &str = "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer";
const RENEW_BEFORE_MS: u64 = 5 * 60_000;
const LONGEST_LIFE_SECONDS: u64 = 3600;
/// Without this, each of those who waited for a fetch that failed would make another.
const FAILURE_SHARED_FOR: Duration = Duration::from_secs(1);

pub struct AccessToken {
    account: ServiceAccount,
    url: Url,
    transport: Transport,
    token: Mutex<Option<Token>>,
    /// Whoever fetches holds this.
    last_failure: tokio::sync::Mutex<Option<(Instant, Outcome)>>,
}

#[derive(Clone)]
struct Token {
    authorization: HeaderValue,
    renew_at: u64,
    expires_at: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Grant {
    access_token: String,
    expires_in: Option<u64>,
    error: String,
}

impl AccessToken {
    pub fn new(account: ServiceAccount, url: Url, authorities: &Authorities) -> Self {
        let transport = Transport::new(Protocol::of(&url), authorities);
        Self { account, url, transport, token: Mutex::default(), last_failure: Default::default() }
    }

    /// Returns the `Authorization` header. While one caller renews it, the others use the old one.
    pub async fn get(&self, now_ms: u64) -> Result<HeaderValue, Outcome> {
        let held = |until: fn(&Token) -> u64| {
            let token = self.token.lock();
            token.as_ref().filter(|it| now_ms < until(it)).map(|it| it.authorization.clone())
        };
        let (fresh, valid) = (|| held(|it| it.renew_at), || held(|it| it.expires_at));
        if let Some(authorization) = fresh() {
            return Ok(authorization);
        }
        let mut last_failure = match (self.last_failure.try_lock(), valid()) {
            (Ok(turn), _) => turn,
            (Err(_), Some(authorization)) => return Ok(authorization),
            (Err(_), None) => self.last_failure.lock().await,
        };
        if let Some(authorization) = fresh() {
            return Ok(authorization);
        }
        let failure = match &*last_failure {
            Some((at, failure)) if at.elapsed() < FAILURE_SHARED_FOR => failure.clone(),
            _ => match self.fetch(now_ms).await {
                Ok(token) => return Ok(self.token.lock().insert(token).authorization.clone()),
                Err(failure) => last_failure.insert((Instant::now(), failure)).1.clone(),
            },
        };
        valid().ok_or(failure)
    }

    /// A refusal that comes late must not discard the token that has replaced the refused one.
    pub fn forget(&self, refused: &HeaderValue) {
        self.token.lock().take_if(|token| token.authorization == refused);
    }

    async fn fetch(&self, now_ms: u64) -> Result<Token, Outcome> {
        let failed = |cause: String, retry_after| Outcome::Down {
            reason: format!("no access token: {cause}"),
            retry_after,
        };
        let assertion = self.account.assertion(now_ms).map_err(|cause| failed(cause, None))?;
        let form = HeaderValue::from_static("application/x-www-form-urlencoded");
        let call = Call {
            url: self.url.clone(),
            headers: HeaderMap::from_iter([(CONTENT_TYPE, form)]),
            body: format!("grant_type={GRANT_TYPE}&assertion={assertion}").into(),
        };
        let answer = self.transport.post(call, Priority::Personal, now_ms).await;
        let answer = answer.map_err(|failure| failed(failure.reason, None))?;
        let grant: Grant = serde_json::from_slice(&answer.body).unwrap_or_default();
        if !answer.is_success() || grant.access_token.is_empty() {
            return Err(failed(answer.reason(&grant.error), answer.retry_after));
        }
        let authorization = jwt::authorization(format!("Bearer {}", grant.access_token));
        let life_ms = grant.expires_in.unwrap_or(u64::MAX).min(LONGEST_LIFE_SECONDS) * 1000;
        Ok(Token {
            authorization: authorization.map_err(|cause| failed(cause, None))?,
            renew_at: now_ms + life_ms - RENEW_BEFORE_MS.min(life_ms / 2),
            expires_at: now_ms + life_ms,
        })
    }
}
