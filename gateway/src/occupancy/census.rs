//! Finds out which members of one conversation are online.
//!
//! It follows the presence of every member of a small conversation. Of a large one it follows only
//! those whom some gateway reports as connected, so its cost does not grow with those offline.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use tidings_bus::{Bus, Node, Role, messages::occupancy::GetArrivals};
use tidings_protocol::{ConversationId, Error, Kind, UserId};
use tidings_queries::{PresenceLookup, unavailable};
use tidings_schema::{ids::kind_of, tables};
use tidings_store::Store;
use tokio::time::Instant;

use super::tally::Online;
use crate::presence::Presences;

const ASK_TIMEOUT: Duration = Duration::from_millis(500);
/// A connection may reach this node before its presence does, so it is not dropped at once.
const OFFLINE_KEPT: Duration = Duration::from_secs(10);
/// How often the gateways report everybody. That finds those who only seemed offline for a while.
const FULL_REPORT_INTERVAL: Duration = Duration::from_secs(30);
const MEMBERS_PER_READ: usize = 1024;

/// What has happened since the last count.
#[derive(Default)]
pub struct Doubts {
    /// Their membership has changed.
    pub changed: BTreeSet<UserId>,
    /// They are connected to this node, which may not have loaded their conversations yet.
    pub visitors: BTreeSet<UserId>,
    /// Anything may have changed.
    pub is_total: bool,
}

pub struct Census {
    bus: Bus,
    store: Store,
    presences: Arc<Presences>,
    conversation: ConversationId,
    /// `None` until the conversation has been read, and after a failure.
    has_log: Option<bool>,
    /// The members whose presence is followed, each with when they were added or last online.
    members: BTreeMap<UserId, Instant>,
    /// By gateway: how far it has reported.
    reported: HashMap<u64, u64>,
    fully_reported_at: Instant,
}

impl Census {
    pub fn new(
        bus: Bus,
        store: Store,
        presences: Arc<Presences>,
        conversation: ConversationId,
    ) -> Self {
        let (has_log, members, reported) = Default::default();
        Self {
            bus,
            store,
            presences,
            conversation,
            has_log,
            members,
            reported,
            fully_reported_at: Instant::now(),
        }
    }

    pub async fn count(&mut self, doubts: Doubts) -> Result<Online, Error> {
        let has_log = self.find_members(doubts).await.map_err(unavailable)?;
        self.has_log = Some(has_log);
        let is_unknown =
            |user: &&UserId| self.presences.read(user, |table| table.known(user).is_none());
        let unknown: Vec<_> = self.members.keys().filter(is_unknown).cloned().collect();
        self.presences.lookup(None, &unknown).await?;
        let (now, mut online) = (Instant::now(), Online::new());
        self.members.retain(|user, seen| {
            let privacy =
                self.presences.read(user, |table| table.known(user)?.privacy_if_present().cloned());
            if let Some(privacy) = privacy {
                online.push((user.clone(), privacy));
                *seen = now;
            }
            let is_kept = !has_log || now < *seen + OFFLINE_KEPT;
            if !is_kept {
                self.presences.change(user, |table| table.unpin(user));
            }
            is_kept
        });
        Ok(online)
    }

    /// Returns whether the conversation has a log.
    async fn find_members(
        &mut self,
        Doubts { changed, visitors, is_total }: Doubts,
    ) -> tidings_store::Result<bool> {
        let (id, mut doubted) = (self.conversation, BTreeSet::new());
        // No event tells that a direct conversation has begun.
        let is_known = |has_log: &bool| {
            !is_total && (*has_log || (changed.is_empty() && !self.members.is_empty()))
        };
        let has_log = match self.has_log.take().filter(is_known) {
            Some(has_log) => has_log,
            None => {
                self.reported.clear();
                doubted.extend(self.members.keys().cloned());
                let has_log = kind_of(id) == Kind::Channel || self.store.state(id).await?.is_large;
                if !has_log {
                    doubted.extend(self.store.members(id).await?);
                }
                has_log
            }
        };
        if has_log {
            let arrivals = self.arrivals().await.into_iter().chain(visitors);
            doubted.extend(arrivals.filter(|user| !self.members.contains_key(user)));
            doubted.extend(changed.into_iter().filter(|user| self.members.contains_key(user)));
        }
        for users in Vec::from_iter(doubted).chunks(MEMBERS_PER_READ) {
            let slots: Vec<_> = users.iter().map(|user| tables::membership(user, id)).collect();
            for (user, member) in users.iter().zip(self.store.get_each(slots).await?) {
                self.set_member(user, matches!(member, Ok(Some(_))));
            }
        }
        Ok(has_log)
    }

    fn set_member(&mut self, user: &UserId, is_member: bool) {
        if is_member && self.members.insert(user.clone(), Instant::now()).is_none() {
            self.presences.change(user, |table| table.pin(user));
        } else if !is_member && self.members.remove(user).is_some() {
            self.presences.change(user, |table| table.unpin(user));
        }
    }

    /// A gateway that does not answer is asked for the same again next time.
    async fn arrivals(&mut self) -> Vec<UserId> {
        if self.fully_reported_at.elapsed() > FULL_REPORT_INTERVAL {
            (self.reported, self.fully_reported_at) = (HashMap::new(), Instant::now());
        }
        let ask = async |gateway: &Node| {
            let (mut users, mut after) =
                (Vec::new(), self.reported.get(&gateway.id).copied().unwrap_or(0));
            while let request = (GetArrivals { conversation: self.conversation, after })
                && let Some(Some(reply)) =
                    self.bus.ask(std::slice::from_ref(gateway), request, ASK_TIMEOUT).await.pop()
            {
                users.extend(reply.users);
                after = reply.until;
                if !reply.more {
                    break;
                }
            }
            (users, (gateway.id, after))
        };
        let roster = self.bus.roster();
        let asked: Vec<_> = roster.with(Role::Gateway).map(&ask).collect();
        let (users, reported): (Vec<_>, _) = join_all(asked).await.into_iter().unzip();
        self.reported = reported;
        users.concat()
    }
}

impl Drop for Census {
    fn drop(&mut self) {
        self.members.keys().for_each(|user| self.presences.change(user, |table| table.unpin(user)));
    }
}
