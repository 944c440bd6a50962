//! Hands committed events to the connections on this gateway.

mod follows;
mod live;
mod outbox;

use std::{
    collections::hash_map::Entry,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use foldhash::{HashMap, HashMapExt};
pub use follows::Span;
pub use live::{Effect, Live};
pub use outbox::Outbox;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use tidings_bus::{CommitNotification, messages::typing::Typing};
use tidings_protocol::{
    EventId, Kind, Name, UserId,
    event::MemberChange,
    frame::{self, Frame},
};
use tidings_schema::{
    Checkpoint, Cursor, Dataset, Event, Recipients, Retention,
    ids::{first_id_at, kind_of},
};
use tokio::sync::Notify;

use self::{
    follows::{Follows, Turn},
    live::Encoded,
};

pub struct Hub {
    dataset: Arc<Dataset>,
    state: Mutex<State>,
    /// By lane. Moves only after the events up to it are in the outboxes.
    position: Box<[AtomicU64]>,
    moved: Notify,
    overflows: Counter,
}

struct State {
    users: HashMap<UserId, Vec<Arc<Outbox>>>,
    follows: Follows,
    /// By lane.
    retention: Vec<Retention>,
    connections_ever: u64,
}

impl State {
    /// Oldest first.
    fn outboxes(&self) -> Vec<Arc<Outbox>> {
        let mut all: Vec<_> = self.users.values().flatten().cloned().collect();
        all.sort_unstable_by_key(|outbox| outbox.id);
        all
    }
}

impl Hub {
    pub fn new(dataset: Arc<Dataset>, checkpoints: &[Checkpoint], overflows: Counter) -> Self {
        let retention = checkpoints.iter().map(|checkpoint| checkpoint.retention.clone()).collect();
        let position =
            checkpoints.iter().map(|checkpoint| AtomicU64::new(checkpoint.last_id.0)).collect();
        Self {
            dataset,
            state: Mutex::new(State {
                users: HashMap::new(),
                follows: Follows::default(),
                retention,
                connections_ever: 0,
            }),
            position,
            moved: Notify::new(),
            overflows,
        }
    }

    /// The outbox takes no events until [`Hub::begin_buffering`].
    pub fn join(&self, user: &UserId, device: Option<Name>, now_ms: u64) -> Arc<Outbox> {
        let mut state = self.state.lock();
        state.connections_ever += 1;
        let outbox = Arc::new(Outbox::new(state.connections_ever, user.clone(), device, now_ms));
        state.users.entry(user.clone()).or_default().push(outbox.clone());
        outbox
    }

    pub fn leave(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        state.follows.forget(outbox);
        if let Entry::Occupied(mut outboxes) = state.users.entry(outbox.user.clone()) {
            outboxes.get_mut().retain(|other| other.id != outbox.id);
            if outboxes.get().is_empty() {
                outboxes.remove();
            }
        }
    }

    pub fn outboxes(&self) -> Vec<Arc<Outbox>> {
        self.state.lock().outboxes()
    }

    pub fn outboxes_of(&self, user: &UserId) -> Vec<Arc<Outbox>> {
        self.state.lock().users.get(user).cloned().unwrap_or_default()
    }

    pub fn position(&self) -> Cursor {
        self.dataset.place(self.position.iter().map(|id| EventId(id.load(Ordering::Acquire))))
    }

    pub async fn reach(&self, cursor: &Cursor) {
        loop {
            let moved = self.moved.notified();
            if self.position().covers(cursor) {
                return;
            }
            moved.await;
        }
    }

    /// Call before reading the user's follows, so that changes to them in the meantime are kept.
    pub fn begin_loading(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        // A catch-up may take its last step after its connection has left.
        if state
            .users
            .get(&outbox.user)
            .is_some_and(|all| all.iter().any(|one| one.id == outbox.id))
        {
            state.follows.begin_loading(outbox);
        }
    }

    /// Everything up to the returned position is in the store; everything after it goes to the outbox.
    /// The spans come back brought up to date. `None` if they must be read again.
    pub fn begin_buffering(
        &self,
        outbox: &Arc<Outbox>,
        spans: Vec<Span>,
    ) -> Option<(Cursor, Vec<Span>)> {
        let mut between_commits = self.state.lock();
        let position = self.position();
        let spans =
            between_commits.follows.finish_loading(outbox, spans, |id| !position.has_seen(id))?;
        outbox.restart(true);
        Some((position, spans))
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

    pub fn publish(&self, step: &CommitNotification) {
        let mut state = self.state.lock();
        if step.after_gap {
            tracing::info!(
                lane = step.lane,
                "missed some commits, so every connection catches up from the store"
            );
            state.outboxes().iter().for_each(|outbox| outbox.restart(false));
            state.follows.abandon_loading();
        }
        let State { users, follows, retention, .. } = &mut *state;
        for delivery in &step.events.deliveries {
            let mut encoded = Encoded::new(delivery);
            let mut push = |outbox: &Arc<Outbox>| {
                if encoded.for_user(&outbox.user).is_some_and(|live| outbox.push(live)) {
                    self.overflows.inc();
                }
            };
            match &delivery.recipients {
                Recipients::Followers(channel) => {
                    follows.audience(*channel, delivery.id).for_each(push)
                }
                Recipients::Users(recipients) => {
                    let turn = turn(delivery.id, &delivery.event);
                    for outbox in recipients.iter().filter_map(|user| users.get(user)).flatten() {
                        turn.into_iter().for_each(|turn| follows.turn(outbox, turn));
                        push(outbox);
                    }
                }
            }
        }
        let lane = usize::from(step.lane);
        retention[lane].clone_from(&step.events.retention);
        self.position[lane].store(step.events.last_id.0, Ordering::Release);
        self.moved.notify_waiters();
    }

    pub fn show_typing(&self, Typing { conversation, user, recipients }: &Typing) {
        let frame = frame::encode(&Frame::Typing(frame::Typing {
            conversation: *conversation,
            user: user.clone(),
            to: recipients.first().filter(|_| kind_of(*conversation) == Kind::Direct).cloned(),
        }))
        .into();
        let state = self.state.lock();
        recipients
            .iter()
            .filter_map(|user| state.users.get(user))
            .flatten()
            .for_each(|outbox| outbox.show_typing(&frame));
    }
}

/// A channel's membership event goes only to the user whom it is about.
fn turn(id: EventId, event: &Event) -> Option<Turn> {
    let Event::Membership { conversation: channel, change, .. } = *event else { return None };
    (kind_of(channel) == Kind::Channel && change != MemberChange::Role).then_some(Turn {
        channel,
        id,
        on: change == MemberChange::Added,
    })
}
