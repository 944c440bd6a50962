//! A node's copy of one table: loaded by a scan, and then kept current by the commits.

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use tidings_bus::CommitNotification;
use tidings_protocol::{Error, ErrorCode};
use tidings_queries::{NodePosition, Queries, unavailable};
use tidings_schema::{Dataset, StateUpdate, row::Row, tables::Table};
use tidings_store::Store;
use tokio::{sync::watch, time::timeout};

const ROWS_PER_READ: usize = 2048;
/// How long a request waits for the first load.
const LOAD_TIMEOUT: Duration = Duration::from_secs(8);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub trait View: Send + Sync + 'static {
    const TABLE: Table;

    fn new(dataset: &Dataset) -> Self;

    /// The update that would bring this row. `None` if it is damaged.
    fn update_for(row: Row) -> Option<StateUpdate>;

    fn is_changed_by(update: &StateUpdate) -> bool;

    /// An update holds the whole new value, so it may be applied over a row that already has it.
    fn apply(&mut self, update: &StateUpdate);
}

pub struct Replica<V> {
    store: Store,
    dataset: Arc<Dataset>,
    position: Arc<NodePosition>,
    /// Take `progress` first, if both are needed.
    pub view: RwLock<V>,
    progress: Mutex<Progress>,
    is_loaded: watch::Sender<bool>,
}

#[derive(Default)]
struct Progress {
    /// False before the first load begins, and after commits were missed.
    is_complete: bool,
    /// The updates since the running load began.
    during_load: Option<Vec<StateUpdate>>,
}

impl<V: View> Replica<V> {
    pub fn new(queries: &Queries, position: &Arc<NodePosition>) -> Arc<Self> {
        Arc::new(Self {
            store: queries.store.clone(),
            dataset: queries.dataset.clone(),
            position: position.clone(),
            view: RwLock::new(V::new(&queries.dataset)),
            progress: Mutex::default(),
            is_loaded: watch::Sender::new(false),
        })
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        if commit.after_gap {
            self.progress.lock().is_complete = false;
        }
        for update in commit.events.updates.iter().filter(|update| V::is_changed_by(update)) {
            let mut progress = self.progress.lock();
            progress.during_load.iter_mut().for_each(|updates| updates.push(update.clone()));
            if *self.is_loaded.borrow() {
                self.view.write().apply(update);
            }
        }
    }

    /// Waits until the view has every change that was answered before the call. Only after missed
    /// commits does it lack some, for as long as loading it again takes.
    pub async fn catch_up(self: &Arc<Self>) -> Result<(), Error> {
        self.position.wait_until_current().await.map_err(unavailable)?;
        self.load_if_needed();
        let mut is_loaded = self.is_loaded.subscribe();
        let loaded = timeout(LOAD_TIMEOUT, is_loaded.wait_for(|is_loaded| *is_loaded)).await;
        loaded.map(drop).map_err(|_| {
            ErrorCode::Unavailable.because("this server is still loading its index; try again")
        })
    }

    pub fn load_if_needed(self: &Arc<Self>) {
        let mut progress = self.progress.lock();
        if !progress.is_complete && progress.during_load.is_none() {
            *progress = Progress { is_complete: true, during_load: Some(Vec::new()) };
            tokio::spawn(self.clone().load());
        }
    }

    async fn load(self: Arc<Self>) {
        let (mut view, mut position) = (V::new(&self.dataset), None);
        loop {
            match self.store.backend().scan_table(V::TABLE, position.clone(), ROWS_PER_READ).await {
                Ok(page) => {
                    page.rows
                        .into_iter()
                        .filter_map(V::update_for)
                        .for_each(|update| view.apply(&update));
                    position = page.next;
                    if position.is_none() {
                        break;
                    }
                    tokio::task::yield_now().await;
                }
                Err(cause) => {
                    tracing::debug!("cannot load the table {}: {cause}", V::TABLE.shape().name);
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
        let mut progress = self.progress.lock();
        progress.during_load.take().iter().flatten().for_each(|update| view.apply(update));
        std::mem::swap(&mut *self.view.write(), &mut view);
        self.is_loaded.send_replace(true);
        // The old view is freed after this, so that commits do not wait for it.
        drop(progress);
    }
}
