//! Where the snapshots of a user's lists are stored.

use tidings_protocol::{ConversationId, UserId};

use crate::{
    catalog::Table,
    lists::{Index, Page, Position, Sets},
    row::{Partition, Slot},
};

pub fn list_index(user: &UserId) -> Slot<Index> {
    Partition::new(Table::ListIndexes, user.clone(), 0).at(())
}

/// The first field of [`list_index`], for reading only.
pub fn list_index_version(user: &UserId) -> Slot<u64> {
    Partition::new(Table::ListIndexes, user.clone(), 0).at(())
}

pub fn list_page(user: &UserId, number: u64) -> Slot<Page> {
    Partition::new(Table::ListPages, user.clone(), 0).at(number)
}

pub fn list_position(user: &UserId, conversation: ConversationId) -> Slot<Position> {
    Partition::new(Table::ListPositions, user.clone(), 0).at(conversation)
}

pub fn list_sets(user: &UserId) -> Slot<Sets> {
    Partition::new(Table::ListSets, user.clone(), 0).at(())
}
