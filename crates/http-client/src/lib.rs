//! The HTTP client for the app's own servers: its JWKS, webhook endpoint and before-send hook.

mod signature;

use std::time::Duration;

use reqwest::{Certificate, Client, RequestBuilder, header, redirect};
pub use reqwest::{StatusCode, Url};
pub use signature::Secret;
use tidings_reload::Live;

/// Why a call failed. It never holds the URL, whose path or query may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    #[error("the answer had status {}", .0.as_u16())]
    Status(StatusCode),
    #[error("the answer was over {0} bytes")]
    TooLarge(usize),
    #[error("{0}")]
    Network(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Network(causes.last().map(ToString::to_string).unwrap_or_default())
    }
}

/// Follows no redirect and uses no proxy, so a call goes only where the settings say.
#[derive(Clone)]
pub struct HttpClient(Client);

impl HttpClient {
    /// `authorities` are PEM certificates to trust in place of the system's.
    pub fn new(authorities: Option<&[u8]>) -> Result<Self, Failure> {
        let mut client = Client::builder()
            .user_agent(concat!("tidings/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy();
        if let Some(pem) = authorities {
            client = client.tls_certs_only(Certificate::from_pem_bundle(pem)?);
        }
        Ok(Self(client.build()?))
    }

    /// Returns the body of a successful response, which may have at most `max_bytes`.
    pub async fn get(
        &self,
        url: &Url,
        timeout: Duration,
        max_bytes: usize,
    ) -> Result<Vec<u8>, Failure> {
        execute(self.0.get(url.clone()), timeout, max_bytes).await
    }
}

/// A URL that receives JSON, signed as Standard Webhooks specifies.
#[derive(Clone)]
pub struct Endpoint {
    pub client: Live<HttpClient>,
    pub url: Url,
    /// Every request is signed with each secret, so the receiver can rotate at any time.
    pub secrets: Live<Vec<Secret>>,
    pub timeout: Duration,
}

impl Endpoint {
    /// Returns the body of a successful response, which may have at most `max_bytes`.
    pub async fn post(
        &self,
        id: &str,
        json: String,
        now_ms: u64,
        max_bytes: usize,
    ) -> Result<Vec<u8>, Failure> {
        let seconds = now_ms / 1000;
        let signatures: Vec<_> =
            self.secrets.get().iter().map(|secret| secret.sign(id, seconds, &json)).collect();
        let request = (self.client.get().0.post(self.url.clone()))
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", signatures.join(" "));
        execute(request.body(json), self.timeout, max_bytes).await
    }
}

async fn execute(
    request: RequestBuilder,
    timeout: Duration,
    max_bytes: usize,
) -> Result<Vec<u8>, Failure> {
    let exchange = async {
        let (mut response, mut body) = (request.send().await?, Vec::new());
        if !response.status().is_success() {
            return Err(Failure::Status(response.status()));
        }
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > max_bytes {
                return Err(Failure::TooLarge(max_bytes));
            }
        }
        Ok(body)
    };
    tokio::time::timeout(timeout, exchange).await.map_err(|_| Failure::TimedOut(timeout))?
}
