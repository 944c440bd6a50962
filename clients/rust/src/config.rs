use std::{sync::Arc, time::Duration};

use rustls::ClientConfig;
use tidings_protocol::{
    Name, PresenceState, UserId,
    request::{Hello, Start},
};

use crate::{Error, TokenSource, backoff::Backoff, names::parse_name, tls};

/// How to connect. Only the URL and the token are required.
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(crate) url: String,
    pub(crate) tokens: TokenSource,
    pub(crate) tls: Option<Arc<ClientConfig>>,
    /// The `hello` request, without its token.
    pub(crate) hello: Hello,
    pub(crate) watches: Vec<UserId>,
    pub(crate) backoff: Backoff,
    pub(crate) timeout: Duration,
    pub(crate) max_sends: usize,
    pub(crate) max_unread_bytes: u64,
    /// The last invalid setting, which `start` reports.
    pub(crate) error: Option<Error>,
}

/// Keeps a duration from overflowing the clock that it is added to.
const MAX_DURATION: Duration = Duration::from_secs(365 * 86_400);

impl Config {
    /// `url` is the server's WebSocket, such as `ws://127.0.0.1:7400/v1/ws` or
    /// `wss://chat.example.com/v1/ws`.
    pub fn new(url: impl Into<String>, tokens: impl Into<TokenSource>) -> Self {
        Self {
            url: url.into(),
            tokens: tokens.into(),
            tls: None,
            hello: Hello::new(String::new()),
            watches: Vec::new(),
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(15)),
            timeout: Duration::from_secs(30),
            max_sends: 10_000,
            max_unread_bytes: 4 << 20,
            error: None,
        }
    }

    /// PEM certificates of the authorities to trust for `wss://`, in place of the system's.
    pub fn authorities(mut self, pem: impl AsRef<[u8]>) -> Self {
        self.tls = tls::trusting(pem.as_ref()).map_err(|error| self.error = Some(error)).ok();
        self
    }

    /// Names the cursor that the server saves, so that the next run goes on where this one ends.
    pub fn device(mut self, device: &str) -> Self {
        self.hello.device = self.name("the device name", device);
        self
    }

    /// Starts from a saved [`Updates::cursor`](crate::Updates::cursor).
    pub fn cursor(mut self, cursor: impl Into<String>) -> Self {
        self.hello.cursor = Some(cursor.into());
        self
    }

    /// Skips all events from before the first connection.
    pub fn skip_backlog(mut self) -> Self {
        self.hello.start = Some(Start::Now);
        self
    }

    /// Starts as `away` rather than `online`.
    pub fn away(mut self) -> Self {
        self.hello.presence = Some(PresenceState::Away);
        self
    }

    /// Watches a user's presence from the start.
    pub fn watch(mut self, user: &str) -> Self {
        let user = self.name("a watched user", user);
        self.watches.extend(user);
        self
    }

    /// A reconnect waits a random time up to `first` (1 s), doubling to `cap` (15 s).
    pub fn backoff(self, first: Duration, cap: Duration) -> Self {
        Self { backoff: Backoff::new(first, cap.min(MAX_DURATION)), ..self }
    }

    /// The time allowed for a connection attempt, a request or [`Updates::close`](crate::Updates::close),
    /// and for a file's transfer to stall (30 s).
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(MAX_DURATION), ..self }
    }

    /// How many sends may be waiting for an answer (10,000). One more fails with
    /// [`Error::QueueFull`].
    pub fn max_sends(self, max_sends: usize) -> Self {
        Self { max_sends, ..self }
    }

    /// How much may wait in [`Updates`](crate::Updates) (4 MiB). The rest waits on the server.
    pub fn max_unread_bytes(self, bytes: u64) -> Self {
        Self { max_unread_bytes: bytes.max(1), ..self }
    }

    fn name(&mut self, what: &str, text: &str) -> Option<Name> {
        parse_name(what, text).map_err(|error| self.error = Some(error)).ok()
    }
}
