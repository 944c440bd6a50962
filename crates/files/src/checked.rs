//! Hands out the storage only while it is this data's and has room, and tells the operator if not.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tidings_edge::LogThrottle;
use tidings_protocol::{
    Error, ErrorCode,
    admin::{Disk, Problem, Severity},
};
use tidings_schema::DataId;
use tidings_store::Store;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    metrics::Metrics,
    ownership::{Ownership, OwnershipError, has_files},
    storage::{Storage, StorageError},
};

const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const LOSS_REPORTED_FOR: Duration = Duration::from_secs(15 * 60);
const DEFAULT_DISK_RESERVE: u64 = 1 << 30;

#[derive(Default)]
pub struct StorageSettings {
    /// `None` in a cluster with no S3 service.
    pub storage: Option<Storage>,
    /// The free space that uploads leave alone, if the operator has chosen it.
    pub disk_reserve: Option<u64>,
}

pub struct CheckedStorage {
    settings: StorageSettings,
    store: Store,
    data: DataId,
    is_owned: AtomicBool,
    has_checked: watch::Sender<bool>,
    problem: Mutex<Option<Problem>>,
    /// The last piece that was found missing, and when.
    lost: Mutex<Option<(String, Instant)>>,
    warning: LogThrottle,
    metrics: Arc<Metrics>,
}

/// Compaction writes a second copy of the tables, so their size is kept free besides the reserve.
fn room_for_files(disk: Disk, reserve: Option<u64>) -> u64 {
    let reserve = reserve.unwrap_or(DEFAULT_DISK_RESERVE.min(disk.total_bytes / 4));
    disk.free_bytes.saturating_sub(reserve).saturating_sub(disk.data_bytes)
}

fn problem(severity: Severity, what: String, remedy: String) -> Problem {
    Problem { severity, nodes: Vec::new(), what, remedy }
}

fn unavailable() -> Error {
    ErrorCode::Unavailable.because("the file storage cannot be used just now; try again")
}

impl CheckedStorage {
    pub fn start(
        settings: StorageSettings,
        store: Store,
        data: DataId,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        let (is_owned, has_checked, problem, lost, warning) = Default::default();
        let checked = Arc::new(Self {
            settings,
            store,
            data,
            is_owned,
            has_checked,
            problem,
            lost,
            warning,
            metrics,
        });
        let weak = Arc::downgrade(&checked);
        tokio::spawn(async move {
            while let Some(checked) = weak.upgrade() {
                let is_well = checked.check().await;
                let is_urgent = checked.is_configured() && !is_well;
                drop(checked);
                sleep(if is_urgent { RETRY_INTERVAL } else { CHECK_INTERVAL }).await;
            }
        });
        checked
    }

    pub fn is_configured(&self) -> bool {
        self.settings.storage.is_some()
    }

    pub fn problems(&self) -> Vec<Problem> {
        let remedy =
            "Find out what else deletes or changes its objects, and put them back from a backup.";
        let lost = self.lost.lock().clone().filter(|(_, at)| at.elapsed() < LOSS_REPORTED_FOR);
        let lost = lost.map(|(piece, _)| {
            let what = format!("the file storage has lost files, such as {piece}");
            problem(Severity::Warning, what, remedy.into())
        });
        self.problem.lock().iter().cloned().chain(lost).collect()
    }

    pub async fn get(&self) -> Result<&Storage, Error> {
        let storage = self.settings.storage.as_ref().ok_or_else(|| {
            ErrorCode::Forbidden
                .because("this server stores no files; a cluster needs --s3-url for them")
        })?;
        if !self.is_owned.load(Ordering::Relaxed) {
            let mut has_checked = self.has_checked.subscribe();
            drop(timeout(FIRST_CHECK_TIMEOUT, has_checked.wait_for(|has| *has)).await);
        }
        self.is_owned.load(Ordering::Relaxed).then_some(storage).ok_or_else(unavailable)
    }

    pub async fn with_room_for(&self, bytes: u64) -> Result<&Storage, Error> {
        let storage = self.get().await?;
        if self.room(storage).await <= bytes {
            return Err(ErrorCode::LimitReached.because("the server has no room for this file"));
        }
        Ok(storage)
    }

    /// Counts and logs a failure, and returns what the client is told. That names no host or path.
    pub fn failed(&self, cause: StorageError) -> Error {
        self.metrics.failures.inc();
        if self.warning.is_due() {
            tracing::warn!("the file storage fails: {cause}");
        }
        match cause {
            StorageError::Missing(piece) => {
                *self.lost.lock() = Some((piece, Instant::now()));
                ErrorCode::NotFound.because("the file storage has lost this file")
            }
            StorageError::Failed(_) => unavailable(),
        }
    }

    async fn room(&self, storage: &Storage) -> u64 {
        if storage.is_short_of_inodes() {
            return 0;
        }
        let disk = if storage.is_folder() { self.store.backend().disk().await } else { None };
        disk.map_or(u64::MAX, |disk| room_for_files(disk, self.settings.disk_reserve))
    }

    async fn check(&self) -> bool {
        let problem = self.find_problem().await;
        self.has_checked.send_replace(true);
        self.metrics.is_usable.set(problem.is_none().into());
        let mut known = self.problem.lock();
        if let (None, Some(new)) = (&*known, &problem) {
            tracing::warn!("{}", new.what);
        }
        *known = problem;
        known.is_none()
    }

    async fn find_problem(&self) -> Option<Problem> {
        let Some(storage) = &self.settings.storage else {
            return has_files(&self.store).await.ok()?.then(|| {
                let what = "the data has files, which this node can neither serve nor remove";
                problem(Severity::Error, what.into(), "Give every node the same --s3-url.".into())
            });
        };
        let Err(cause) = Ownership { storage, data: self.data }.check(&self.store).await else {
            self.is_owned.store(true, Ordering::Relaxed);
            return (self.room(storage).await == 0).then(|| {
                let what = "uploads are refused, because the rest of the disk is kept for messages";
                problem(
                    Severity::Warning,
                    what.into(),
                    "Add space or inodes, or move the files to an S3 service.".into(),
                )
            });
        };
        let remedy = match cause {
            // The store reports its own failures.
            OwnershipError::Store(_) => return self.problem.lock().clone(),
            OwnershipError::Storage(_) => {
                "Check the S3 service, its bucket and the keys, or else the disk. Files then work again by themselves.".into()
            }
            OwnershipError::Foreign | OwnershipError::Empty => {
                self.is_owned.store(false, Ordering::Relaxed);
                format!(
                    "Correct --s3-url, or copy the files there. If no other server uses it, and this one is to take it as it is, put the text {} in its object `owner`.",
                    self.data
                )
            }
        };
        Some(problem(
            Severity::Error,
            format!("the file storage {} cannot be used: {cause}", storage.name()),
            remedy,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_leave_the_reserve_and_room_for_a_compaction() {
        let room = |data: u64, free: u64, total: u64, reserve: Option<u64>| {
            let disk =
                Disk { data_bytes: data << 20, free_bytes: free << 20, total_bytes: total << 20 };
            room_for_files(disk, reserve.map(|reserve| reserve << 20)) >> 20
        };
        assert_eq!(room(100, 5000, 50_000, None), 3876);
        assert_eq!(room(100, 1100, 50_000, None), 0);
        assert_eq!(room(10, 390, 400, None), 280);
        assert_eq!(room(10, 390, 400, Some(300)), 80);
    }
}
