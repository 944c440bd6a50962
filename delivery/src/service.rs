//! What all of a node's lanes share.

use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tidings_bus::{Bus, messages::lane::HoldJournals};
use tidings_idgen::Clock;
use tidings_schema::{Dataset, changes::Interest};
use tidings_store::Store;

use crate::{backup_hold::BackupHold, list_triggers::ListTriggers, metrics::Metrics};

pub struct DeliveryService {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    /// How long inbox rows and keys are kept.
    pub retention: Duration,
    /// How long messages are kept, if not for ever.
    pub history_retention: Option<Duration>,
    /// How long a streamed message stays open without an append.
    pub stream_timeout: Duration,
    /// The consumers of the change log that this node runs.
    pub interests: Vec<Interest>,
    pub backup_hold: BackupHold,
    pub list_triggers: ListTriggers,
    pub metrics: Metrics,
}

impl DeliveryService {
    /// A service that keeps history for ever, lets streams idle, feeds no consumer and exports no metrics.
    pub fn standalone(
        bus: &Bus,
        store: &Store,
        dataset: Dataset,
        clock: Clock,
        retention: Duration,
    ) -> Self {
        Self {
            bus: bus.clone(),
            store: store.clone(),
            dataset: Arc::new(dataset),
            clock,
            retention,
            history_retention: None,
            stream_timeout: Duration::MAX,
            interests: Vec::new(),
            backup_hold: BackupHold::start::<HoldJournals>(bus),
            list_triggers: ListTriggers::default(),
            metrics: Metrics::register(&mut Registry::default()),
        }
    }
}
