//! Ranks people and groups by shared memberships. This is user-based collaborative filtering.

use std::collections::BTreeMap;

use tidings_protocol::{ConversationId, UserId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// One of the user's own groups.
pub struct OwnGroup {
    pub size: u64,
    /// All its members, or some of them.
    pub sample: Vec<UserId>,
}

pub type OwnGroups = BTreeMap<ConversationId, OwnGroup>;

impl OwnGroup {
    /// Sharing a small group says more than sharing a large one.
    fn weight(&self) -> f64 {
        1.0 / (self.size.max(1) as f64).sqrt()
    }
}

/// Somebody who shares a group with the user.
pub struct Neighbour {
    pub user: UserId,
    pub groups: Vec<ConversationId>,
}

impl Neighbour {
    pub fn shared<'a>(&self, own: &'a OwnGroups) -> impl Iterator<Item = &'a OwnGroup> {
        self.groups.iter().filter_map(|id| own.get(id))
    }

    pub fn closeness(&self, own: &OwnGroups) -> f64 {
        self.shared(own).map(OwnGroup::weight).sum()
    }
}

/// The sampled people, closest first, each with the groups in whose samples they are. `seed`
/// breaks ties, so that the first names in the alphabet are not suggested to everybody.
pub fn neighbours(own: &OwnGroups, seed: u64) -> Vec<Neighbour> {
    let mut found = BTreeMap::<&UserId, Vec<ConversationId>>::new();
    for (id, group) in own {
        group.sample.iter().for_each(|user| found.entry(user).or_default().push(*id));
    }
    let mut all: Vec<_> =
        found.into_iter().map(|(user, groups)| Neighbour { user: user.clone(), groups }).collect();
    all.sort_by_cached_key(|one| xxh3_64_with_seed(one.user.as_bytes(), seed));
    closest_first(own, all)
}

pub fn closest_first(own: &OwnGroups, neighbours: Vec<Neighbour>) -> Vec<Neighbour> {
    let mut scored: Vec<_> = neighbours.into_iter().map(|one| (one.closeness(own), one)).collect();
    scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    scored.into_iter().map(|(_, one)| one).collect()
}

/// The neighbours' other groups, best first, each with how many neighbours are in it.
pub fn their_groups(own: &OwnGroups, neighbours: &[Neighbour]) -> Vec<(ConversationId, usize)> {
    let mut scores = BTreeMap::<ConversationId, (f64, usize)>::new();
    for neighbour in neighbours {
        // Somebody who joins everything is like everybody, and so counts for little.
        let vote = neighbour.closeness(own).powi(2) / neighbour.groups.len().max(1) as f64;
        for id in neighbour.groups.iter().filter(|id| !own.contains_key(id)) {
            let (score, count) = scores.entry(*id).or_default();
            (*score, *count) = (*score + vote, *count + 1);
        }
    }
    let mut ranked: Vec<_> = scores.into_iter().collect();
    ranked.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    ranked.into_iter().map(|(id, (_, count))| (id, count)).collect()
}
