//! Keeps one shard up to date. One task does all of its reading, so a later read of a message always
//! replaces an earlier one.

use std::{future::pending, io, pin::Pin, sync::Arc, time::Duration};

use tidings_changelog::Reader;
use tidings_schema::{IdParts, record::Message, stream::Streaming};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until},
};

use super::{
    batch::{Batch, Pending, Update},
    build::Build,
    context::Context,
    source::{self, Changes, MESSAGES_PER_STEP, RETRY_PAUSE},
    state::State,
    upkeep::Upkeep,
    view::Shard,
};
use crate::{
    background,
    index::{Index, Removals},
};

/// Changes that come within this time are read together.
const READ_INTERVAL: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(250);
/// How often the position is reported, and the files are checked.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_WRITE_INTERVAL: Duration = Duration::from_secs(10);
/// This much is written without waiting. At twice as much, reading waits for the write.
const WRITE_BYTES: usize = 4 << 20;
/// A shard that is further behind the log gives `incomplete` answers.
const LONGEST_LAG_MS: u64 = 5000;
/// On a node that serves users, a build reads for a quarter of the time.
const REST_PER_BUILD_STEP: u32 = 3;

type Job<T> = Option<Pin<Box<dyn Future<Output = tantivy::Result<T>> + Send + Sync>>>;

/// Why an indexer has ended.
pub enum Halt {
    /// The shard lacks changes that the log cannot give any more.
    Gap,
    Failure(tantivy::TantivyError),
}

impl From<tantivy::TantivyError> for Halt {
    fn from(cause: tantivy::TantivyError) -> Self {
        Self::Failure(cause)
    }
}

pub struct Indexer<'a> {
    context: &'a Context,
    lane: u16,
    shard: &'a Shard,
    index: Arc<Index>,
    reader: Reader,
    /// It describes the files together with the pending batches.
    state: State,
    build: Option<Build>,
    build_at: Instant,
    read_at: Instant,
    /// The time of the last change that was read, in Unix milliseconds.
    read_through_ms: u64,
    /// When the changes that are not being written must be.
    write_at: Option<Instant>,
    /// It gives the number of batches that it has written.
    writing: Job<usize>,
    upkeep: Upkeep,
    may_merge: bool,
    merging: Job<(Upkeep, bool)>,
}

impl<'a> Indexer<'a> {
    pub fn new(
        (context, lane, shard): (&'a Context, u16, &'a Shard),
        (index, state): (Index, State),
        build_at: Instant,
    ) -> Self {
        let reader = context.log.open_at(lane, &source::interest(), state.position);
        let build = state.build.map(|build| Build::new(build, context.dataset.lanes, lane));
        let index = Arc::new(index);
        let mut view = shard.0.lock();
        (view.index, view.pending) = (Some(index.clone()), Default::default());
        (view.building, view.is_current) =
            (build.as_ref().map(Build::progress), reader.unread() == 0);
        Self {
            context,
            lane,
            shard,
            index,
            reader,
            build,
            build_at,
            read_at: Instant::now(),
            // A write that succeeds ends the report of a failure.
            write_at: view.failure.as_ref().map(|_| Instant::now()),
            read_through_ms: 0,
            writing: None,
            upkeep: Upkeep::new(state.scrubbed_at),
            may_merge: true,
            merging: None,
            state,
        }
    }

