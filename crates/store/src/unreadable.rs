//! Counts reads that fail on damaged data, and names the table in the log and in `health`.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tidings_protocol::admin::{Problem, Severity};
use tidings_schema::{format::Unreadable, row::PartitionKey, tables::Table};

use crate::{Error, Result};

/// Clients retry, so each table is logged at most this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);
/// How long a table stays in `health` after it was last logged.
const REPORTED_FOR: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub struct UnreadableReads {
    pub count: Counter,
    logged: Mutex<BTreeMap<Table, (Instant, String)>>,
}

impl UnreadableReads {
    pub fn record(&self, partition: &PartitionKey, cause: &Unreadable) {
        self.count.inc();
        let PartitionKey { table, owner, bucket } = partition;
        let mut logged = self.logged.lock();
        if logged.get(table).is_some_and(|(at, _)| at.elapsed() < LOG_INTERVAL) {
            return;
        }
        let shape = table.shape();
        let place = format!("{} {owner}, bucket {bucket}", shape.owner.name);
        let what = format!("in the table `{}` ({place}), {cause}", shape.name);
        tracing::error!("stored data cannot be read: {what}");
        logged.insert(*table, (Instant::now(), what));
    }

    pub fn problems(&self) -> Vec<Problem> {
        let problem = |(_, what): &(Instant, String)| {
            Problem {
            severity: Severity::Error,
            nodes: Vec::new(),
            what: format!("stored data cannot be read: {what}"),
            remedy: "Only requests that need it fail. For a data folder, stop the server and run `tidings check`. For a cluster, read the database's log, and repair the table or restore a backup.".into(),
        }
        };
        self.logged
            .lock()
            .values()
            .filter(|(at, _)| at.elapsed() < REPORTED_FOR)
            .map(problem)
            .collect()
    }
}

/// For callers that can do without a value that is damaged, but not without a working store.
pub trait UnlessUnreadable<T> {
    fn unless_unreadable(self) -> Result<Option<T>>;
}

impl<T> UnlessUnreadable<T> for Result<T> {
    fn unless_unreadable(self) -> Result<Option<T>> {
        match self {
            Err(Error::Unreadable(_)) => Ok(None),
            other => other.map(Some),
        }
    }
}
