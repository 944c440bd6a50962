//! Fan-out: puts each committed event in the outboxes of its recipients' connections on this node.

mod follows;
mod growth;
mod live;
mod outbox;
mod streams;
mod waker;
mod watches;

use std::{
    collections::{BTreeMap, hash_map::Entry},
    sync::Arc,
};

use foldhash::{HashMap, HashMapExt};
pub use follows::FollowSpan;
pub use growth::MessageKey;
pub use live::{LiveEvent, LiveKind, open_bytes};
pub use outbox::{Outbox, Subject, close_for};
use parking_lot::Mutex;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tidings_api::AllowedWatch;
use tidings_bus::{
    CommitNotification,
    messages::{
        occupancy::{Arrivals, GetArrivals},
        signals::{Signal, Typing},
    },
};
use tidings_protocol::{
    ConversationId, Error, EventId, Kind, Name, UserId,
    frame::{self, Frame},
};
use tidings_queries::NodePosition;
use tidings_schema::{
    Checkpoint, Cursor, Dataset, Delivery, Event, Retention, StateUpdate,
    ids::{first_id_at, kind_of},
};

use self::{
    follows::{FollowChange, Follows},
    live::EncodedDelivery,
    outbox::Pushed,
    streams::Streams,
    waker::PacedWaker,
    watches::Watches,
};

use crate::close::Close;

pub struct Hub {
    dataset: Arc<Dataset>,
    state: Mutex<State>,
    /// Advances only after the events up to it are in the outboxes, and under the lock of `state`.
    position: Arc<NodePosition>,
    overflows: Counter,
    waker: PacedWaker,
}

struct State {
    users: HashMap<UserId, Vec<Arc<Outbox>>>,
    follows: Follows,
    watches: Watches,
    streams: Streams,
    /// The inbox retention of each lane.
    retention: Vec<Retention>,
    last_connection_id: u64,
}

impl State {
    /// Returns every outbox, oldest first.
    fn outboxes(&self) -> Vec<Arc<Outbox>> {
        let mut all: Vec<_> = self.users.values().flatten().cloned().collect();
        all.sort_unstable_by_key(|outbox| outbox.id);
        all
    }
}

impl Hub {
    pub fn new(
        dataset: Arc<Dataset>,
        position: Arc<NodePosition>,
        checkpoints: &[Checkpoint],
        registry: &mut Registry,
    ) -> Self {
        let retention = checkpoints.iter().map(|checkpoint| checkpoint.retention.clone()).collect();
        let overflows = Counter::default();
        let help = "Times that a reader was too slow for live events";
        registry.register("queue_overflows", help, overflows.clone());
        Self {
            dataset,
            state: Mutex::new(State {
                users: HashMap::new(),
                follows: Follows::default(),
                watches: Watches::default(),
                streams: Streams::default(),
                retention,
                last_connection_id: 0,
            }),
            position,
            overflows,
            waker: PacedWaker::start(),
        }
    }

    /// The outbox takes no events until [`Hub::begin_buffering`].
    pub fn join(&self, user: &UserId, device: Option<Name>, now_ms: u64) -> Arc<Outbox> {
        let mut state = self.state.lock();
        state.last_connection_id += 1;
        let outbox = Arc::new(Outbox::new(state.last_connection_id, user.clone(), device, now_ms));
        state.users.entry(user.clone()).or_default().push(outbox.clone());
        outbox
    }

    pub fn leave(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        state.follows.forget(outbox);
        state.watches.forget(outbox);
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
        self.position.get()
    }

    /// Begins a watch at this node's position. Every event up to there is in the store, where a
    /// later read finds it, and every later one goes to the outbox or is found by a catch-up.
    ///
    /// `closings` is from before the watch was allowed. If a group has been closed or a user banned
    /// since, it may be this one, so nothing begins and the answer is false.
    pub fn watch(
        &self,
        outbox: &Arc<Outbox>,
        watch: AllowedWatch,
        closings: u64,
    ) -> Result<bool, Error> {
        let AllowedWatch { conversation, is_public, .. } = watch;
        let lane = usize::from(self.dataset.lanes.of_conversation(conversation));
        let mut state = self.state.lock();
        if is_public && state.watches.closings != closings {
            return Ok(false);
        }
        state
            .watches
            .add(outbox, conversation, is_public.then(|| self.position().lanes()[lane]))
            .map(|()| true)
    }

