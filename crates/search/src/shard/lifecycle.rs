//! Opens a shard, builds it again when it cannot be used, and retries after a failure.

use std::{path::PathBuf, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    context::Context,
    indexer::{Halt, Indexer},
    state::State,
    view::Shard,
};
use crate::{background, cache::CACHE_BYTES, index::Index};

const LANE_POLL: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Assignment {
    pub lane: u16,
    pub path: PathBuf,
    /// Old history is not read before this.
    pub build_at: Instant,
    /// The node gives the shard up.
    pub release: CancellationToken,
    /// The node shuts down.
    pub stop: CancellationToken,
}

/// After a release, it returns only once nothing writes to the shard's folder.
pub async fn run(context: Arc<Context>, shard: Arc<Shard>, assignment: Assignment) {
    let Assignment { lane, build_at, ref release, ref stop, .. } = assignment;
    let (mut has_gap, mut retry) = (false, FIRST_RETRY);
    loop {
        let Some(fresh) = assignment.unless_ended(empty_state(&context, lane)).await else {
            return;
        };
        let began = Instant::now();
        let halt = match open(&context, &assignment, fresh, has_gap).await {
            Err(cause) => Halt::Failure(cause),
            Ok(opened) => {
                let mut indexer = Indexer::new((&context, lane, &shard), opened, build_at);
                let halt = assignment.unless_ended(indexer.work()).await;
                if stop.is_cancelled() {
                    return drop(timeout(FLUSH_TIMEOUT, indexer.flush()).await);
                }
                stop.run_until_cancelled(indexer.close()).await;
                let Some(Err(halt)) = halt.filter(|_| !release.is_cancelled()) else { return };
                halt
            }
        };
        has_gap = matches!(halt, Halt::Gap);
        if let Halt::Failure(cause) = halt {
            let cause = cause.to_string();
            if shard.0.lock().failure.replace(cause.clone()).as_ref() != Some(&cause) {
                tracing::warn!(
                    lane,
                    "the search index has failed, and will be opened again: {cause}"
                );
            }
        }
        retry = if began.elapsed() > LONGEST_RETRY { FIRST_RETRY } else { retry };
        assignment.unless_ended(sleep(retry)).await;
        retry = (retry * 2).min(LONGEST_RETRY);
    }
}

impl Assignment {
    async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop.run_until_cancelled(self.release.run_until_cancelled(work)).await.flatten()
    }
}

/// Waits until the lane logs its changes for the index, which it does from its first commit.
async fn empty_state(context: &Context, lane: u16) -> State {
    let Context { store, dataset, clock, settings, .. } = context;
    let mut pause = LANE_POLL;
    loop {
        if let Ok(checkpoint) = store.checkpoint(dataset, lane).await
            && let Some(state) = State::new(dataset, &settings.fields, &checkpoint, clock.now_ms())
        {
            return state;
        }
        sleep(pause).await;
        pause = (pause + LANE_POLL).min(LONGEST_RETRY);
    }
}

async fn open(
    context: &Arc<Context>,
    Assignment { lane, path, .. }: &Assignment,
    fresh: State,
    has_gap: bool,
) -> tantivy::Result<(Index, State)> {
    let (context, lane, path) = (context.clone(), *lane, path.clone());
    let cache_bytes = CACHE_BYTES / usize::from(context.dataset.lanes.count());
    background::spawn(move || {
        let why = match Index::open(&path, cache_bytes) {
            _ if has_gap => Some("it has missed changes"),
            Ok(Some((index, stored))) => match State::resume(&stored, &fresh, &context.dataset) {
                Ok(state) => return Ok((index, state)),
                Err(why) => Some(why),
            },
            Ok(None) => None,
            Err(cause) => {
                tracing::warn!(lane, "the search index cannot be read: {cause}");
                Some("it is damaged")
            }
        };
        let index = Index::create(&path, cache_bytes)?;
        if let Some(why) = why {
            tracing::info!(lane, "the search index is being built again, because {why}");
        }

        Ok((index, fresh))
    })
    .await
}
