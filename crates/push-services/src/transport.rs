//! The HTTP connections to one service.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use parking_lot::Mutex;
use reqwest::{
    Certificate, Client, Method, Request, Url,
    header::{self, HeaderMap},
    redirect,
};
use tidings_schema::notification_queue::Priority;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::Outcome;

const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 16 << 10;
/// A client has one HTTP/2 connection to a host, on which FCM allows this many streams.
const CALLS_PER_CLIENT: usize = 100;
/// With a service that takes 100 ms, these make 8,000 calls a second.
const CLIENTS: usize = 8;
const PING_INTERVAL: Duration = Duration::from_secs(60);
/// Apple asks that connections be kept, and takes frequent new ones for an attack.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3600);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// All that hyper tells the calls that waited for another call's handshake, if it fails.
const CANCELED: &str = "request was canceled";

/// Certificate authorities to trust beside the system's.
#[derive(Clone, Default)]
pub struct Authorities(Arc<[Certificate]>);

impl Authorities {
    pub fn parse(pem: &str) -> Result<Self, String> {
        let certificates =
            Certificate::from_pem_bundle(pem.as_bytes()).map_err(|_| "its PEM is damaged")?;
        // Only building a client parses them.
        let client = Client::builder().no_proxy().tls_certs_only(certificates.clone()).build();
        client.map_err(|error| format!("a certificate is damaged: {}", cause(error)))?;
        Ok(Self(certificates.into()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// HTTP/1.1 without TLS, which needs no authorities.
    Plain,
    /// TLS, with HTTP/2 if the server has it.
    Negotiated,
    /// Knowing it beforehand lets a burst share one handshake, where each call would start its own.
    Http2,
}

impl Protocol {
    pub fn of(url: &Url) -> Self {
        match (url.scheme(), url.host_str()) {
            ("http", _) => Self::Plain,
            (_, Some("fcm.googleapis.com")) => Self::Http2,
            _ => Self::Negotiated,
        }
    }
}

pub struct Answer {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// Only its start, if it is long.
    pub body: Vec<u8>,
}

impl Answer {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The status, and the service's error code if it looks like one.
    pub fn reason(&self, code: &str) -> String {
        let is_code = (1..=40).contains(&code.len())
            && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        match self.status {
            status if is_code => format!("status {status} {code}"),
            status @ 300..400 => format!("status {status}, a redirect"),
            status => format!("status {status}"),
        }
    }
}

pub struct NoAnswer {
    pub reason: String,
    /// No connection was made.
    pub is_unreachable: bool,
}

impl From<NoAnswer> for Outcome {
    fn from(failure: NoAnswer) -> Self {
        Self::down(failure.reason)
    }
}

pub struct Call {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Follows no redirect and uses no proxy, so a call goes only where the settings allow.
pub struct Transport {
    protocol: Protocol,
    authorities: Authorities,
    /// By priority, so that no call waits for those of another.
    pools: [Pool; 4],
    last_connect_failure: Mutex<String>,
}

impl Transport {
    pub fn new(protocol: Protocol, authorities: &Authorities) -> Self {
        Self {
            protocol,
            authorities: authorities.clone(),
            pools: std::array::from_fn(|_| Pool::new()),
            last_connect_failure: Mutex::new("the connection failed".into()),
        }
    }

    pub async fn post(
        &self,
        call: Call,
        priority: Priority,
        now_ms: u64,
    ) -> Result<Answer, NoAnswer> {
        let pool = &self.pools[priority as usize];
        let lease = pool.lease().await;
        let exchange = async {
            let client = pool.clients[lease.client].get_or_try_init(|| self.client()).await?;
            let mut request = Request::new(Method::POST, call.url);
            *request.headers_mut() = call.headers;
            *request.body_mut() = Some(call.body.into());
            let mut response =
                client.execute(request).await.map_err(|error| self.explain(error))?;
            let retry_after = retry_after(response.headers(), now_ms);
            let mut body = Vec::new();
            // The status stands even if the body breaks off.
            while body.len() < ANSWER_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend(chunk.iter().take(ANSWER_BYTES - body.len()));
            }
            Ok(Answer { status: response.status().as_u16(), retry_after, body })
        };
        tokio::time::timeout(TIMEOUT, exchange).await.unwrap_or_else(|_| {
            Err(NoAnswer { reason: format!("no answer within {TIMEOUT:?}"), is_unreachable: false })
        })
    }

    fn explain(&self, error: reqwest::Error) -> NoAnswer {
        let (is_unreachable, reason) = (error.is_connect(), cause(error));
        let mut last_failure = self.last_connect_failure.lock();
        if reason == CANCELED {
            return NoAnswer { reason: last_failure.clone(), is_unreachable: true };
        }
        if is_unreachable {
            last_failure.clone_from(&reason);
        }
        NoAnswer { reason, is_unreachable }
    }

    async fn client(&self) -> Result<Client, NoAnswer> {
        let builder = Client::builder()
            .user_agent(concat!("tidings/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .connect_timeout(TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(CALLS_PER_CLIENT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .http2_keep_alive_timeout(TIMEOUT)
            .http2_keep_alive_while_idle(true);
        let authorities = self.authorities.0.iter().cloned();
        let builder = match self.protocol {
            Protocol::Plain => builder.tls_certs_only([]),
            Protocol::Negotiated => builder.tls_certs_merge(authorities),
            Protocol::Http2 => builder.tls_certs_merge(authorities).http2_prior_knowledge(),
        };
        // Building reads the system's authorities from disk.
        match tokio::task::spawn_blocking(|| builder.build()).await {
            Ok(client) => client.map_err(|error| NoAnswer {
                reason: format!("{}; install them, or give --push-ca", cause(error)),
                is_unreachable: false,
            }),
            Err(_) => {
                Err(NoAnswer { reason: "the server is stopping".into(), is_unreachable: false })
            }
        }
    }
}

/// Clients that are made as the load needs them.
struct Pool {
    /// Those beyond the capacity wait here, in the order in which they came.
    capacity: Semaphore,
    calls: Mutex<[usize; CLIENTS]>,
    clients: [OnceCell<Client>; CLIENTS],
}

struct Lease<'a> {
    pool: &'a Pool,
    client: usize,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    fn new() -> Self {
        let capacity = Semaphore::new(CLIENTS * CALLS_PER_CLIENT);
        Self { capacity, calls: Mutex::default(), clients: Default::default() }
    }

    /// Takes the first client with room, so that a light load needs one connection.
    async fn lease(&self) -> Lease<'_> {
        let _permit = self.capacity.acquire().await.ok();
        let mut calls = self.calls.lock();
        let client = calls.iter().position(|calls| *calls < CALLS_PER_CLIENT).unwrap_or(0);
        calls[client] += 1;
        Lease { pool: self, client, _permit }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.calls.lock()[self.client] -= 1;
    }
}

fn retry_after(headers: &HeaderMap, now_ms: u64) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(date.saturating_sub(Duration::from_millis(now_ms)))
    })?;
    Some(wait.min(LONGEST_RETRY_AFTER))
}

/// The innermost cause, without the URL. It may quote a peer's certificate, so it is filtered.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let text = causes.last().map(ToString::to_string).unwrap_or_default();
    text.chars().filter(|one| matches!(one, ' '..='~')).take(120).collect()
}
