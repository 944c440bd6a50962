//! How conversations are named, and which lane writes what. Changing any of it loses data.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tidings_idgen::{MAX_LANES, Snowflake};
use tidings_protocol::{ConversationId, EventId, Kind, Name, UserId};
use xxhash_rust::xxh3::xxh3_64;

use crate::file::FileId;

/// The number of lanes, which is also the number of presence and limiter shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lanes(u16);

impl Lanes {
    pub const ONE: Self = Self(1);

    pub fn new(count: u16) -> Option<Self> {
        (1..=MAX_LANES).contains(&count).then_some(Self(count))
    }

    pub fn count(self) -> u16 {
        self.0
    }

    pub fn all(self) -> std::ops::Range<u16> {
        0..self.0
    }

    pub fn of_conversation(self, conversation: ConversationId) -> u16 {
        self.of(conversation.0.as_bytes())
    }

    pub fn of_user(self, user: &UserId) -> u16 {
        self.of(user.as_bytes())
    }

    pub fn of_file(self, file: FileId) -> u16 {
        self.of(&file.0)
    }

    fn of(self, bytes: &[u8]) -> u16 {
        (xxh3_64(bytes) % u64::from(self.0)) as u16
    }
}

/// The fields of a Snowflake id.
pub trait IdParts {
    fn unix_ms(self) -> u64;
    fn lane(self) -> u16;
}

impl IdParts for EventId {
    fn unix_ms(self) -> u64 {
        Snowflake(self.0).unix_ms()
    }

    fn lane(self) -> u16 {
        Snowflake(self.0).lane()
    }
}

/// The lowest id of a millisecond.
pub fn first_id_at(unix_ms: u64) -> EventId {
    EventId(Snowflake::from_parts(unix_ms, 0, 0).0)
}

pub fn direct(a: &UserId, b: &UserId) -> ConversationId {
    named(Kind::Direct, &[a.min(b).as_bytes(), a.max(b).as_bytes()])
}

/// A version 8 UUID whose last two bits tell the kind, so that readers know where to look.
pub fn named(kind: Kind, parts: &[&[u8]]) -> ConversationId {
    let mut bytes = digest(parts);
    let tag = match kind {
        Kind::Direct => 0,
        Kind::Group => 1,
        Kind::Channel => 2,
    };
    bytes[15] = bytes[15] & !3 | tag;
    ConversationId(uuid::Builder::from_custom_bytes(bytes).into_uuid())
}

pub fn kind_of(conversation: ConversationId) -> Kind {
    match conversation.0.as_bytes()[15] & 3 {
        0 => Kind::Direct,
        2 => Kind::Channel,
        _ => Kind::Group,
    }
}

/// The key of the row that records an idempotency key's first use. System messages use the empty
/// sender name, which no user has.
pub fn sent_key(conversation: ConversationId, sender: Option<&UserId>, key: &Name) -> [u8; 16] {
    let sender = sender.map_or(&[][..], |user| user.as_bytes());
    digest(&[conversation.0.as_bytes(), sender, key.as_bytes()])
}

/// The key of the row of one user's reactions to a channel's post.
pub fn reactions(channel: ConversationId, seq: u64, user: &UserId) -> [u8; 16] {
    digest(&[channel.0.as_bytes(), &seq.to_be_bytes(), user.as_bytes()])
}

/// Stands for a user in rows that an erasure does not rewrite. The system has one too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NameHash([u8; 8]);

impl NameHash {
    pub fn of(user: Option<&UserId>) -> Self {
        let digest = digest(&[user.map_or(&[], |user| user.as_bytes())]);
        Self(std::array::from_fn(|index| digest[index]))
    }
}

/// Half a SHA-256 of length-prefixed parts: no choice of names makes two lists collide.
pub fn digest(parts: &[&[u8]]) -> [u8; 16] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u32).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(a: &str, b: &str) -> ConversationId {
        direct(&a.parse().unwrap(), &b.parse().unwrap())
    }

    #[test]
    fn a_pair_has_one_conversation_and_no_other_pair_shares_it() {
        assert_eq!(pair("alice", "bob"), pair("bob", "alice"));
        assert_ne!(pair("ab", "c"), pair("a", "bc"));
        assert_ne!(pair("alice", "bob"), pair("Alice", "bob"));
        assert_eq!(kind_of(pair("alice", "bob")), Kind::Direct);
    }

    #[test]
    fn names_and_lanes_never_change() {
        let (conversation, lanes) = (pair("alice", "bob"), Lanes::new(16).unwrap());
        assert_eq!(conversation.to_string(), "884a4521-52d3-8f04-8cc0-51df8f708afc");
        assert_eq!(
            (lanes.of_conversation(conversation), lanes.of_user(&"alice".parse().unwrap())),
            (4, 0)
        );
    }
}
