//! Holds the shards that belong on this node, and answers for them.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant as Stopwatch},
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tidings_bus::{Bus, SearchCache};
use tidings_changelog::ChangeLog;
use tidings_idgen::Clock;
use tidings_schema::Dataset;
use tidings_store::Store;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Settings,
    folder::Slot,
    holdings::Holdings,
    lookup::{Candidates, FindCandidates, MOST_CANDIDATES, NODE_TIMEOUT},
    metrics::Metrics,
    shard::{Context, Searchers, Shard},
    status::{GetSearchStatus, NodeStatus},
};

const REVIEW_INTERVAL: Duration = Duration::from_millis(100);
const FOLDER_RETRY: Duration = Duration::from_secs(5);
/// More queries than this at once are refused, since their callers would give up before their turn.
const MOST_QUERIES: usize = 1024;
/// How many shards of a node are written at once.
const MOST_WRITES: usize = 4;

pub struct SearchService {
    context: Arc<Context>,
    shards: Mutex<BTreeMap<u16, Arc<Shard>>>,
    /// Why the folder cannot be used.
    failure: Mutex<Option<String>>,
    searchers: Searchers,
}

impl SearchService {
    /// Takes requests from this call on. The returned future keeps the shards until `stop`.
    pub fn start(
        (bus, store, dataset, clock): (&Bus, Store, Arc<Dataset>, Clock),
        log: Arc<ChangeLog>,
        settings: Settings,
        stop: CancellationToken,
        registry: &mut Registry,
    ) -> impl Future<Output = ()> + use<> {
        let context = Context {
            bus: bus.clone(),
            store,
            dataset,
            clock,
            log,
            settings,
            metrics: Metrics::register(registry),
            build_turns: Arc::new(Semaphore::new(1)),
            write_turns: Arc::new(Semaphore::new(MOST_WRITES)),
        };
        let service = Arc::new(Self {
            context: Arc::new(context),
            shards: Mutex::default(),
            failure: Mutex::default(),
            searchers: Searchers::new(),
        });
        service.answer_requests();
        let slot = service.take_slot();
        async move { service.hold_shards(slot, stop).await }
    }

    fn answer_requests(self: &Arc<Self>) {
        let (service, mut queries) =
            (self.clone(), self.context.bus.serve_node::<FindCandidates>());
        tokio::spawn(async move {
            let places = Arc::new(Semaphore::new(MOST_QUERIES));
            while let Some((request, responder)) = queries.next().await {
                let Ok(place) = places.clone().try_acquire_owned() else { continue };
                let service = service.clone();
                tokio::spawn(async move {
                    // Nobody waits for a later answer.
                    if let Ok(found) = timeout(NODE_TIMEOUT, service.find(request)).await {
                        responder.reply(found);
                    }
                    drop(place);
                });
            }
        });
        let (service, mut asks) = (self.clone(), self.context.bus.serve_node::<GetSearchStatus>());
        tokio::spawn(async move {
            while let Some((GetSearchStatus, responder)) = asks.next().await {
                responder.reply(service.status());
            }
        });
    }

    async fn find(&self, FindCandidates { mut lookup, scopes }: FindCandidates) -> Candidates {
        let (began, metrics) = (Stopwatch::now(), &self.context.metrics);
        lookup.count = lookup.count.clamp(1, MOST_CANDIDATES);
        let lookup = &Arc::new(lookup);
        let search = |(lane, scope)| async move {
            let shard = self.shards.lock().get(&lane).cloned();
            match shard {
                Some(shard) => {
                    shard.search((lookup.clone(), scope), &self.searchers, metrics).await
                }
                None => Candidates::missing(),
            }
        };
        let found = Candidates::merge(join_all(scopes.into_iter().map(search)).await, lookup.count);
        metrics.index_seconds.observe(began.elapsed().as_secs_f64());
        found
    }

    fn status(&self) -> NodeStatus {
        let shards = self.shards.lock().clone();
        let failure = self.failure.lock().clone();
        NodeStatus {
            shards: shards.iter().map(|(lane, shard)| (*lane, shard.status())).collect(),
            failure: failure.or_else(|| shards.values().find_map(|shard| shard.failure())),
        }
    }

    /// Chat goes on without the folder, so a failure is only reported.
    fn take_slot(&self) -> Option<Slot> {
        let Context { bus, settings, .. } = &*self.context;
        let slot = Slot::take(&settings.folder);
        let describe =
            |cause: &io::Error| format!("cannot use {}: {cause}", settings.folder.display());
        let failure = slot.as_ref().err().map(describe);
        if std::mem::replace(&mut *self.failure.lock(), failure.clone()) != failure {
            failure.iter().for_each(|why| tracing::warn!("this node holds no search index: {why}"));
        }
        bus.announce_search(
            slot.as_ref().ok().map(|it| SearchCache { id: it.id, ready: Vec::new() }),
        );
        slot.ok()
    }

    async fn hold_shards(&self, mut slot: Option<Slot>, stop: CancellationToken) {
        while !stop.is_cancelled() {
            if let Some(slot) = slot.take() {
                let mut holdings = Holdings::new(self.context.clone(), slot, stop.clone());
                while !stop.is_cancelled() && holdings.has_folder() {
                    *self.shards.lock() = holdings.review();
                    stop.run_until_cancelled(sleep(REVIEW_INTERVAL)).await;
                }
                holdings.end().await;
            } else {
                stop.run_until_cancelled(sleep(FOLDER_RETRY)).await;
            }
            if !stop.is_cancelled() {
                slot = self.take_slot();
            }
        }
    }
}
