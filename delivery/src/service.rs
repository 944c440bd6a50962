//! What all of a node's lanes share.

use std::{sync::Arc, time::Duration};

use tidings_bus::Bus;
use tidings_idgen::Clock;
use tidings_schema::{Dataset, changes::Interest};
use tidings_store::Store;

use crate::{backup_hold::BackupHold, metrics::Metrics};

pub struct DeliveryService {
    pub bus: Bus,
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub clock: Clock,
    /// How long inbox rows and keys are kept.
    pub retention: Duration,
    /// How long messages are kept, if not for ever.
    pub history_retention: Option<Duration>,
    /// The consumers of the change log that this node runs.
    pub interests: Vec<Interest>,
    pub backup_hold: BackupHold,
    pub metrics: Metrics,
}
