//! The rows that an erasure deletes because their tables declare it.

use std::ops::Range;

use tidings_protocol::UserId;

use crate::{
    catalog::{OwnRows, RowKind},
    row::{Key, Part, PartitionKey, Row},
};

/// The partitions that the janitor empties. `time_buckets` must cover the dataset's whole life.
pub fn swept_partitions(user: &UserId, time_buckets: Range<u32>) -> Vec<PartitionKey> {
    let of_kind = |kind: &RowKind| {
        let buckets = match kind.lifecycle().own {
            OwnRows::Swept(count) => 0..count,
            OwnRows::SweptOverTime => time_buckets.clone(),
            OwnRows::None | OwnRows::WithUser | OwnRows::ByRule | OwnRows::Kept => 0..0,
        };
        let table = kind.table();
        buckets.map(move |bucket| PartitionKey { table, owner: user.clone().into(), bucket })
    };
    RowKind::ALL.iter().flat_map(of_kind).collect()
}

/// The deletions that the user's lane commits in the last step.
pub fn deleted_with_user(user: &UserId) -> impl Iterator<Item = Row> {
    let kinds = RowKind::ALL.iter().filter(|kind| kind.lifecycle().own == OwnRows::WithUser);
    kinds.map(|kind| {
        let partition = PartitionKey { table: kind.table(), owner: user.clone().into(), bucket: 0 };
        Key { partition, item: Part::None }.delete()
    })
}
