//! Who is online in a conversation. A node counts only those that its own users watch or ask about.

mod census;
mod room;
mod tally;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tidings_api::{OccupancyDetail, OccupancyLookup, WatchRules};
use tidings_bus::{Bus, CommitNotification};
use tidings_delivery::command::Target;
use tidings_protocol::{ConversationId, Error, Occupancy, UserId};
use tidings_schema::Event;
use tokio::{sync::oneshot, time::timeout};

use self::{
    census::Census,
    room::{Pending, Room, Watcher},
    tally::Tally,
};
use crate::{
    hub::{Outbox, Subject},
    presence::{Presences, not_known},
};

/// A watch also brings events, so it does not wait long for presence. A frame follows instead.
const WATCH_TIMEOUT: Duration = Duration::from_secs(2);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Occupancies {
    bus: Bus,
    presences: Arc<Presences>,
    rules: WatchRules,
    rooms: Arc<Mutex<HashMap<ConversationId, Arc<Room>>>>,
}

impl Occupancies {
    pub fn new(bus: &Bus, presences: Arc<Presences>, rules: WatchRules) -> Self {
        Self { bus: bus.clone(), presences, rules, rooms: Arc::default() }
    }

    /// Returns who is online now, if that is known in time.
    pub(crate) async fn watch(
        &self,
        outbox: &Arc<Outbox>,
        target: Target,
        detail: OccupancyDetail,
    ) -> Option<Occupancy> {
        let (conversation, user) = (target.conversation, outbox.user.clone());
        self.unwatch(outbox, conversation);
        let tally = self.tally(conversation, Some(&user), WATCH_TIMEOUT).await;
        let shown = tally.map(|tally| room::shown_to(&tally, conversation, &user, detail));
        // The user may have been removed since the watch was allowed, so it is checked again.
        let watcher = Watcher {
            outbox: Arc::downgrade(outbox),
            user,
            target,
            detail,
            shown: shown.clone(),
            is_doubted: true,
        };
        self.with_room(conversation, |_, pending| pending.watchers.insert(outbox.id, watcher));
        shown
    }

    pub(crate) fn unwatch(&self, outbox: &Outbox, conversation: ConversationId) {
        if let Some(room) = self.rooms.lock().get(&conversation) {
            room.pending.lock().watchers.remove(&outbox.id);
        }
        outbox.show_latest(Subject::Occupancy(conversation), None);
    }

    pub(crate) fn on_commit(&self, commit: &CommitNotification) {
        let rooms = self.rooms.lock();
        if rooms.is_empty() {
            return;
        }
        let doubt_all = |room: &Arc<Room>| {
            let mut pending = room.pending.lock();
            (pending.doubts.is_total, pending.doubts_all_users) = (true, true);
        };
        if commit.after_gap {
            rooms.values().for_each(doubt_all);
        }
        for delivery in &commit.events.deliveries {
            match &delivery.event {
                Event::Membership { conversation, users, .. } => {
                    if let Some(room) = rooms.get(conversation) {
                        let mut pending = room.pending.lock();
                        pending.doubts.changed.extend(users.iter().cloned());
                        pending.doubted_users.extend(users.iter().cloned());
                    }
                }
                Event::Updated { conversation, .. }
                | Event::ConversationDeleted { conversation } => {
                    rooms.get(conversation).into_iter().for_each(doubt_all);
                }
                _ => {}
            }
        }
    }

    /// A count that began after this call.
    async fn tally(
        &self,
        conversation: ConversationId,
        visitor: Option<&UserId>,
        limit: Duration,
    ) -> Option<Arc<Tally>> {
        let (lookup, tally) = oneshot::channel();
        self.with_room(conversation, |room, pending| {
            pending.lookups.push(lookup);
            pending.doubts.visitors.extend(visitor.cloned());
            room.has_lookups.notify_one();
        });
        timeout(limit, tally).await.ok()?.ok()
    }

    /// A room retires only under the same lock, so nothing is added to one that has stopped.
    fn with_room<T>(
        &self,
        conversation: ConversationId,
        change: impl FnOnce(&Room, &mut Pending) -> T,
    ) -> T {
        let mut rooms = self.rooms.lock();
        let room = rooms.entry(conversation).or_insert_with(|| {
            let room = Arc::<Room>::default();
            tokio::spawn(self.clone().run(conversation, room.clone()));
            room
        });
        change(room, &mut room.pending.lock())
    }

    async fn run(self, conversation: ConversationId, room: Arc<Room>) {
        let census = Census::new(
            self.bus.clone(),
            self.rules.store.clone(),
            self.presences.clone(),
            conversation,
        );
        let retire = || {
            let mut rooms = self.rooms.lock();
            room.pending.lock().is_idle() && rooms.remove(&conversation).is_some()
        };
        room.run(census, &self.rules, retire).await;
    }
}

#[async_trait]
impl OccupancyLookup for Occupancies {
    async fn online(
        &self,
        conversation: ConversationId,
        viewer: Option<&UserId>,
        after: Option<&UserId>,
        limit: usize,
    ) -> Result<(u64, Vec<UserId>), Error> {
        let tally = self.tally(conversation, None, LOOKUP_TIMEOUT).await.ok_or_else(not_known)?;
        Ok((tally.count(viewer), tally.names(viewer, after, limit)))
    }
}
