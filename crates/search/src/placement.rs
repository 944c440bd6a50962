//! Which node holds a shard, and which answers for it. Every node works this out from the roster.
//!
//! Shards do not follow their lanes, because those move at every restart.

use tidings_bus::{Node, Role, Roster, SearchCache};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The node that should hold the shard.
pub fn home(roster: &Roster, lane: u16) -> Option<&Node> {
    best(roster, lane, |node, _| node.roles.contains(&Role::Delivery))
}

/// The node that answers for the shard. While its home is building it, that is an earlier holder.
pub fn server(roster: &Roster, lane: u16) -> Option<&Node> {
    let home = home(roster, lane);
    home.filter(|home| is_ready(home, lane))
        .or_else(|| best(roster, lane, |_, cache| cache.ready.contains(&lane)))
        .or(home)
}

pub fn is_ready(node: &Node, lane: u16) -> bool {
    node.search.as_ref().is_some_and(|cache| cache.ready.contains(&lane))
}

/// Rendezvous hashing of the folders' ids.
fn best(roster: &Roster, lane: u16, fits: impl Fn(&Node, &SearchCache) -> bool) -> Option<&Node> {
    let caches = || roster.nodes.iter().filter_map(|node| Some((node, node.search.as_ref()?)));
    // A node that was killed is on the roster for a moment beside its successor.
    let is_replaced = |node: &Node, id| {
        caches().any(|(other, cache)| cache.id == id && other.started_at > node.started_at)
    };
    caches()
        .filter(|(node, cache)| fits(node, cache) && !is_replaced(node, cache.id))
        .max_by_key(|(node, cache)| (xxh3_64_with_seed(&lane.to_be_bytes(), cache.id), node.id))
        .map(|(node, _)| node)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each node is its id, its folder's id, and whether it has all shards ready.
    fn roster(nodes: &[(u64, u64, bool)]) -> Roster {
        let node = |&(id, folder, is_ready): &(u64, u64, bool)| Node {
            id,
            started_at: id,
            roles: vec![Role::Delivery],
            search: Some(SearchCache { id: folder, ready: (0..64).filter(|_| is_ready).collect() }),
            ..Node::default()
        };
        Roster { nodes: nodes.iter().map(node).collect(), ..Roster::default() }
    }

    fn count(roster: &Roster, role: fn(&Roster, u16) -> Option<&Node>, id: u64) -> usize {
        (0..64).filter(|lane| role(roster, *lane).unwrap().id == id).count()
    }

    #[test]
    fn a_new_node_answers_only_once_it_has_built_its_share() {
        let building = roster(&[(1, 10, true), (2, 20, false)]);
        let share = count(&building, home, 2);
        assert!((20..44).contains(&share), "{share}");
        assert_eq!(count(&building, server, 2), 0);
        assert_eq!(count(&roster(&[(1, 10, true), (2, 20, true)]), server, 2), share);
    }

    #[test]
    fn a_restarted_node_gets_the_shards_of_its_folder() {
        let before = roster(&[(1, 10, true), (2, 20, true)]);
        let after = roster(&[(1, 10, true), (2, 20, true), (3, 20, false)]);
        for lane in 0..64 {
            assert_eq!(home(&before, lane).unwrap().id == 2, home(&after, lane).unwrap().id == 3);
        }
        assert_eq!(count(&after, server, 2), 0);
    }
}
