//! The cached JWKS. One task makes every fetch, so clients can only ask for the next to come sooner.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use tidings_http_client::{HttpClient, Url};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{PublicKey, Rejection, claims::Claims, jwk};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const SET_BYTES: usize = 256 * 1024;
/// How long a token waits for keys: the default cooldown and then a fetch.
const PATIENCE: Duration = Duration::from_secs(8);
/// After a failure, if no token asks sooner.
const RETRY: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(60);
const SKIPPED_ENTRIES_LOGGED: usize = 8;

pub struct JwksSource {
    pub client: HttpClient,
    pub url: Url,
    pub refresh: Duration,
    /// From the end of one fetch to the start of the next, at least.
    pub cooldown: Duration,
}

pub struct Jwks {
    source: JwksSource,
    cache: watch::Sender<Cache>,
    wanted: Notify,
    fetches: Counter,
    failures: Counter,
    usable_keys: Gauge,
}

#[derive(Clone, Default)]
struct Cache {
    /// Of the last answer that was a JWKS.
    keys: Arc<[PublicKey]>,
    last_fetch: Option<Fetch>,
}

#[derive(Clone, Copy)]
struct Fetch {
    began: Instant,
    next_allowed: Instant,
    failed: bool,
}

#[derive(Debug, PartialEq)]
enum CommitNotification {
    Refuse,
    Wait,
    GiveUp,
}

/// For a token that no cached key fits. Only a fetch that began after it arrived can show it to be
/// bad, since its key may have been published just before.
fn step(last_fetch: Option<Fetch>, arrived: Instant) -> CommitNotification {
    match last_fetch {
        Some(Fetch { failed: false, began, .. }) if began >= arrived => CommitNotification::Refuse,
        // In an outage, sockets do not pile up behind the cooldown.
        Some(Fetch { failed: true, next_allowed, .. }) if next_allowed > arrived => {
            CommitNotification::GiveUp
        }
        Some(Fetch { next_allowed, .. }) if next_allowed >= arrived + PATIENCE => {
            CommitNotification::GiveUp
        }
        _ => CommitNotification::Wait,
    }
}

