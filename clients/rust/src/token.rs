//! Where tokens come from, and when to fetch the next.

use std::{fmt::Display, sync::Arc, time::Duration};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};

use crate::Error;

const FETCH_TIMEOUT: Duration = Duration::from_secs(30);

type Callback = dyn Fn() -> BoxFuture<'static, Result<String, Error>> + Send + Sync;

/// A fixed token (any string converts to one), or a callback that fetches tokens.
#[derive(Clone)]
pub struct TokenSource(Source);

#[derive(Clone)]
enum Source {
    Fixed(String),
    Callback(Arc<Callback>),
}

impl TokenSource {
    /// `fetch` is called for the first connection, before a token expires, and after one has.
    /// If it fails, it is called again later.
    pub fn callback<F, E>(fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Display,
    {
        let explain = |cause: E| Error::Token(format!("{cause:#}"));
        Self(Source::Callback(Arc::new(move || {
            let fetching = fetch();
            async move { fetching.map_err(explain).await }.boxed()
        })))
    }

    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.0, Source::Fixed(_))
    }

    pub(crate) async fn fetch(&self) -> Result<String, Error> {
        match &self.0 {
            Source::Fixed(token) => Ok(token.clone()),
            Source::Callback(fetch) => tokio::time::timeout(FETCH_TIMEOUT, fetch())
                .await
                .unwrap_or_else(|_| Err(Error::Token("the callback took too long".into()))),
        }
    }
}

impl<T: Into<String>> From<T> for TokenSource {
    fn from(token: T) -> Self {
        Self(Source::Fixed(token.into()))
    }
}

/// The wait before a refresh. It leaves time to retry a failure, and is jittered so that tokens
/// issued together are not refreshed together.
pub(crate) fn refresh_delay(expires_at_ms: u64, now_ms: u64, jitter: f64) -> Duration {
    let left = Duration::from_millis(expires_at_ms.saturating_sub(now_ms));
    if left.is_zero() {
        // The connection is still open, so this clock has jumped and says nothing about the expiry.
        return Duration::from_secs(60);
    }
    left.mul_f64(0.5 + jitter / 4.0).clamp(Duration::from_millis(250), Duration::from_secs(86_400))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refresh_comes_before_expiry_and_never_in_a_tight_loop() {
        let delay_ms = |expires_at, jitter| refresh_delay(expires_at, 1000, jitter).as_millis();
        assert_eq!([delay_ms(101_000, 0.0), delay_ms(101_000, 1.0)], [50_000, 75_000]);
        assert_eq!([delay_ms(1001, 0.0), delay_ms(5, 0.0)], [250, 60_000]);
        assert_eq!(delay_ms(u64::MAX, 1.0), 86_400_000);
    }
}
