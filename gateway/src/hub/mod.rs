//! Hands committed events to the connections on this gateway.

mod outbox;

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

pub use outbox::{Live, Outbox};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tidings_bus::Step;
use tidings_protocol::{EventId, UserId, frame};
use tidings_schema::{
    Checkpoint, Cursor, Dataset, Delivery, Event, Recipients, Retention, ids::first_id_at,
};

pub struct Hub {
    dataset: Arc<Dataset>,
    state: Mutex<State>,
    /// By lane. Moves only after the events up to it are in the outboxes.
    position: Box<[AtomicU64]>,
    overflows: Counter,
}

struct State {
    users: HashMap<UserId, Vec<Arc<Outbox>>>,
    /// By lane.
    retention: Vec<Retention>,
    connections_ever: u64,
}

impl Hub {
    pub fn new(dataset: Arc<Dataset>, checkpoints: &[Checkpoint], overflows: Counter) -> Self {
        let retention = checkpoints.iter().map(|checkpoint| checkpoint.retention.clone()).collect();
        let position =
            checkpoints.iter().map(|checkpoint| AtomicU64::new(checkpoint.last_id.0)).collect();
        Self {
            dataset,
            state: Mutex::new(State { users: HashMap::new(), retention, connections_ever: 0 }),
            position,
            overflows,
        }
    }

    /// The outbox takes no events until [`Hub::begin_buffering`].
    pub fn join(&self, user: &UserId) -> Arc<Outbox> {
        let mut state = self.state.lock();
        state.connections_ever += 1;
        let outbox = Arc::new(Outbox::new(state.connections_ever, user.clone()));
        state.users.entry(user.clone()).or_default().push(outbox.clone());
        outbox
    }

    pub fn leave(&self, outbox: &Outbox) {
        if let Entry::Occupied(mut outboxes) = self.state.lock().users.entry(outbox.user.clone()) {
            outboxes.get_mut().retain(|other| other.id != outbox.id);
            if outboxes.get().is_empty() {
                outboxes.remove();
            }
        }
    }

    pub fn outboxes(&self) -> Vec<Arc<Outbox>> {
        self.state.lock().users.values().flatten().cloned().collect()
    }

    pub fn position(&self) -> Cursor {
        self.dataset.place(self.position.iter().map(|id| EventId(id.load(Ordering::Acquire))))
    }

    /// Everything up to the returned position is in the store; everything after it goes to the outbox.
    pub fn begin_buffering(&self, outbox: &Outbox) -> Cursor {
        let _between_commits = self.state.lock();
        outbox.restart(true);
        self.position()
    }

    /// The earliest place from which nothing up to `goal` has expired.
    pub fn floor(&self, goal: &Cursor, now_ms: u64) -> Cursor {
        let state = self.state.lock();
        let floors = state
            .retention
            .iter()
            .map(|retention| first_id_at(retention.floor_ms(now_ms)).0.saturating_sub(1));
        self.dataset.place(floors.zip(goal.lanes()).map(|(floor, goal)| EventId(floor).min(*goal)))
    }

    pub fn publish(&self, step: &Step) {
        let mut state = self.state.lock();
        if step.after_gap {
            tracing::info!(
                lane = step.lane,
                "missed some commits, so every connection catches up from the store"
            );
            state.users.values().flatten().for_each(|outbox| outbox.restart(false));
        }
        for delivery in &step.news.deliveries {
            let Recipients::Users(users) = &delivery.recipients;
            let mut live = None;
            for outbox in users.iter().filter_map(|user| state.users.get(user)).flatten() {
                if live
                    .get_or_insert_with(|| encode(delivery))
                    .as_ref()
                    .is_some_and(|live| outbox.push(live))
                {
                    self.overflows.inc();
                }
            }
        }
        let lane = usize::from(step.lane);
        state.retention[lane].clone_from(&step.news.retention);
        self.position[lane].store(step.news.last_id.0, Ordering::Release);
    }
}

fn encode(delivery: &Delivery) -> Option<Arc<Live>> {
    let json = frame::encode(&delivery.event.to_wire(delivery.id, delivery.message.as_ref())?);
    let contact = match &delivery.event {
        Event::Contact { user, on } => Some((user.clone(), *on)),
        _ => None,
    };
    Some(Arc::new(Live { id: delivery.id, json, contact }))
}
