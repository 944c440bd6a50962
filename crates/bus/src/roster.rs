//! The live nodes, and which of them owns what.

use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use tidings_schema::DatabaseTimeline;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Gateway,
    /// Owns lanes.
    Delivery,
    /// Owns the shards of presence and of the limiter.
    Presence,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Gateway, Self::Delivery, Self::Presence];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Delivery => "delivery",
            Self::Presence => "presence",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Random, and new at every start.
    pub id: u64,
    pub name: String,
    pub version: String,
    #[serde(deserialize_with = "known_roles")]
    pub roles: Vec<Role>,
    pub started_at: u64,
    /// How long it lets messages be kept, whenever it is the node that deletes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_retention_ms: Option<u64>,
    /// `None` unless it can hold shards of the search index.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchCache>,
    /// It uses no server of an earlier timeline. `None` unless the database is PostgreSQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database_timeline: Option<DatabaseTimeline>,
}

/// The folder in which a node keeps its share of the search index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchCache {
    /// Random, and kept in the folder.
    pub id: u64,
    /// The lanes whose shards it has whole and up to date.
    pub ready: Vec<u16>,
}

/// Skips the roles of a later release, so that its nodes still count for those that this one knows.
fn known_roles<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Role>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Listed {
        Known(Role),
        Unknown(IgnoredAny),
    }
    let known = |listed| if let Listed::Known(role) = listed { Some(role) } else { None };
    Ok(Vec::deserialize(deserializer)?.into_iter().filter_map(known).collect())
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    pub nodes: Vec<Node>,
    /// The highest format version that all of them read. `None` for a node that is not in a cluster.
    pub common_format: Option<u8>,
    /// When this node's own lease runs out unless it is renewed. `None` is never.
    pub valid_until: Option<Instant>,
    /// Rises whenever this node's lease has lapsed, since others may have acted in the meantime.
    pub term: u64,
}

impl Roster {
    pub fn is_valid(&self, now: Instant) -> bool {
        self.valid_until.is_none_or(|until| now < until)
    }

    pub fn with(&self, role: Role) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.roles.contains(&role))
    }

    /// Rendezvous hashing: when a node joins or leaves, only its own shards move.
    pub fn owner(&self, role: Role, shard: u16) -> Option<&Node> {
        let [high, low] = shard.to_be_bytes();
        self.with(role).max_by_key(|node| xxh3_64_with_seed(&[role as u8, high, low], node.id))
    }

    pub fn owns(&self, node: u64, role: Role, shard: u16) -> bool {
        self.owner(role, shard).is_some_and(|owner| owner.id == node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(ids: &[u64]) -> Roster {
        let node = |id: &u64| Node {
            id: *id,
            roles: vec![if *id == 9 { Role::Gateway } else { Role::Delivery }],
            ..Node::default()
        };
        Roster { nodes: ids.iter().map(node).collect(), ..Roster::default() }
    }

    #[test]
    fn a_node_that_joins_takes_a_share_and_nothing_else_moves() {
        let owner = |ids: &[u64], shard| roster(ids).owner(Role::Delivery, shard).unwrap().id;
        let moved: Vec<_> = (0..300)
            .filter(|shard| owner(&[1, 2], *shard) != owner(&[3, 9, 2, 1], *shard))
            .collect();
        assert!((70..130).contains(&moved.len()), "{}", moved.len());
        assert!(moved.iter().all(|shard| owner(&[3, 9, 2, 1], *shard) == 3));
        assert!(roster(&[9]).owner(Role::Delivery, 0).is_none());
    }
}