    pub fn closings(&self) -> u64 {
        self.state.lock().watches.closings
    }

    pub fn arrivals(&self, request: &GetArrivals) -> Arrivals {
        self.state.lock().follows.arrivals(request)
    }

    pub fn unwatch(&self, outbox: &Outbox, conversation: ConversationId) {
        self.state.lock().watches.remove(outbox, conversation);
    }

    /// Call before reading the user's follows, so that changes to them in the meantime are kept.
    pub fn begin_loading(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        // A catch-up may make its last read after its connection has left.
        if state
            .users
            .get(&outbox.user)
            .is_some_and(|all| all.iter().any(|one| one.id == outbox.id))
        {
            state.follows.begin_loading(outbox);
        }
    }

    /// Switches a connection to live events. Every event up to the returned position is in the
    /// store, and every later one goes to the outbox. None is missed, because [`Hub::publish`] holds
    /// the same lock for a whole commit.
    ///
    /// Also returns `spans`, updated with the follows and unfollows since [`Hub::begin_loading`],
    /// and with the spans that only the connection's watches read.
    /// Returns `None` if some of the changes were missed, so that the spans must be read again.
    pub fn begin_buffering(
        &self,
        outbox: &Arc<Outbox>,
        spans: Vec<FollowSpan>,
    ) -> Option<(Cursor, Vec<FollowSpan>)> {
        let mut state = self.state.lock();
        let position = self.position();
        let mut spans = state.follows.finish_loading(outbox, spans, |id| !position.has_seen(id))?;
        outbox.restart(true);
        spans.extend(state.watches.spans(outbox, &spans));
        let logs =
            spans.iter().filter(|span| span.left.is_none() && position.has_seen(span.joined));
        for event in
            state.streams.so_far(&outbox.user, logs.map(|span| (span.channel, span.hidden_seq)))
        {
            outbox.push(&event);
        }
        Some((position, spans))
    }

    /// Keeps only the messages that are still open.
    pub fn retain_open<T>(&self, messages: &mut BTreeMap<MessageKey, T>) {
        let state = self.state.lock();
        messages.retain(|message, _| state.streams.is_open(message));
    }

    /// The earliest cursor from which a replay up to `goal` meets no expired event.
    pub fn floor(&self, goal: &Cursor, now_ms: u64) -> Cursor {
        let state = self.state.lock();
        let floors = state
            .retention
            .iter()
            .map(|retention| first_id_at(retention.floor_ms(now_ms)).0.saturating_sub(1));
        self.dataset.place(floors.zip(goal.lanes()).map(|(floor, goal)| EventId(floor).min(*goal)))
    }

