//! Where the dataset's and the lanes' own records are stored.

use tidings_protocol::{EventId, Name, PresenceState, UserId};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    catalog::Table,
    changes::{ChangeSet, Details, Progress},
    commit::{Checkpoint, StagedPart},
    dataset::Dataset,
    fence::Fence,
    migrations::DataVersion,
    record::BackgroundJob,
    row::{Key, Partition, Slot},
    webhook_job::WebhookJob,
};

/// Rows in one partition of a change log.
const CHANGE_BUCKET: u64 = 512;
/// Rows in one partition of failed webhooks.
const OVERFLOW_BUCKET: u64 = 64;
/// Partitions of each shard's users whom the backend believes to be connected.
pub const ANNOUNCED_BUCKETS: u32 = 64;

pub fn dataset() -> Slot<Dataset> {
    Partition::new(Table::Dataset, 0, 0).at(())
}

/// Present while a restore is writing the other rows.
pub fn restoring() -> Slot<()> {
    Partition::new(Table::Dataset, 1, 0).at(())
}

pub fn checkpoint(lane: u16) -> Slot<Checkpoint> {
    Partition::new(Table::Checkpoints, u64::from(lane), 0).at(())
}

pub fn fence() -> Slot<Fence> {
    Partition::new(Table::Dataset, 1 << 32, 0).at(())
}

/// A backup reads this table first, so its copy of this row never claims more than its other rows hold.
pub fn data_version() -> Slot<DataVersion> {
    Partition::new(Table::Dataset, (1 << 32) + 1, 0).at(())
}

/// One part of the lane's latest commit, in a partition whose number no lane has.
pub fn staged(lane: u16, part: u8) -> Slot<StagedPart> {
    Partition::new(Table::Checkpoints, (u64::from(part) + 1) << 16 | u64::from(lane), 0).at(())
}

/// False for the fence and for staged commits, which mean nothing outside their own keyspace.
pub fn is_backed_up(key: &Key) -> bool {
    let is_staged = key.partition.table == Table::Checkpoints
        && (staged(0, 0).key..=staged(u16::MAX, u8::MAX).key).contains(key);
    !is_staged && *key != fence().key
}

/// What a lane answered to a submission. The submission's random id acts as an idempotency key.
pub fn outcomes<T>(submission: [u8; 16]) -> Slot<T> {
    Partition::new(Table::SentKeys, submission, 0).at(())
}

pub fn background_jobs(lane: u16) -> Partition<EventId, BackgroundJob> {
    Partition::new(Table::BackgroundJobs, u64::from(lane), 0)
}

/// The partition of a lane's change log that holds this row.
pub fn changes(lane: u16, row: u64) -> Partition<u64, ChangeSet> {
    Partition::new(Table::Changes, u64::from(lane), (row / CHANGE_BUCKET) as u32)
}

pub fn change_details(lane: u16, row: u64) -> Slot<Details> {
    Partition::new(Table::ChangeDetails, u64::from(lane), (row / CHANGE_BUCKET) as u32).at(row)
}

pub fn consumer(lane: u16, name: &Name) -> Slot<Progress> {
    Partition::new(Table::Consumers, u64::from(lane), 0).at(name.clone())
}

/// One row of failed webhooks. The bit `0x80` keeps them apart from the first release's queues.
pub fn webhook_overflow(lane: u16, row: u64) -> Slot<Vec<WebhookJob>> {
    let queue = u64::from(lane) << 8 | 0x80;
    Partition::new(Table::WebhookJobs, queue, (row / OVERFLOW_BUCKET) as u32).at(row)
}

/// The state that the webhooks last gave for each user who is not offline.
pub fn announced(shard: u16, bucket: u32) -> Partition<UserId, PresenceState> {
    Partition::new(Table::Announced, u64::from(shard), bucket)
}

pub fn announced_state(shard: u16, user: &UserId) -> Slot<PresenceState> {
    // Use the high bits of the hash, because the low ones chose the shard.
    announced(shard, (xxh3_64(user.as_bytes()) >> 32) as u32 % ANNOUNCED_BUCKETS).at(user.clone())
}
