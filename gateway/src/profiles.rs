//! Sends a `profile` frame to the connections that watch a user's profile or presence.
//!
//! Anybody can watch any id, so each change is checked against what its watcher may see.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry},
    num::NonZeroUsize,
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use lru::LruCache;
use parking_lot::Mutex;
use tidings_bus::CommitNotification;
use tidings_protocol::{
    ConversationId, PublicProfile, UserId,
    frame::{Frame, encode},
    limits::PROFILE_WATCHES_PER_CONNECTION,
};
use tidings_queries::ProfileReader;
use tidings_schema::StateUpdate;
use tidings_store::UnlessUnreadable;
use tokio::{sync::Notify, time::sleep};

use crate::{
    hub::{Hub, Outbox, Subject},
    presence::Presences,
};

const WATCHES: NonZeroUsize = NonZeroUsize::new(PROFILE_WATCHES_PER_CONNECTION).unwrap();
/// Changes gather for at least this long, so a user who changes a lot costs their watchers little.
const PAUSE: Duration = Duration::from_millis(100);
const CONCURRENT_CHECKS: usize = 16;

#[derive(Clone)]
struct Watch {
    outbox: Arc<Outbox>,
    /// Where the watcher has seen the user.
    place: Option<ConversationId>,
    /// Whether the watcher has had a profile. If so, they are told when it is erased.
    has_seen: bool,
}

#[derive(Default)]
struct State {
    /// By watched user, then by connection.
    watches: HashMap<UserId, HashMap<u64, Watch>>,
    by_connection: HashMap<u64, LruCache<UserId, ()>>,
    changed: BTreeSet<UserId>,
}

impl State {
    fn remove(&mut self, user: UserId, connection: u64) {
        if let Entry::Occupied(mut watches) = self.watches.entry(user) {
            watches.get_mut().remove(&connection);
            if watches.get().is_empty() {
                watches.remove();
            }
        }
    }
}

pub struct ProfileWatches {
    hub: Arc<Hub>,
    presences: Arc<Presences>,
    reader: ProfileReader,
    state: Mutex<State>,
    has_changes: Notify,
}

impl ProfileWatches {
    pub fn start(hub: Arc<Hub>, presences: Arc<Presences>, reader: ProfileReader) -> Arc<Self> {
        let watches = Arc::new(Self {
            hub,
            presences,
            reader,
            state: Mutex::default(),
            has_changes: Notify::new(),
        });
        tokio::spawn(watches.clone().run());
        watches
    }

    /// Call this before reading the profiles, so that no change is missed.
    pub fn watch(&self, outbox: &Arc<Outbox>, users: &[UserId], place: Option<ConversationId>) {
        let mut state = self.state.lock();
        for user in users {
            let own =
                state.by_connection.entry(outbox.id).or_insert_with(|| LruCache::sparse(WATCHES));
            if let Some((oldest, ())) =
                own.push(user.clone(), ()).filter(|(oldest, ())| oldest != user)
            {
                state.remove(oldest, outbox.id);
            }
            let watch = state.watches.entry(user.clone()).or_default().entry(outbox.id);
            let watch =
                watch.or_insert_with(|| Watch { outbox: outbox.clone(), place, has_seen: false });
            watch.place = place.or(watch.place);
        }
    }

    pub fn mark_seen(&self, outbox: &Outbox, user: &UserId) {
        if let Some(watch) =
            self.state.lock().watches.get_mut(user).and_then(|all| all.get_mut(&outbox.id))
        {
            watch.has_seen = true;
        }
    }

    pub fn forget(&self, outbox: &Outbox) {
        let mut state = self.state.lock();
        for (user, ()) in state.by_connection.remove(&outbox.id).into_iter().flatten() {
            state.remove(user, outbox.id);
        }
    }

    pub fn on_commit(&self, commit: &CommitNotification) {
        if commit.after_gap {
            let State { watches, changed, .. } = &mut *self.state.lock();
            changed.extend(watches.keys().cloned());
            self.has_changes.notify_one();
        }
        for update in &commit.events.updates {
            if let StateUpdate::Profile(user, _) | StateUpdate::Forgotten(user) = update {
                self.note_change(user.clone());
            }
        }
    }

    fn note_change(&self, user: UserId) {
        self.state.lock().changed.insert(user);
        self.has_changes.notify_one();
    }

    async fn run(self: Arc<Self>) {
        loop {
            self.has_changes.notified().await;
            let changed = std::mem::take(&mut self.state.lock().changed);
            let tell = async |user: UserId| {
                if self.tell_watchers(&user).await.is_err() {
                    self.note_change(user);
                }
            };
            stream::iter(changed).for_each_concurrent(CONCURRENT_CHECKS, &tell).await;
            sleep(PAUSE).await;
        }
    }

    /// The connections that may get this user's profile, by their own user and then by id.
    fn watchers(&self, user: &UserId) -> BTreeMap<UserId, BTreeMap<u64, Watch>> {
        let others = self
            .presences
            .read(user, |table| table.watchers(user))
            .into_iter()
            .chain(self.hub.outboxes_of(user));
        let explicit = self.state.lock().watches.get(user).cloned().unwrap_or_default();
        let mut all = BTreeMap::<_, BTreeMap<_, _>>::new();
        for watch in others
            .map(|outbox| Watch { outbox, place: None, has_seen: false })
            .chain(explicit.into_values())
        {
            all.entry(watch.outbox.user.clone()).or_default().insert(watch.outbox.id, watch);
        }
        all
    }

    async fn tell_watchers(&self, user: &UserId) -> tidings_store::Result<()> {
        let watchers = self.watchers(user);
        if watchers.is_empty() {
            return Ok(());
        }
        let Some(profile) = self.reader.stored(vec![user.clone()]).await?.pop() else {
            return Ok(());
        };
        let frame_of =
            |profile: &PublicProfile| Arc::<str>::from(encode(&Frame::Profile(profile.clone())));
        let (profile, whole) = (&profile, frame_of(&profile));
        let checks = stream::iter(watchers).map(|(viewer, watches)| async move {
            let place = watches.values().find_map(|watch| watch.place);
            (
                self.reader
                    .shown_to(&viewer, vec![profile.clone()], place)
                    .await
                    .unless_unreadable(),
                watches,
            )
        });
        let mut checks = checks.buffer_unordered(CONCURRENT_CHECKS);
        while let Some((shown, watches)) = checks.next().await {
            let shown = shown?.and_then(|mut shown| shown.pop());
            let frame =
                shown.map(|shown| if shown == *profile { whole.clone() } else { frame_of(&shown) });
            for Watch { outbox, has_seen, .. } in watches.into_values() {
                if let Some(frame) =
                    frame.as_ref().or((has_seen && profile.is_empty()).then_some(&whole))
                {
                    outbox.show_latest(Subject::Profile(user.clone()), Some(frame.clone()));
                    self.mark_seen(&outbox, user);
                }
            }
        }
        Ok(())
    }
}