    pub fn publish(&self, commit: &CommitNotification) {
        let mut state = self.state.lock();
        if commit.after_gap {
            tracing::info!(
                lane = commit.lane,
                "missed some commits, so every connection catches up from the store"
            );
            state.outboxes().iter().for_each(|outbox| outbox.restart(false));
            state.follows.abandon_loading();
            state.streams = Streams::default();
            // They watch again when they reconnect, if they still may.
            state.watches.close_all().iter().for_each(|outbox| outbox.close(Close::DRAINING));
        }
        let State { users, follows, watches, streams, retention, .. } = &mut *state;
        for update in &commit.events.updates {
            if let StateUpdate::Banned(conversation, banned) = update {
                watches.closings += 1;
                let outboxes = banned.iter().filter_map(|user| users.get(user)).flatten();
                outboxes.for_each(|outbox| watches.remove(outbox, *conversation));
            }
        }
        let mut readers = Vec::new();
        let closings: Vec<_> = (commit.events.updates.iter())
            .filter_map(|update| match update {
                StateUpdate::Closed(group, id) => Some((*group, *id)),
                _ => None,
            })
            .collect();
        for delivery in &commit.events.deliveries {
            let mut encoded = EncodedDelivery::new(delivery, streams.follow(delivery));
            let mut push = |outbox: &Outbox| {
                let pushed = encoded.for_user(&outbox.user).map(|live| outbox.push(live));
                if pushed == Some(Pushed::Overflowed) {
                    self.overflows.inc();
                    outbox.wake();
                }
                pushed
            };
            if let Some(recipients) = delivery.recipients.users() {
                let change = follow_change(delivery);
                for outbox in recipients.iter().filter_map(|user| users.get(user)).flatten() {
                    change.into_iter().for_each(|change| follows.apply(outbox, change));
                    if let Event::Imported { .. } = delivery.event {
                        outbox.note_import();
                    }
                    if push(outbox).is_some() {
                        outbox.wake();
                    }
                }
            }
            if let Some(conversation) = delivery.recipients.log() {
                let watchers = (watches.readers(conversation))
                    .filter(|_| delivery.event.is_shown_to_outsiders())
                    .filter(|outbox| !follows.holds(outbox, conversation, delivery.id));
                let audience =
                    follows.audience(conversation, delivery.id, &delivery.event).chain(watchers);
                readers
                    .extend(audience.filter(|outbox| push(outbox) == Some(Pushed::First)).cloned());
            }
            if let Some((group, id)) = closings.iter().find(|(_, id)| *id == delivery.id) {
                watches.close(*group, *id);
            }
        }
        for update in &commit.events.updates {
            if let StateUpdate::StreamEnded(conversation, seq) = update {
                streams.end((*conversation, *seq));
            }
        }
        self.waker.wake(readers);
        retention[usize::from(commit.lane)].clone_from(&commit.events.retention);
        self.position.advance(commit.lane, commit.events.last_id);
    }

    pub fn show_typing(&self, Typing { conversation, user, recipients }: &Typing) {
        let (conversation, recipients) = (*conversation, recipients.as_deref());
        let typing =
            frame::Typing { conversation, user: user.clone(), to: peer(conversation, recipients) };
        let frame = frame::encode(&Frame::Typing(typing)).into();
        self.show(conversation, Some(user), recipients, |outbox| outbox.show_typing(&frame));
    }

    pub fn show_signal(&self, Signal { conversation, from, data, recipients }: &Signal) {
        let (conversation, recipients) = (*conversation, recipients.as_deref());
        let to = from.as_ref().and(peer(conversation, recipients));
        let signal = frame::Signal { conversation, from: from.clone(), to, data: data.clone() };
        let frame = frame::encode(&Frame::Signal(signal)).into();
        self.show(conversation, from.as_ref(), recipients, |outbox| outbox.show_signal(&frame));
    }

    /// With no `recipients`, everybody but the sender who reads the conversation's log is shown it.
    fn show(
        &self,
        conversation: ConversationId,
        sender: Option<&UserId>,
        recipients: Option<&[UserId]>,
        show: impl Fn(&Arc<Outbox>),
    ) {
        let state = self.state.lock();
        match recipients {
            Some(users) => {
                users.iter().filter_map(|user| state.users.get(user)).flatten().for_each(show)
            }
            None => state
                .follows
                .present(conversation)
                .filter(|one| Some(&one.user) != sender)
                .for_each(show),
        }
    }
}

fn peer(conversation: ConversationId, recipients: Option<&[UserId]>) -> Option<UserId> {
    recipients?.first().filter(|_| kind_of(conversation) == Kind::Direct).cloned()
}

fn follow_change(delivery: &Delivery) -> Option<FollowChange> {
    let (change, channel) = (delivery.span?, delivery.event.conversation()?);
    Some(FollowChange { channel, id: delivery.id, change })
}
