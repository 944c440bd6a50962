//! Starts and ends this node's shards as the roster changes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tidings_bus::SearchCache;
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    folder::{Slot, remove_shard},
    placement,
    shard::{self, Assignment, Context, Shard},
};

/// A node that is gone may only be restarting, so its shards' history is not read at once.
const RESTART_GRACE: Duration = Duration::from_secs(15);
/// A shard that has moved is kept until every gateway has heard of that.
const LINGER: Duration = Duration::from_secs(3);

pub struct Holdings {
    context: Arc<Context>,
    slot: Slot,
    stop: CancellationToken,
    held: BTreeMap<u16, Holding>,
    /// The first shards of an empty folder were not left by another node, so they wait for none.
    is_new: bool,
}

struct Holding {
    shard: Arc<Shard>,
    release: CancellationToken,
    task: JoinHandle<()>,
    unneeded_since: Option<Instant>,
}

impl Holdings {
    /// Starts every shard that has files, since some node may still need it.
    pub fn new(context: Arc<Context>, slot: Slot, stop: CancellationToken) -> Self {
        let mut holdings = Self { context, slot, stop, held: BTreeMap::new(), is_new: false };
        for lane in holdings.slot.lanes().unwrap_or_default() {
            if lane < holdings.context.dataset.lanes.count() {
                holdings.start(lane, Instant::now());
            } else {
                drop(remove_shard(&holdings.slot.shard(lane)));
            }
        }
        holdings.is_new = holdings.held.is_empty();
        holdings
    }

    pub fn has_folder(&self) -> bool {
        self.slot.exists()
    }

    /// Returns the shards that can be searched.
    pub fn review(&mut self) -> BTreeMap<u16, Arc<Shard>> {
        let (context, now) = (self.context.clone(), Instant::now());
        let (roster, own_id) = (context.bus.roster(), context.bus.node_id());
        self.held.retain(|_, holding| !holding.task.is_finished());
        let is_announced = roster.nodes.iter().any(|node| {
            node.id == own_id && node.search.as_ref().is_some_and(|it| it.id == self.slot.id)
        });
        // Without a current roster, nothing is known of who needs what.
        if is_announced && roster.is_valid(now) {
            let build_at = if std::mem::take(&mut self.is_new) { now } else { now + RESTART_GRACE };
            for lane in context.dataset.lanes.all() {
                let home = placement::home(&roster, lane);
                let is_home = home.is_some_and(|home| home.id == own_id);
                let Some(holding) = self.held.get_mut(&lane) else {
                    if is_home {
                        self.start(lane, build_at);
                    }
                    continue;
                };
                let stands_in = !home.is_some_and(|home| placement::is_ready(home, lane))
                    && holding.shard.status().building.is_none();
                if is_home || stands_in {
                    holding.unneeded_since = None;
                } else if now >= *holding.unneeded_since.get_or_insert(now) + LINGER {
                    holding.release.cancel();
                }
            }
        }
        let kept = self.held.iter().filter(|(_, holding)| !holding.release.is_cancelled());
        let shards = kept.map(|(lane, holding)| (*lane, holding.shard.clone())).collect();
        self.report(&shards);
        shards
    }

    /// At a shutdown the files stay. Otherwise the folder is gone, and so are its shards.
    pub async fn end(self) {
        if !self.stop.is_cancelled() {
            self.held.values().for_each(|holding| holding.release.cancel());
        }
        for holding in self.held.into_values() {
            drop(holding.task.await);
        }
    }

    fn start(&mut self, lane: u16, build_at: Instant) {
        let (shard, release) = (Arc::<Shard>::default(), CancellationToken::new());
        let (path, stop, released) = (self.slot.shard(lane), self.stop.clone(), release.clone());
        let assignment =
            Assignment { lane, path: path.clone(), build_at, release: release.clone(), stop };
        let running = shard::run(self.context.clone(), shard.clone(), assignment);
        let task = tokio::spawn(async move {
            running.await;
            if released.is_cancelled()
                && let Ok(Err(cause)) = spawn_blocking(move || remove_shard(&path)).await
            {
                tracing::warn!(lane, "cannot remove a search shard that has moved: {cause}");
            }
        });
        self.held.insert(lane, Holding { shard, release, task, unneeded_since: None });
    }

    /// Tells the other nodes and the metrics.
    fn report(&self, shards: &BTreeMap<u16, Arc<Shard>>) {
        let Context { bus, metrics, .. } = &*self.context;
        let (mut ready, mut incomplete, mut bytes) = (Vec::new(), 0, 0);
        for (lane, shard) in shards {
            let status = shard.status();
            bytes += status.bytes;
            if status.is_ready {
                ready.push(*lane);
            } else if self.context.answers_for(*lane) {
                incomplete += 1;
            }
        }
        metrics.incomplete_shards.set(incomplete);
        metrics.bytes.set(bytes as i64);
        bus.announce_search(Some(SearchCache { id: self.slot.id, ready }));
    }
}