    /// It can be cancelled at any point, if only [`Self::flush`] or [`Self::close`] follows.
    pub async fn work(&mut self) -> Result<std::convert::Infallible, Halt> {
        let (mut tick, mut check) = (interval(TICK), interval(CHECK_INTERVAL));
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        check.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // Old history does not take the room of new messages.
            let [may_read, may_build] = [Pending::bytes_from_log, Pending::bytes]
                .map(|bytes| bytes(&self.shard.0.lock().pending) < 2 * WRITE_BYTES);
            let (reader, turns) = (&mut self.reader, self.context.build_turns.clone());
            let (read_at, build_at) = (self.read_at, self.build_at);
            let changes = async {
                sleep_until(read_at).await;
                reader.wait().await;
            };
            let build_turn = async {
                sleep_until(build_at).await;
                turns.acquire_owned().await
            };
            tokio::select! {
                written = outcome(&mut self.writing) => self.note_written(written?),
                merged = outcome(&mut self.merging) => {
                    let may_merge;
                    (self.upkeep, may_merge) = merged?;
                    self.may_merge |= may_merge;
                    self.shard.0.lock().lacks_room = self.upkeep.lacks_room();
                }
                () = changes, if may_read => self.follow_log().await?,
                Ok(turn) = build_turn, if may_build && self.build.is_some() => self.build_step(turn).await?,
                _ = check.tick() => self.check().await?,
                _ = tick.tick(), if self.write_at.is_some() => {}
            }
            self.start_jobs();
        }
    }

    /// Writes what is pending, so that the next start need not read it again.
    pub async fn flush(&mut self) -> tantivy::Result<()> {
        while self.writing.is_some() || self.write_at.is_some() {
            if self.writing.is_none() {
                self.start_write();
            }
            let written = outcome(&mut self.writing).await?;
            self.note_written(written);
        }
        Ok(())
    }

    /// Waits until nothing writes to the folder any more. Searches still see what the shard has.
    pub async fn close(self) {
        self.shard.0.lock().is_current = false;
        if let Some(writing) = self.writing {
            drop(writing.await);
        }
        if let Some(merging) = self.merging {
            drop(merging.await);
        }
        let index = self.index;
        let close = move || {
            index.close();
            Ok(())
        };
        drop(background::spawn(close).await);
    }

    async fn follow_log(&mut self) -> Result<(), Halt> {
        let reaches_end = self.reader.unread() <= MESSAGES_PER_STEP as u64;
        let changes = Changes::read(&mut self.reader).await;
        if changes.has_missed_some {
            return Err(Halt::Gap);
        }
        let places = Vec::from_iter(changes.messages.keys().copied());
        let messages = source::messages(&self.context.store, &places).await;
        let built_through = self.state.built_through;
        let update = |(((conversation, seq), has_changed), message): (_, Option<Message>)| {
            let is_new = message.as_ref().is_some_and(|it| it.id > built_through && it.rev == 0);
            Update { conversation, seq, message, replaces: has_changed || !is_new }
        };
        let updates = changes.messages.into_iter().zip(messages).map(update).collect();
        self.add(updates, Some(changes.removals)).await?;
        self.state.position = self.reader.position();
        self.read_through_ms = changes.last.map_or(self.read_through_ms, IdParts::unix_ms);
        if reaches_end {
            self.shard.0.lock().is_current = true;
            self.read_at = Instant::now() + READ_INTERVAL;
        }
        Ok(())
    }

    async fn build_step(&mut self, turn: OwnedSemaphorePermit) -> tantivy::Result<()> {
        let (store, began) = (&self.context.store, Instant::now());
        let Some(build) = &mut self.build else { return Ok(()) };
        let had_begun = build.has_begun();
        let Ok(places) = build.step(store, MESSAGES_PER_STEP).await else {
            self.build_at = began + RETRY_PAUSE;
            return Ok(());
        };
        self.context.metrics.builds.inc_by((!had_begun).into());
        let (state, progress) = (build.state, (!build.is_finished()).then(|| build.progress()));
        let messages = source::messages(store, &places).await;
        let rest = began.elapsed() * REST_PER_BUILD_STEP;
        if store.pacer().is_busy() {
            tokio::spawn(async move {
                sleep(rest.min(RETRY_PAUSE)).await;
                drop(turn);
            });
        }
        let newest = messages.iter().flatten().map(|message| message.id).max();
        let update = |((conversation, seq), message): (_, Option<Message>)| {
            // The log may have brought a message that was sent or changed since the build began.
            let replaces = message.as_ref().is_some_and(|it| {
                it.id > state.began || it.rev > 0 || it.streaming != Streaming::Never
            });
            Update { conversation, seq, message, replaces }
        };
        self.add(places.into_iter().zip(messages).map(update).collect(), None).await?;
        self.state.built_through = self.state.built_through.max(newest.unwrap_or_default());
        self.state.build = progress.map(|_| state);
        self.shard.0.lock().building = progress;
        if progress.is_none() {
            self.build = None;
            if state.done > 0 {
                self.write_at = Some(Instant::now());
                tracing::info!(lane = self.lane, "the search index is built");
            }
        }
        Ok(())
    }

    /// Only the log has `removals`.
    async fn add(
        &mut self,
        updates: Vec<Update>,
        removals: Option<Removals>,
    ) -> tantivy::Result<()> {
        let (is_history, removals) = (removals.is_none(), removals.unwrap_or_default());
        if !updates.is_empty() || !removals.is_empty() {
            let fields = self.context.settings.fields.clone();
            let mut batch =
                background::spawn(move || Ok(Batch::new(updates, removals, &fields))).await?;
            batch.is_history = is_history;
            self.context.metrics.indexed.inc_by(batch.documents.len() as u64);
            self.shard.0.lock().pending.0.push(Arc::new(batch));
        }
        // A removal is written within a quarter of the deadline, and scrubbed within another half.
        let interval = LONGEST_WRITE_INTERVAL.min(self.context.settings.erasure_deadline / 4);
        self.write_at.get_or_insert_with(|| Instant::now() + interval);
        Ok(())
    }

    async fn check(&mut self) -> Result<(), Halt> {
        if self.state.has_gap_before(&self.reader.end()) {
            return Err(Halt::Gap);
        }
        if self.reader.unread() == 0 {
            self.read_through_ms = self.context.clock.now_ms();
        } else if self.read_through_ms + LONGEST_LAG_MS < self.context.clock.now_ms() {
            self.shard.0.lock().is_current = false;
        }
        let read_failure = self.shard.0.lock().read_failure.take();
        read_failure.map_or(Ok(()), Err)?;
        let index = self.index.clone();
        let checked = tokio::task::spawn_blocking(move || index.check_untouched()).await;
        checked.unwrap_or_else(|cause| Err(io::Error::other(cause).into()))?;
        // The stored position only shows the lag. While a shard moves, two nodes hold it.
        if self.context.answers_for(self.lane) {
            drop(self.reader.save(&()).await);
        }
        Ok(())
    }

    fn start_jobs(&mut self) {
        let is_due =
            |at| at <= Instant::now() || self.shard.0.lock().pending.bytes() >= WRITE_BYTES;
        if self.writing.is_none() && self.write_at.is_some_and(is_due) {
            self.start_write();
        }
        let (now_ms, interval) =
            (self.context.clock.now_ms(), self.context.settings.erasure_deadline / 2);
        let has_upkeep = self.may_merge || self.upkeep.is_scrub_due(now_ms, interval);
        if self.merging.is_none() && has_upkeep && !self.upkeep.is_resting(now_ms) {
            let (index, mut upkeep) = (self.index.clone(), self.upkeep.clone());
            let step = move || upkeep.step(&index, now_ms, interval).map(|more| (upkeep, more));
            self.merging = Some(Box::pin(background::spawn(step)));
            self.may_merge = false;
        }
    }

    fn start_write(&mut self) {
        self.state.scrubbed_at = self.upkeep.scrubbed_at;
        let (index, state) = (self.index.clone(), self.state.clone());
        let batches = self.shard.0.lock().pending.clone();
        let write = move || {
            let (removals, documents) = batches.combine();
            index.write(removals, &documents, &serde_json::to_string(&state)?)?;
            Ok(batches.0.len())
        };
        let turns = self.context.write_turns.clone();
        self.writing = Some(Box::pin(background::spawn_in_turn(turns, write)));
        self.write_at = None;
    }

    fn note_written(&mut self, batches: usize) {
        let mut view = self.shard.0.lock();
        let written = Vec::from_iter(view.pending.0.drain(..batches));
        (view.failure, self.may_merge) = (None, true);
        drop(view);
        // Freeing thousands of documents would hold up a thread that serves messages.
        tokio::task::spawn_blocking(|| drop(written));
    }
}

/// Waits for the job, if there is one, and then forgets it.
async fn outcome<T>(job: &mut Job<T>) -> tantivy::Result<T> {
    let Some(running) = job else { return pending().await };
    let outcome = running.await;
    *job = None;
    outcome
}
