//! What a lane records about the consumers of its change log, and what each records itself.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tidings_protocol::Name;

use super::ChangeKinds;

/// A consumer as a node is configured to run it.
#[derive(Clone, Debug)]
pub struct Interest {
    pub consumer: Name,
    pub kinds: ChangeKinds,
    /// The consumer gets a change only once it is this old.
    pub delay: Duration,
    /// The least time for which the consumer's changes and their details are kept. With zero, its
    /// changes are kept as long as the inbox.
    pub keep: Duration,
    /// Details name users, so they are stored only for a consumer that asks.
    pub needs_details: bool,
}

/// A lane's record of one consumer. The lane writes it in its commits, so no crash can come
/// between switching a consumer on and the first change that is meant for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub consumer: Name,
    /// `None` while the lane's owner does not run this consumer.
    pub kinds: Option<ChangeKinds>,
    pub delay_ms: u64,
    /// How many changes the consumer has ever been given, which is also the number of the last.
    pub count: u64,
    /// The last row of the log before `kinds` got its present value.
    pub since_row: u64,
    /// The changes up to this number are in the first release's webhook queues, not in the log.
    pub inherited: u64,
}

/// Where a lane's change log ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogEnd {
    /// The number of the last row.
    pub row: u64,
    /// One entry for each consumer that the lane has ever had.
    pub subscriptions: Vec<Subscription>,
}

impl LogEnd {
    pub fn subscription(&self, consumer: &str) -> Option<&Subscription> {
        self.subscriptions.iter().find(|one| *one.consumer == *consumer)
    }

    /// The number of the consumer's last change.
    pub fn count(&self, consumer: &str) -> u64 {
        self.subscription(consumer).map_or(0, |one| one.count)
    }

    /// Switches these consumers on, and all others off, for the rows that follow.
    pub fn subscribe(&mut self, interests: &[Interest]) {
        for Interest { consumer, .. } in interests {
            if self.subscription(consumer).is_none() {
                self.subscriptions.push(Subscription::new(consumer.clone(), 0));
            }
        }
        for subscription in &mut self.subscriptions {
            let interest = interests.iter().find(|one| one.consumer == subscription.consumer);
            let kinds = interest.map(|one| one.kinds);
            if std::mem::replace(&mut subscription.kinds, kinds) != kinds {
                subscription.since_row = self.row;
            }
            subscription.delay_ms = interest.map_or(0, |one| one.delay.as_millis() as u64);
        }
    }
}

impl Subscription {
    pub fn is_on(&self) -> bool {
        self.kinds.is_some()
    }

    /// One that is switched off.
    pub(crate) fn new(consumer: Name, inherited: u64) -> Self {
        Self { consumer, kinds: None, delay_ms: 0, count: inherited, since_row: 0, inherited }
    }
}

/// How far a consumer has read. An earlier position is always safe, and only repeats changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The number of the last change that it has read or missed.
    pub count: u64,
    /// No row up to this one has a change that it has yet to read.
    pub row: u64,
    /// How many changes were gone, as expired or damaged, before it read them.
    pub missed: u64,
    /// When it last missed one, in Unix milliseconds.
    pub missed_at: Option<u64>,
}

/// What a consumer stores for each lane. Its position and its state share a row, so they agree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub position: Position,
    /// An encoded record of the consumer's own type.
    pub state: Bytes,
}
