//! HTTP requests to the socket's server, and what their failures mean.

use std::{
    error::Error as _,
    iter,
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use rustls::ClientConfig;
use tidings_protocol::{self as protocol, ErrorCode};
use tokio::{sync::Semaphore, time::timeout};

use crate::{Config, Error, tls};

const UPLOADS_AT_ONCE: usize = 4;
const MAX_REFUSAL_BYTES: usize = 16 * 1024;

/// Why one attempt failed.
pub enum Failure {
    Temporary(Error),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

pub struct Http {
    /// What a path from the server is appended to.
    base: String,
    tls: Option<Arc<ClientConfig>>,
    /// Built on first use, since many apps send no file.
    client: OnceLock<Result<reqwest::Client, Error>>,
    /// How long a transfer may make no progress.
    pub timeout: Duration,
    pub upload_slots: Semaphore,
}

impl Http {
    pub fn new(config: &Config) -> Self {
        Self {
            base: base_of(&config.url).unwrap_or_default(),
            tls: config.tls.clone(),
            client: OnceLock::new(),
            timeout: config.timeout,
            upload_slots: Semaphore::new(UPLOADS_AT_ONCE),
        }
    }

    pub fn absolute(&self, url: &str) -> String {
        if url.starts_with('/') { format!("{}{url}", self.base) } else { url.to_owned() }
    }

    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, Error> {
        let client = self.client.get_or_init(|| self.build()).as_ref().map_err(Error::clone)?;
        Ok(client.request(method, self.absolute(url)))
    }

    fn build(&self) -> Result<reqwest::Client, Error> {
        // Without a configuration, reqwest would demand the system's authorities even for `ws://`.
        let tls = self.tls.clone().map_or_else(tls::trusting_nobody, Ok)?;
        reqwest::Client::builder()
            .tls_backend_preconfigured(ClientConfig::clone(&tls))
            .http1_only()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .build()
            .map_err(|cause| Error::Invalid(cause.to_string()))
    }

    /// Runs one step of a transfer, which fails if it stalls.
    pub async fn step<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        timeout(self.timeout, work).await.map_err(|_| Failure::Temporary(Error::TimedOut))?
    }
}

/// A proxy's prefix before `/v1/ws` is kept.
fn base_of(socket_url: &str) -> Option<String> {
    let url = Url::parse(&socket_url.replacen("ws", "http", 1)).ok()?;
    let prefix = url.path().strip_suffix("/v1/ws").unwrap_or_default();
    Some(url.origin().ascii_serialization() + prefix)
}

/// Makes a request, and returns its answer if that is a success.
pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let mut response = request.send().await.map_err(broken)?;
    let (status, mut body) = (response.status(), Vec::new());
    if status.is_success() {
        return Ok(response);
    }
    while body.len() < MAX_REFUSAL_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let error = Error::Refused(serde_json::from_slice(&body).unwrap_or_else(|_| refusal(status)));
    Err(match status.as_u16() {
        408 | 409 | 429 | 500 | 502..=504 => Failure::Temporary(error),
        _ => Failure::Final(error),
    })
}

/// For an answer without the protocol's JSON, such as a proxy's or that to a `HEAD`.
fn refusal(status: StatusCode) -> protocol::Error {
    let code = match status.as_u16() {
        403 => ErrorCode::Forbidden,
        404 => ErrorCode::NotFound,
        413 => ErrorCode::TooLarge,
        429 => ErrorCode::RateLimited,
        507 => ErrorCode::LimitReached,
        500.. => ErrorCode::Unavailable,
        _ => ErrorCode::BadRequest,
    };
    code.because(format!("the file's URL answered with HTTP {status}"))
}

/// The text leaves out the URL, which is a secret.
pub fn broken(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let cause = iter::successors(error.source(), |cause| (*cause).source()).last();
    let text = cause.map_or_else(|| error.to_string(), ToString::to_string);
    if error.is_builder() {
        return Failure::Final(Error::Unreadable(text));
    }
    Failure::Temporary(Error::Network(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_on_the_sockets_server_and_under_its_prefix() {
        for (socket, base) in [
            ("ws://127.0.0.1:7400/v1/ws", "http://127.0.0.1:7400"),
            ("wss://me:secret@example.com/chat/v1/ws?a=b", "https://example.com/chat"),
            ("wss://[::1]:8443/socket", "https://[::1]:8443"),
        ] {
            assert_eq!(base_of(socket).unwrap(), base);
        }
    }
}
