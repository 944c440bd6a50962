//! The watchers of one conversation on this node, and the task that keeps them current.

use std::{
    collections::HashMap,
    mem::take,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tidings_api::{OccupancyDetail, WatchRules};
use tidings_delivery::command::{Actor, Target};
use tidings_protocol::{
    ConversationId, ErrorCode, Occupancy, UserId,
    frame::{Frame, encode},
};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout_at},
};

use super::{
    census::{Census, Doubts},
    tally::Tally,
};
use crate::hub::{Outbox, Subject};

/// A watcher gets at most one frame in this time, however many come and go.
const FRAME_INTERVAL: Duration = Duration::from_secs(1);
/// A room without watchers is kept this long, for the next page of a list.
const LINGER: Duration = Duration::from_secs(5);
const CONCURRENT_CHECKS: usize = 16;

pub struct Watcher {
    pub outbox: Weak<Outbox>,
    pub user: UserId,
    pub target: Target,
    pub detail: OccupancyDetail,
    pub shown: Option<Occupancy>,
    /// What the user may see may have changed. Nothing is sent until it has been checked.
    pub is_doubted: bool,
}

#[derive(Default)]
pub struct Pending {
    /// By connection.
    pub watchers: HashMap<u64, Watcher>,
    pub lookups: Vec<oneshot::Sender<Arc<Tally>>>,
    pub doubts: Doubts,
    /// The users whose membership has changed since their watches were last checked.
    pub doubted_users: Vec<UserId>,
    pub doubts_all_users: bool,
}

#[derive(Default)]
pub struct Room {
    pub pending: Mutex<Pending>,
    pub has_lookups: Notify,
}

pub fn shown_to(
    tally: &Tally,
    conversation: ConversationId,
    user: &UserId,
    detail: OccupancyDetail,
) -> Occupancy {
    let users = (detail == OccupancyDetail::Names).then(|| tally.first_names(user));
    Occupancy { conversation, online: tally.count(Some(user)), users }
}

impl Pending {
    pub fn is_idle(&self) -> bool {
        self.watchers.is_empty() && self.lookups.is_empty()
    }

    fn mark_doubted(&mut self) {
        let (mut users, all) = (take(&mut self.doubted_users), take(&mut self.doubts_all_users));
        users.sort_unstable();
        for watcher in self.watchers.values_mut() {
            watcher.is_doubted |= all || users.binary_search(&watcher.user).is_ok();
        }
    }
}

impl Room {
    /// Returns once the room has been idle for a while and `retire` has agreed.
    pub async fn run(&self, mut census: Census, rules: &WatchRules, retire: impl Fn() -> bool) {
        let (mut tally, mut is_new) = (Arc::<Tally>::default(), true);
        let (mut next_frames, mut used_at) = (Instant::now() + FRAME_INTERVAL, Instant::now());
        loop {
            drop(timeout_at(next_frames, self.has_lookups.notified()).await);
            let began = Instant::now();
            let (lookups, doubts) = {
                let mut pending = self.pending.lock();
                used_at = if pending.is_idle() { used_at } else { began };
                (take(&mut pending.lookups), take(&mut pending.doubts))
            };
            if began > used_at + LINGER && retire() {
                return;
            }
            let counted = census.count(doubts).await;
            let is_counted = counted.is_ok();
            if let Ok(online) = counted {
                if !tally.is_of(&online) {
                    (tally, is_new) = (Arc::new(Tally::new(online)), true);
                }
                lookups.into_iter().for_each(|lookup| drop(lookup.send(tally.clone())));
            }
            if Instant::now() >= next_frames {
                let has_checked = self.check_watchers(rules).await;
                if is_counted && (take(&mut is_new) || has_checked) {
                    self.send_frames(&tally);
                }
                next_frames = Instant::now() + FRAME_INTERVAL;
            }
            // Lookups gather meanwhile, so a crowd that begins to watch shares a few counts.
            if !self.pending.lock().lookups.is_empty() {
                sleep(began.elapsed().min(FRAME_INTERVAL / 4)).await;
            }
        }
    }

    /// Ends the watches that are no longer allowed. Returns whether there were any to check.
    async fn check_watchers(&self, rules: &WatchRules) -> bool {
        let doubted: Vec<_> = {
            let mut pending = self.pending.lock();
            pending.watchers.retain(|_, watcher| watcher.outbox.strong_count() > 0);
            pending.mark_doubted();
            let doubted = pending.watchers.iter().filter(|(_, watcher)| watcher.is_doubted);
            doubted
                .map(|(id, watcher)| (*id, Actor::client(&watcher.user), watcher.target.clone()))
                .collect()
        };
        let has_any = !doubted.is_empty();
        let checks = stream::iter(doubted)
            .map(|(id, actor, target)| async move { (id, rules.check(&actor, target).await) });
        let mut checks = checks.buffer_unordered(CONCURRENT_CHECKS);
        while let Some((id, checked)) = checks.next().await {
            let watchers = &mut self.pending.lock().watchers;
            match (checked.map(|allowed| allowed.occupancy), watchers.get_mut(&id)) {
                (Ok(Some(detail)), Some(watcher)) => {
                    (watcher.detail, watcher.is_doubted) = (detail, false)
                }
                (Err(refusal), _) if refusal.code == ErrorCode::Unavailable => {}
                _ => drop(watchers.remove(&id)),
            }
        }
        has_any
    }

    fn send_frames(&self, tally: &Tally) {
        let mut pending = self.pending.lock();
        pending.mark_doubted();
        let mut last: Option<(Occupancy, Arc<str>)> = None;
        for watcher in pending.watchers.values_mut().filter(|watcher| !watcher.is_doubted) {
            let conversation = watcher.target.conversation;
            let now = shown_to(tally, conversation, &watcher.user, watcher.detail);
            if let Some(outbox) =
                watcher.outbox.upgrade().filter(|_| watcher.shown.as_ref() != Some(&now))
            {
                last.take_if(|(encoded, _)| *encoded != now);
                let (_, frame) = last.get_or_insert_with(|| {
                    (now.clone(), encode(&Frame::Occupancy(now.clone())).into())
                });
                outbox.show_latest(Subject::Occupancy(conversation), Some(frame.clone()));
                watcher.shown = Some(now);
            }
        }
    }
}
