//! Who is in a group, or runs a channel. It is one row that is overwritten, so reading it meets no
//! tombstones, however many members have left.

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use tidings_protocol::{UserId, limits::CROWD_MEMBERS};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// The members of a small group, or the owners and admins of a large group or a channel. Sorted.
    pub users: Vec<UserId>,
    /// The numbers of a large group's members. Each has a row in the `followers` table.
    pub numbers: RoaringTreemap,
    /// The numbers of those who have asked to be notified of every message, in a channel too.
    pub notified: RoaringTreemap,
    /// The numbers of those who joined while the group was open.
    pub walked_in: RoaringTreemap,
}

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.users.is_empty() && self.numbers.is_empty() && self.notified.is_empty()
    }

    pub fn is_large(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub fn is_crowded(&self) -> bool {
        self.numbers.len() > CROWD_MEMBERS as u64
    }

    /// All numbers in the order of joining, but those who cannot succeed to the group come last.
    pub fn in_order_of_succession(&self) -> impl Iterator<Item = u64> {
        (&self.numbers - &self.walked_in).into_iter().chain(&self.walked_in)
    }

    /// The numbers of a large group's members from `first` on, in the order of joining.
    pub fn numbers_from(&self, first: u64) -> impl Iterator<Item = u64> {
        let mut numbers = self.numbers.iter();
        numbers.advance_to(first);
        numbers
    }
}
