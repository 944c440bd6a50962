//! A lock on the whole namespace: the one key of a bucket whose entries expire.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    NatsError,
    connection::{Connection, RequestError},
    streams::{self, LOCK_LIFE},
};

const RENEWAL: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(50);
/// The holder stops a second before its key can expire.
const HOLD: Duration = LOCK_LIFE.saturating_sub(Duration::from_secs(1));

struct Lock<'a> {
    connection: &'a Connection,
    stream: &'a str,
    revision: u64,
    held_until: Instant,
}

pub(super) async fn exclusively<T>(
    connection: &Connection,
    work: impl Future<Output = T>,
) -> Result<T, NatsError> {
    let config = streams::lock(connection);
    let stream = config.name.clone();
    streams::ensure(connection, config).await?;

    let try_take = || {
        streams::with_retries(connection, "take the lock", || Lock::try_take(connection, &stream))
    };
    let mut taken = try_take().await?;
    if taken.is_none() {
        tracing::info!("waiting for another node to finish setting up");
    }
    let mut lock = loop {
        match taken {
            Some(lock) => break lock,
            None => sleep(POLL).await,
        }
        taken = try_take().await?;
    };
    let outcome = tokio::select! {
        biased;
        fault = lock.keep() => return Err(connection.unreachable("keep the lock", &fault)),
        outcome = work => outcome,
    };
    // If this fails, or misses a renewal that is on its way, the key expires.
    drop(connection.purge_below(&stream, lock.revision + 1).await);
    Ok(outcome)
}

impl<'a> Lock<'a> {
    async fn try_take(
        connection: &'a Connection,
        stream: &'a str,
    ) -> Result<Option<Self>, RequestError> {
        let state = connection.stream_info(stream).await?.state;
        if state.messages > 0 {
            return Ok(None);
        }
        let mut lock =
            Self { connection, stream, revision: state.last_sequence, held_until: Instant::now() };
        match lock.write().await {
            Ok(()) => Ok(Some(lock)),
            Err(fault) if fault.is_wrong_sequence() => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    async fn write(&mut self) -> Result<(), RequestError> {
        let (key, sent) = (streams::key(self.connection, "lock", "holder"), Instant::now());
        self.revision =
            self.connection.store_after(key, self.revision, Bytes::from("held")).await?;
        self.held_until = sent + HOLD;
        Ok(())
    }

    /// Returns when the lock is lost.
    async fn keep(&mut self) -> RequestError {
        let mut in_doubt = false;
        loop {
            let deadline = self.held_until;
            let renewal = async {
                sleep(RENEWAL).await;
                if in_doubt {
                    // A failed write may have been stored. Until the deadline nobody else writes.
                    self.revision =
                        self.connection.stream_info(self.stream).await?.state.last_sequence;
                }
                if Instant::now() < deadline {
                    self.write().await
                } else {
                    Err(RequestError::TimedOut)
                }
            };
            match timeout_at(deadline, renewal).await.unwrap_or(Err(RequestError::TimedOut)) {
                Ok(()) => in_doubt = false,
                Err(fault) if Instant::now() >= deadline => return fault,
                Err(fault) if fault.is_wrong_sequence() && !in_doubt => return fault,
                Err(_) => in_doubt = true,
            }
        }
    }
}
