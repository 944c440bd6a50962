//! Runs each lane's file jobs. They are stored until they are done, so a crash only delays them.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tidings_bus::{Bus, Lease, messages::lane::HoldFiles};
use tidings_delivery::{
    BackupHold,
    command::{Actor, Command},
    features::attachments::{DropAttachment, FinishFileJobs, ReleaseFile},
};
use tidings_edge::LogThrottle;
use tidings_protocol::{AttachmentId, Error, ErrorCode, EventId};
use tidings_queries::unavailable;
use tidings_schema::{
    IdParts,
    attachment::{FileJob, State},
    file::FileId,
    format::decode,
    row::{Item, Range},
    tables,
};
use tokio::time::sleep;

use crate::service::Files;

const INTERVAL: Duration = Duration::from_secs(1);
const INTERVAL_AFTER_FAILURE: Duration = Duration::from_secs(5);
const JOBS_PER_READ: usize = 64;
const JOBS_AT_ONCE: usize = 16;

pub struct FileJanitor {
    files: Arc<Files>,
    backup_hold: BackupHold,
    warning: LogThrottle,
}

impl FileJanitor {
    pub fn new(files: Arc<Files>, bus: &Bus) -> Arc<Self> {
        Arc::new(Self {
            files,
            backup_hold: BackupHold::start::<HoldFiles>(bus),
            warning: LogThrottle::default(),
        })
    }

    pub fn serve(self: &Arc<Self>, lease: Lease) -> impl Future<Output = ()> + use<> {
        let janitor = self.clone();
        async move {
            tokio::select! {
                () = janitor.keep_up(lease.shard), if janitor.files.storage.is_configured() => {}
                () = lease.ended() => {}
            }
        }
    }

    async fn keep_up(&self, lane: u16) {
        loop {
            sleep(INTERVAL).await;
            if let Err(cause) = self.run_due(lane).await {
                if self.warning.is_due() {
                    tracing::warn!(lane, "files cannot be removed yet: {cause}");
                }
                sleep(INTERVAL_AFTER_FAILURE).await;
            }
        }
    }

    /// A job that fails holds up no other, and is tried again in the next round.
    async fn run_due(&self, lane: u16) -> Result<(), Error> {
        let Files { store, dataset, clock, .. } = &*self.files;
        let (checkpoint, done) = tokio::try_join!(
            store.checkpoint(dataset, lane),
            store.get(tables::file_jobs_done(lane))
        )
        .map_err(unavailable)?;
        // A later commit may still add a job that is due as early as the checkpoint.
        let (now_ms, mut failure) = (clock.now_ms(), None);
        let mut next_ms = checkpoint.last_id.unix_ms().min(now_ms);
        let first = tables::file_job_place(done.unwrap_or(0), EventId(0));
        let mut due = Range::first(JOBS_PER_READ)
            .from(first)
            .through(tables::file_job_place(now_ms, EventId(u64::MAX)));
        while !self.backup_hold.is_active() {
            let rows = store
                .scan_bytes(&tables::file_jobs(lane).key, due.clone())
                .await
                .map_err(unavailable)?;
            let jobs = rows
                .into_iter()
                .filter_map(|(place, job)| Some((<[u8; 16]>::from_part(place)?, job)));
            let run =
                |(place, job): (_, bytes::Bytes)| async move { (place, self.run(&job).await) };
            let outcomes: Vec<_> =
                stream::iter(Vec::from_iter(jobs)).map(run).buffered(JOBS_AT_ONCE).collect().await;
            let Some(&(last, _)) = outcomes.last() else { break };
            let mut places = Vec::new();
            for (place, outcome) in outcomes {
                match outcome {
                    Ok(()) => places.push(place),
                    Err(cause) => {
                        (next_ms, failure) =
                            (next_ms.min(tables::file_job_due_ms(place)), Some(cause))
                    }
                }
            }
            if !places.is_empty() {
                let done_before_ms = next_ms.min(tables::file_job_due_ms(last));
                self.commit(FinishFileJobs { lane, places, done_before_ms }).await?;
            }
            due = due.above(Some(last));
        }
        failure.map_or(Ok(()), Err)
    }

    async fn run(&self, job: &[u8]) -> Result<(), Error> {
        match decode(job).map_err(|_| Error::unreadable())? {
            FileJob::Expire(attachment) => self.expire(attachment).await,
            FileJob::Release(file, attachment) => {
                self.commit(ReleaseFile { file, attachment }).await
            }
            FileJob::Tidy(file) => self.tidy(file).await,
        }
    }

    async fn expire(&self, id: AttachmentId) -> Result<(), Error> {
        let row = self.files.store.get(tables::attachment(id)).await.map_err(unavailable)?;
        let Some(unsent) = row.filter(|row| row.state == State::Unsent) else { return Ok(()) };
        match self
            .commit(DropAttachment { id, destination: unsent.destination, even_if_avatar: false })
            .await
        {
            // It was sent or removed just now.
            Err(refusal) if matches!(refusal.code, ErrorCode::Conflict | ErrorCode::NotFound) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn tidy(&self, id: FileId) -> Result<(), Error> {
        let Files { store, storage, .. } = &*self.files;
        let file = store.get(tables::file(id)).await.map_err(unavailable)?;
        // This follows the read, so a backup that begins later does not have the row either.
        if self.backup_hold.is_active() {
            return Err(ErrorCode::Unavailable.because("a backup is running"));
        }
        let kept = Vec::from_iter(file.iter().flat_map(|file| file.contents.all_pieces()));
        storage.get().await?.retain(id, &kept).await.map_err(|cause| storage.failed(cause))
    }

    async fn commit(&self, command: impl Into<Command>) -> Result<(), Error> {
        self.files.lanes.commit_one(&Actor::SYSTEM, command).await.map(drop)
    }
}
