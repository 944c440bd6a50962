//! The profiles that the app watches, so that each new connection watches them again.

use std::collections::{BTreeSet, VecDeque};

use tidings_protocol::{
    ConversationId, PublicProfile, UserId,
    limits::PROFILE_WATCHES_PER_CONNECTION,
    request::{Call, ProfileGet},
};

use crate::watches::{Watchable, Watches};

/// They sort by conversation, because one request names only one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchedProfile {
    pub conversation: Option<ConversationId>,
    pub user: UserId,
}

impl Watchable for WatchedProfile {
    fn take(missing: &mut BTreeSet<Self>, reference: u64) -> Option<(Vec<Self>, String)> {
        /// This many always fit one answer.
        const USERS_PER_REQUEST: usize = 20;
        let conversation = missing.first()?.conversation;
        let same_place = missing.extract_if(.., |one| one.conversation == conversation);
        let asked: Vec<_> = same_place.take(USERS_PER_REQUEST).collect();
        let users = asked.iter().map(|one| one.user.clone()).collect();
        Some((asked, ProfileGet { users, conversation, watch: Some(true) }.frame(Some(reference))))
    }
}

pub struct ProfileWatches {
    pub watches: Watches<WatchedProfile>,
    /// Oldest first. The server keeps only the latest watches, so this does too.
    order: VecDeque<WatchedProfile>,
}

impl ProfileWatches {
    pub fn new() -> Self {
        Self { watches: Watches::new([]), order: VecDeque::new() }
    }

    pub fn add(&mut self, watched: Vec<WatchedProfile>) {
        for mut new in watched {
            let earlier = self.order.iter().position(|one| one.user == new.user);
            let earlier = earlier.and_then(|at| self.order.remove(at));
            new.conversation =
                new.conversation.or(earlier.as_ref().and_then(|one| one.conversation));
            let is_full = self.order.len() == PROFILE_WATCHES_PER_CONNECTION;
            let ended = earlier.or_else(|| self.order.pop_front_if(|_| is_full));
            self.watches.remove(ended.as_slice());
            self.watches.add(vec![new.clone()]);
            self.order.push_back(new);
        }
    }
}

/// One profile for each user who was asked for. One that the answer lacks is empty or hidden now.
pub fn current(asked: Vec<WatchedProfile>, found: &[PublicProfile]) -> Vec<PublicProfile> {
    let current = |WatchedProfile { user, .. }| {
        let found = found.iter().find(|profile| profile.user == user).cloned();
        found.unwrap_or(PublicProfile { user, name: None, avatar: None, status: None, data: None })
    };
    asked.into_iter().map(current).collect()
}
