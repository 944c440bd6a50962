//! `tidings backup`: streams a consistent copy of the data while commits go on.
//!
//! A cluster's tables cannot be read as one snapshot, so the commits made during the read are
//! appended from the journals. Writes are idempotent, so replaying them makes the copy consistent.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tidings_api::audit::{AuditEntry, Caller};
use tidings_bus::{
    Bus, Topic,
    messages::lane::{HoldFiles, HoldJournals},
};
use tidings_files::{BackupFiles, Files};
use tidings_idgen::Clock;
use tidings_protocol::{Error, ErrorCode};
use tidings_schema::{
    Dataset,
    backup::{Block, Encoder, Header},
    row::Row,
    tables,
};
use tidings_store::Store;
use tokio::{
    sync::{Semaphore, mpsc},
    time::{sleep, timeout},
};

/// How often the lanes are told to keep their journals and files.
const HOLD_INTERVAL: Duration = Duration::from_millis(500);
/// The time for that to reach the lanes of this process.
const LOCAL_HOLD_DELAY: Duration = Duration::from_millis(50);
/// A stalled download must not keep journals and old files from being deleted for ever.
const READER_TIMEOUT: Duration = Duration::from_secs(60);
const CONCURRENT_JOURNALS: usize = 16;

type Pages = mpsc::Sender<Vec<Row>>;

pub struct Backups {
    bus: Bus,
    store: Store,
    files: Arc<Files>,
    dataset: Arc<Dataset>,
    clock: Clock,
    /// Has one permit, so that a node makes one backup at a time.
    running: Arc<Semaphore>,
}

impl Backups {
    pub fn new(
        bus: Bus,
        store: Store,
        files: Arc<Files>,
        dataset: Arc<Dataset>,
        clock: Clock,
    ) -> Self {
        Self { bus, store, files, dataset, clock, running: Arc::new(Semaphore::new(1)) }
    }

    pub fn begin(
        self: Arc<Self>,
        caller: Caller,
        with_files: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Infallible>>, Error> {
        let permit = (self.running.clone().try_acquire_owned())
            .map_err(|_| ErrorCode::Conflict.because("this node is making a backup already"))?;
        let (bytes, mut encoded) = mpsc::channel(1);
        // The start is audited too, or a crash would leave no record that data was read.
        let audit =
            move |outcome, why| caller.record(AuditEntry::new("backup", None, why), outcome);
        audit("begun", None);
        tokio::spawn(async move {
            let written = tokio::select! {
                written = self.write(&bytes, with_files) => written,
                () = bytes.closed() => None,
            };
            match written.unwrap_or(Err("its reader has gone or stalled".into())) {
                Ok(()) => audit("ok", None),
                Err(why) => {
                    tracing::warn!("the backup has failed: {why}");
                    audit("failed", Some(why));
                }
            }
            drop(permit);
        });
        Ok(stream::poll_fn(move |cx| encoded.poll_recv(cx)).map(Ok))
    }

    /// `None` if the reader has gone.
    async fn write(
        &self,
        bytes: &mpsc::Sender<Vec<u8>>,
        with_files: bool,
    ) -> Option<Result<(), String>> {
        let mut encoder = Encoder::default();
        let mut send = async |block| {
            timeout(READER_TIMEOUT, bytes.send(encoder.encode(&block))).await.ok()?.ok()
        };
        let (release, lanes) = (self.bus.node_info().version, self.dataset.lanes);
        send(Block::Header(Header { release, began_at: self.clock.now_ms(), lanes })).await?;
        let (blocks, mut read) = mpsc::channel(1);
        let forward = async {
            while let Some(block) = read.recv().await {
                send(block).await.ok_or(())?;
            }
            Ok::<_, ()>(())
        };
        let reading = async {
            tokio::select! {
                outcome = self.read_all(blocks, with_files) => Ok(outcome),
                never = self.hold(|| HoldFiles), if with_files => match never {},
            }
        };
        let (outcome, ()) = tokio::try_join!(reading, forward).ok()?;
        send(outcome.clone().map_or_else(Block::Failed, |()| Block::End)).await.map(|()| outcome)
    }

    async fn hold<T: Topic>(&self, request: impl Fn() -> T) -> Infallible {
        loop {
            self.bus.publish(request()).await;
            sleep(HOLD_INTERVAL).await;
        }
    }

    async fn read_all(&self, blocks: mpsc::Sender<Block>, with_files: bool) -> Result<(), String> {
        let ((pages, mut read), mut files) = (mpsc::channel::<Vec<Row>>(1), BackupFiles::default());
        let forward = async {
            while let Some(rows) = read.recv().await {
                rows.iter().for_each(|row| files.note(row));
                drop(blocks.send(Block::Rows(rows)).await);
            }
            Ok(())
        };
        let reading = async {
            tokio::select! {
                outcome = self.read_rows(pages) => outcome,
                never = self.hold(|| HoldJournals), if self.bus.network().is_some() => match never {},
            }
        };
        tokio::try_join!(reading, forward)?;
        let left_out =
            if with_files { files.send(&self.files, &blocks).await? } else { files.count() };
        if left_out > 0 {
            drop(blocks.send(Block::FilesLeftOut(left_out)).await);
        }
        Ok(())
    }

    async fn read_rows(&self, pages: Pages) -> Result<(), String> {
        // Give the lanes time to get the holds. If one misses `HoldJournals`, reading its journal fails below.
        sleep(if self.bus.network().is_some() { HOLD_INTERVAL } else { LOCAL_HOLD_DELAY }).await;
        let applied =
            self.store.checkpoints(&self.dataset).await.map_err(|cause| cause.to_string())?;
        self.store.backend().export(pages.clone()).await.map_err(|cause| cause.to_string())?;
        // Every row in the tables was in a journal first. The journals' ends are read together, so that
        // the copies of all lanes stop at nearly the same moment.
        let journals: Vec<_> =
            self.dataset.lanes.all().map(|lane| self.bus.journal(lane)).collect();
        let ends =
            futures_util::future::try_join_all(journals.iter().map(|journal| journal.last())).await;
        let ends = ends.map_err(|cause| cause.to_string())?;
        let (applied, journals, ends, pages) = (&applied, &journals, &ends, &pages);
        let replay = |lane: u16| async move {
            let at = usize::from(lane);
            let mut after = applied[at].sequence;
            // The journal's own error would advise a reset, which is not called for here.
            let unreadable = |_| format!("the journal of lane {lane} could not be read; try again");
            while let Some((sequence, mut commit)) =
                journals[at].next(after, ends[at]).await.map_err(unreadable)?
            {
                commit.rows.push(tables::checkpoint(lane).put(&commit.checkpoint(sequence)));
                drop(pages.send(commit.rows).await);
                after = sequence;
            }
            Ok(())
        };
        let replays: Vec<_> = self.dataset.lanes.all().map(replay).collect();
        stream::iter(replays).buffer_unordered(CONCURRENT_JOURNALS).try_collect().await
    }
}
