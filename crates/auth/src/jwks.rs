//! The cached JWKS. One task makes every fetch. A token with an unknown key can only bring the next
//! fetch forward, so clients cannot flood the publisher.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};
use tidings_http_client::{HttpClient, Url};
use tidings_reload::Live;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::{claims::Claims, jwk, key::PublicKey, login::Rejection};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_JWKS_BYTES: usize = 256 * 1024;
/// How long a token waits for keys: the default cooldown and then a fetch.
const KEY_WAIT_TIMEOUT: Duration = Duration::from_secs(8);
/// The wait after a failed fetch, unless a token asks for one sooner.
const RETRY_DELAY: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(60);
const SKIPPED_ENTRIES_LOGGED: usize = 8;

pub struct JwksSettings {
    pub client: Live<HttpClient>,
    pub url: Url,
    pub refresh: Duration,
    /// The least time from the end of one fetch to the start of the next.
    pub cooldown: Duration,
}

pub struct Jwks {
    settings: JwksSettings,
    cache: watch::Sender<Cache>,
    fetch_requested: Notify,
    fetches: Counter,
    failures: Counter,
    usable_keys: Gauge,
}

#[derive(Clone, Default)]
struct Cache {
    /// The usable keys of the last response that was a JWKS.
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
enum UnknownKeyAction {
    Refuse,
    Wait,
    GiveUp,
}

/// Decides what to do with a token that no cached key fits. Its key may have just been published,
/// so only a fetch that began after the token arrived can prove it bad.
fn on_unknown_key(last_fetch: Option<Fetch>, arrived: Instant) -> UnknownKeyAction {
    match last_fetch {
        Some(Fetch { failed: false, began, .. }) if began >= arrived => UnknownKeyAction::Refuse,
        // During an outage, give up at once, so that sockets do not pile up in the cooldown.
        Some(Fetch { failed: true, next_allowed, .. }) if next_allowed > arrived => {
            UnknownKeyAction::GiveUp
        }
        Some(Fetch { next_allowed, .. }) if next_allowed >= arrived + KEY_WAIT_TIMEOUT => {
            UnknownKeyAction::GiveUp
        }
        _ => UnknownKeyAction::Wait,
    }
}

impl Jwks {
    pub fn new(settings: JwksSettings) -> Self {
        Self {
            settings,
            cache: watch::Sender::default(),
            fetch_requested: Notify::new(),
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

    /// Tries `verify` with the cached keys and, unless `precheck` refuses, with newer ones.
    /// Returns `None` if the key is certainly not published.
    pub async fn find(
        &self,
        verify: impl Fn(&[PublicKey]) -> Result<Option<Claims>, Rejection>,
        precheck: impl FnOnce() -> Result<(), Rejection>,
    ) -> Result<Option<Claims>, Rejection> {
        let (arrived, mut updates) = (Instant::now(), self.cache.subscribe());
        let mut precheck = Some(precheck);
        loop {
            let cache = updates.borrow_and_update().clone();
            if let Some(claims) = verify(&cache.keys)? {
                return Ok(Some(claims));
            }
            if let Some(precheck) = precheck.take() {
                precheck()?;
                self.fetch_requested.notify_one();
            }
            match on_unknown_key(cache.last_fetch, arrived) {
                UnknownKeyAction::Refuse => return Ok(None),
                UnknownKeyAction::Wait
                    if timeout_at(arrived + KEY_WAIT_TIMEOUT, updates.changed()).await.is_ok() => {}
                UnknownKeyAction::Wait | UnknownKeyAction::GiveUp => {
                    return Err(Rejection::KeysUnreachable);
                }
            }
        }
    }

    pub async fn keep_fetching(self: Arc<Self>) {
        let JwksSettings { refresh, cooldown, .. } = self.settings;
        let mut log = FetchLog::default();
        loop {
            // This fetch answers every request so far, so clear the pending one.
            self.fetch_requested.notified().now_or_never();
            let began = Instant::now();
            let (keys, outcome) = self.fetch().await;
            let (ended, failed) = (Instant::now(), outcome.is_err());
            log.record(outcome, ended);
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
            let pause = if failed { refresh.min(RETRY_DELAY) } else { refresh };
            let _ = timeout(pause.saturating_sub(cooldown), self.fetch_requested.notified()).await;
        }
    }

    /// Returns the keys, if the response was a JWKS, and a line for the log. A set without a usable
    /// key withdraws the old keys. It also counts as a failure, so that after a publisher's mistake
    /// clients are told to retry, not that their tokens are invalid.
    async fn fetch(&self) -> (Option<Vec<PublicKey>>, Result<String, String>) {
        let JwksSettings { client, url, .. } = &self.settings;
        let entries = match client.get().get(url, FETCH_TIMEOUT, MAX_JWKS_BYTES).await {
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

/// Logs a failure at most once in [`WARN_EVERY`], and a success only if its summary has changed.
#[derive(Default)]
struct FetchLog {
    warned_at: Option<Instant>,
    last_summary: Option<String>,
}

impl FetchLog {
    fn record(&mut self, outcome: Result<String, String>, now: Instant) {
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
        assert_eq!(on_unknown_key(None, at(10)), UnknownKeyAction::Wait);
        for (began, next_allowed, failed, expected) in [
            (11, 16, false, UnknownKeyAction::Refuse),
            (11, 16, true, UnknownKeyAction::GiveUp),
            (9, 16, false, UnknownKeyAction::Wait),
            (9, 16, true, UnknownKeyAction::GiveUp),
            (9, 60, false, UnknownKeyAction::GiveUp),
            (1, 6, false, UnknownKeyAction::Wait),
            (1, 6, true, UnknownKeyAction::Wait),
        ] {
            let fetch = Fetch { began: at(began), next_allowed: at(next_allowed), failed };
            assert_eq!(
                on_unknown_key(Some(fetch), at(10)),
                expected,
                "{began} {next_allowed} {failed}"
            );
        }
    }
}