impl Jwks {
    pub fn new(source: JwksSource) -> Self {
        Self {
            source,
            cache: watch::Sender::default(),
            wanted: Notify::new(),
            fetches: Counter::default(),
            failures: Counter::default(),
            usable_keys: Gauge::default(),
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        registry.register("jwks_fetches", "Fetches of the JWKS", self.fetches.clone());
        registry.register(
            "jwks_failures",
            "Fetches of the JWKS that gave no usable key",
            self.failures.clone(),
        );
        registry.register("jwks_keys", "Usable keys in the cached JWKS", self.usable_keys.clone());
    }

    /// Tries `verify` with the cached keys and, unless `is_worth_a_fetch` refuses, with newer ones.
    /// `None` if the key is certainly not published.
    pub async fn find(
        &self,
        verify: impl Fn(&[PublicKey]) -> Result<Option<Claims>, Rejection>,
        is_worth_a_fetch: impl FnOnce() -> Result<(), Rejection>,
    ) -> Result<Option<Claims>, Rejection> {
        let (arrived, mut updates) = (Instant::now(), self.cache.subscribe());
        let mut is_worth_a_fetch = Some(is_worth_a_fetch);
        loop {
            let cache = updates.borrow_and_update().clone();
            if let Some(claims) = verify(&cache.keys)? {
                return Ok(Some(claims));
            }
            if let Some(is_worth_a_fetch) = is_worth_a_fetch.take() {
                is_worth_a_fetch()?;
                self.wanted.notify_one();
            }
            match step(cache.last_fetch, arrived) {
                CommitNotification::Refuse => return Ok(None),
                CommitNotification::Wait
                    if timeout_at(arrived + PATIENCE, updates.changed()).await.is_ok() => {}
                CommitNotification::Wait | CommitNotification::GiveUp => {
                    return Err(Rejection::KeysUnreachable);
                }
            }
        }
    }

    pub async fn keep_fetching(self: Arc<Self>) {
        let JwksSource { refresh, cooldown, .. } = self.source;
        let mut log = Log::default();
        loop {
            // This fetch serves all who have asked so far.
            self.wanted.notified().now_or_never();
            let began = Instant::now();
            let (keys, outcome) = self.fetch().await;
            let (ended, failed) = (Instant::now(), outcome.is_err());
            log.note(outcome, ended);
            self.fetches.inc();
            self.failures.inc_by(failed.into());
            self.cache.send_modify(|cache| {
                if let Some(keys) = keys {
                    self.usable_keys.set(keys.len() as i64);
                    cache.keys = keys.into();
                }
                cache.last_fetch = Some(Fetch { began, next_allowed: ended + cooldown, failed });
            });
            sleep(cooldown).await;
            let pause = if failed { refresh.min(RETRY) } else { refresh };
            let _ = timeout(pause.saturating_sub(cooldown), self.wanted.notified()).await;
        }
    }

    /// The keys if the answer was a JWKS, and a line for the log. A set without a usable key both
    /// withdraws the old keys and is a failure, so that a publisher's slip sends nobody away for good.
    async fn fetch(&self) -> (Option<Vec<PublicKey>>, Result<String, String>) {
        let JwksSource { client, url, .. } = &self.source;
        let entries = match client.get(url, FETCH_TIMEOUT, SET_BYTES).await {
            Ok(body) => jwk::entries(&body),
            Err(failure) => return (None, Err(failure.to_string().escape_debug().to_string())),
        };
        let Some(entries) = entries else {
            return (None, Err("the answer is not JSON with a list of `keys`".into()));
        };
        let skipped: String = (entries.iter().zip(1..))
            .filter_map(|(entry, at)| {
                Some(format!("; entry {at} is skipped: {}", entry.as_ref().err()?))
            })
            .take(SKIPPED_ENTRIES_LOGGED)
            .collect();
        let keys: Vec<_> = entries.into_iter().flatten().collect();
        let outcome = match keys.len() {
            0 => Err(format!("it has no usable key{skipped}")),
            count => Ok(format!("usable keys: {count}{skipped}")),
        };
        (Some(keys), outcome)
    }
}

/// Failures at most once in [`WARN_EVERY`], and successes only when they are news.
#[derive(Default)]
struct Log {
    warned_at: Option<Instant>,
    last_summary: Option<String>,
}

impl Log {
    fn note(&mut self, outcome: Result<String, String>, now: Instant) {
        match outcome {
            Ok(summary) if self.last_summary.as_ref() != Some(&summary) => {
                tracing::info!("fetched the JWKS; {summary}");
                self.last_summary = Some(summary);
            }
            Err(cause) if self.warned_at.is_none_or(|at| now >= at + WARN_EVERY) => {
                tracing::warn!("cannot get keys from --jwks-url: {cause}");
                *self = Self { warned_at: Some(now), last_summary: None };
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_good_fetch_that_began_after_a_token_arrived_refuses_it() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(step(None, at(10)), CommitNotification::Wait);
        for (began, next_allowed, failed, expected) in [
            (11, 16, false, CommitNotification::Refuse),
            (11, 16, true, CommitNotification::GiveUp),
            (9, 16, false, CommitNotification::Wait),
            (9, 16, true, CommitNotification::GiveUp),
            (9, 60, false, CommitNotification::GiveUp),
            (1, 6, false, CommitNotification::Wait),
            (1, 6, true, CommitNotification::Wait),
        ] {
            let fetch = Fetch { began: at(began), next_allowed: at(next_allowed), failed };
            assert_eq!(step(Some(fetch), at(10)), expected, "{began} {next_allowed} {failed}");
        }
    }
}
