//! Every table, and where in it each record lives.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, EventId, Kind, Name, PresenceState, UserId};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Checkpoint, Dataset, Event, Fence, StagedPart,
    access::Access,
    changes::{ChangeSet, Details, Progress},
    ids,
    inbox::Run,
    migrations::DataVersion,
    quotas::{QuotaPlan, QuotaScope},
    reactions::ReactionIndex,
    record::{
        BackgroundJob, ChannelHead, Deletions, Departure, Info, Membership, Message, SavedCursor,
        SentKey, Settings,
    },
    row::{Key, PartType, Partition, Slot},
    webhook_job::{WebhookConsumer, WebhookJob},
};

/// A backend that cannot write a commit atomically finishes each stage before the next. Readers
/// start from a later stage and follow it to an earlier one, so they never meet a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// What a reader needs in order to withhold new content from someone who has left.
    Guard,
    Content,
    State,
    Checkpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buckets {
    None,
    /// Divide one owner's rows.
    Numbered,
    /// Spans of time, of which only the newest is written.
    Timed,
}

pub struct Column {
    pub name: &'static str,
    pub r#type: PartType,
}

pub struct Shape {
    pub name: &'static str,
    pub owner: Column,
    pub buckets: Buckets,
    /// Its type is `None` in a table with one row per partition.
    pub item: Column,
    pub stage: Stage,
}

macro_rules! tables {
    ($($table:ident $name:literal ($owner:literal $owner_type:ident, $buckets:ident) $item:literal $item_type:ident, $stage:ident;)*) => {
        /// Logs name a table by its position here: add new ones at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Table {
            $($table,)*
        }

        impl Table {
            pub const ALL: &[Self] = &[$(Self::$table),*];

            pub fn shape(self) -> &'static Shape {
                match self {
                    $(Self::$table => &Shape {
                        name: $name,
                        owner: Column { name: $owner, r#type: PartType::$owner_type },
                        buckets: Buckets::$buckets,
                        item: Column { name: $item, r#type: PartType::$item_type },
                        stage: Stage::$stage,
                    },)*
                }
            }
        }
    };
}

tables! {
    Dataset "dataset" ("id" Number, None) "" None, State;
    Checkpoints "checkpoints" ("lane" Number, None) "" None, Checkpoint;
    Conversations "conversations" ("conversation" Id, None) "" None, Content;
    Memberships "memberships" ("user_id" Text, Numbered) "conversation" Id, State;
    Messages "messages" ("conversation" Id, Numbered) "seq" Number, Content;
    Inbox "inbox" ("user_id" Text, Timed) "id" Number, Content;
    SentKeys "sent_keys" ("digest" Id, None) "" None, Content;
    Contacts "contacts" ("user_id" Text, None) "contact" Text, State;
    Settings "settings" ("user_id" Text, None) "" None, State;
    Quotas "quotas" ("shard" Number, None) "holder" Text, State;
    Cursors "cursors" ("user_id" Text, None) "device" Id, State;
    LastSeen "last_seen" ("user_id" Text, None) "" None, State;
    Blocks "blocks" ("user_id" Text, None) "blocked" Text, State;
    Members "members" ("conversation" Id, None) "user_id" Text, State;
    Departures "departures" ("user_id" Text, Numbered) "id" Number, Guard;
    Revisions "revisions" ("message" Id, None) "id" Number, Guard;
    Deletions "deletions" ("conversation" Id, None) "history_bucket" Number, Content;
    Log "log" ("conversation" Id, Timed) "id" Number, Content;
    ChannelHeads "channel_heads" ("conversation" Id, None) "" None, State;
    Followers "followers" ("conversation" Id, Numbered) "number" Number, State;
    Reactions "reactions" ("digest" Id, None) "" None, Content;
    Directory "directory" ("shard" Number, Timed) "id" Number, State;
    Access "access" ("digest" Id, None) "" None, State;
    BackgroundJobs "chores" ("lane" Number, None) "id" Number, State;
    Notices "notices" ("queue" Number, Numbered) "number" Number, Content;
    Progress "progress" ("queue" Number, None) "" None, State;
    Announced "announced" ("shard" Number, Numbered) "user_id" Text, State;
    Trails "trails" ("lane" Number, Timed) "id" Number, Content;
    Changes "changes" ("lane" Number, Timed) "number" Number, Content;
    ChangeDetails "change_details" ("lane" Number, Timed) "number" Number, Content;
    Consumers "consumers" ("lane" Number, None) "consumer" Text, State;
}

/// Messages in one partition of a conversation's history.
pub const HISTORY_BUCKET: u64 = 1024;
/// The highest `seq` that has a place in the history.
pub const LAST_SEQ: u64 = HISTORY_BUCKET * i32::MAX as u64;
/// Follows in one partition of a channel's followers.
pub const FOLLOWER_BUCKET: u64 = 8192;
/// A user's saved cursors that are read. The oldest beyond the limit go at the next `hello`.
pub const STORED_DEVICES: usize = 4 * tidings_protocol::limits::DEVICES_PER_USER;
/// Partitions of the users' quotas. Those of the tiers and of the default come after them.
const USER_QUOTA_SHARDS: u64 = 16;
pub const QUOTA_SHARDS: u64 = USER_QUOTA_SHARDS + 2;
/// Partitions of the users who have one user as a contact.
pub const CONTACT_OF_SHARDS: u32 = 16;
/// Rows in one partition of a change log.
const CHANGE_BUCKET: u64 = 512;
/// Rows in one partition of failed webhooks.
const OVERFLOW_BUCKET: u64 = 64;
/// Partitions of each shard's users whom the backend believes to be connected.
pub const ANNOUNCED_BUCKETS: u32 = 64;

/// About six days: few enough partitions that reading a month's inbox takes six queries.
pub fn time_bucket(id: EventId) -> u32 {
    (id.0 >> (22 + 29)) as u32
}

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

pub fn info(conversation: ConversationId) -> Slot<Info> {
    Partition::new(Table::Conversations, conversation, 0).at(())
}

/// A user's groups and direct conversations.
pub fn chats(user: &UserId) -> Partition<ConversationId, Membership> {
    Partition::new(Table::Memberships, user.clone(), 0)
}

/// Apart from the chats, because every connection reads them.
pub fn follows(user: &UserId) -> Partition<ConversationId, Membership> {
    Partition::new(Table::Memberships, user.clone(), 1)
}

/// The groups and channels that a user has left after writing in them, for exports and erasure. Each
/// has the last `seq` at the time.
pub fn written_in(user: &UserId) -> Partition<ConversationId, u64> {
    Partition::new(Table::Memberships, user.clone(), 2)
}

pub fn membership(user: &UserId, conversation: ConversationId) -> Slot<Membership> {
    if ids::kind_of(conversation) == Kind::Channel { follows(user) } else { chats(user) }
        .at(conversation)
}

/// By the id of the event that ended each membership. Those of channels are apart, because every
/// catch-up reads them, and others can put a user into groups and take them out without end.
pub fn departures(user: &UserId, kind: Kind) -> Partition<EventId, Departure> {
    Partition::new(Table::Departures, user.clone(), (kind == Kind::Channel).into())
}

/// A group's members, or a channel's owners and admins.
pub fn members(conversation: ConversationId) -> Partition<UserId, ()> {
    Partition::new(Table::Members, conversation, 0)
}

pub fn channel_head(channel: ConversationId) -> Slot<ChannelHead> {
    Partition::new(Table::ChannelHeads, channel, 0).at(())
}

/// The partition of a channel's followers that holds the follow of this number.
pub fn followers(channel: ConversationId, number: u64) -> Partition<u64, UserId> {
    Partition::new(Table::Followers, channel, (number / FOLLOWER_BUCKET) as u32)
}

/// Every channel, by when it was created.
pub fn directory(bucket: u32) -> Partition<EventId, ConversationId> {
    Partition::new(Table::Directory, 0, bucket)
}

/// All of a channel's events, and a group's large ones.
pub fn log(conversation: ConversationId, bucket: u32) -> Partition<EventId, Event> {
    Partition::new(Table::Log, conversation, bucket)
}

/// A message as someone who left last knew it, by the id of the event that then revised it.
pub fn revisions(conversation: ConversationId, seq: u64) -> Partition<EventId, Message> {
    Partition::new(
        Table::Revisions,
        ids::digest(&[conversation.0.as_bytes(), &seq.to_be_bytes()]),
        0,
    )
}

/// By `seq` divided by [`HISTORY_BUCKET`].
pub fn deletions(conversation: ConversationId) -> Partition<u64, Deletions> {
    Partition::new(Table::Deletions, conversation, 0)
}

/// One user's reactions to a channel's post.
pub fn reactions(channel: ConversationId, seq: u64, user: &UserId) -> Slot<BTreeSet<Name>> {
    reactions_at(ids::reactions(channel, seq, user))
}

pub fn reactions_at(digest: [u8; 16]) -> Slot<BTreeSet<Name>> {
    Partition::new(Table::Reactions, digest, 0).at(())
}

pub fn reaction_index(channel: ConversationId, seq: u64, page: u64) -> Slot<ReactionIndex> {
    // No user has the empty name.
    let parts: [&[u8]; 4] = [channel.0.as_bytes(), &seq.to_be_bytes(), &[], &page.to_be_bytes()];
    Partition::new(Table::Reactions, ids::digest(&parts), 0).at(())
}

pub fn blocks(user: &UserId) -> Partition<UserId, ()> {
    Partition::new(Table::Blocks, user.clone(), 0)
}

/// The partition of a conversation's history that holds `seq`.
pub fn history(conversation: ConversationId, seq: u64) -> Partition<u64, Message> {
    Partition::new(Table::Messages, conversation, (seq / HISTORY_BUCKET) as u32)
}

pub fn message(conversation: ConversationId, seq: u64) -> Slot<Message> {
    history(conversation, seq).at(seq)
}

pub fn inbox(user: &UserId, bucket: u32) -> Partition<EventId, Run> {
    Partition::new(Table::Inbox, user.clone(), bucket)
}

pub fn sent_key(digest: [u8; 16]) -> Slot<SentKey> {
    Partition::new(Table::SentKeys, digest, 0).at(())
}

/// What a lane answered to a gateway's submission, whose random id is a key of a kind.
pub fn outcomes<T>(submission: [u8; 16]) -> Slot<T> {
    Partition::new(Table::SentKeys, submission, 0).at(())
}

pub fn contacts(user: &UserId) -> Partition<UserId, ()> {
    Partition::new(Table::Contacts, user.clone(), 0)
}

/// Some of the users who have this one as a contact, by their direct conversation. For erasure.
pub fn contact_of(user: &UserId, shard: u32) -> Partition<ConversationId, UserId> {
    // The buckets below are kept for the user's own lists.
    Partition::new(Table::Memberships, user.clone(), 16 + shard)
}

/// The row of [`contact_of`] that mirrors this row of [`contacts`].
pub fn contact_mirror(holder: &UserId, contact: &UserId) -> Slot<UserId> {
    let direct = ids::direct(holder, contact);
    contact_of(contact, u32::from(direct.0.as_bytes()[0]) % CONTACT_OF_SHARDS).at(direct)
}

pub fn settings(user: &UserId) -> Slot<Settings> {
    Partition::new(Table::Settings, user.clone(), 0).at(())
}

pub fn plans(shard: u64) -> Partition<Name, QuotaPlan> {
    Partition::new(Table::Quotas, shard, 0)
}

pub fn plan(holder: &QuotaScope) -> Slot<QuotaPlan> {
    match holder {
        QuotaScope::User(user) => {
            plans(xxh3_64(user.as_bytes()) % USER_QUOTA_SHARDS).at(user.clone())
        }
        QuotaScope::Tier(tier) => plans(USER_QUOTA_SHARDS).at(tier.clone()),
        QuotaScope::Default => plans(USER_QUOTA_SHARDS + 1).at("*".parse().expect("it is a name")),
    }
}

/// Whose plan is stored at this place.
pub fn scope_at(shard: u64, name: Name) -> QuotaScope {
    match shard {
        ..USER_QUOTA_SHARDS => QuotaScope::User(name),
        USER_QUOTA_SHARDS => QuotaScope::Tier(name),
        _ => QuotaScope::Default,
    }
}

pub fn cursors(user: &UserId) -> Partition<[u8; 16], SavedCursor> {
    Partition::new(Table::Cursors, user.clone(), 0)
}

/// Connections that name no device share one saved cursor.
pub fn cursor(user: &UserId, device: Option<&Name>) -> Slot<SavedCursor> {
    cursors(user).at(ids::digest(&[device.map_or(&[], |name| name.as_bytes())]))
}

/// By a digest, since it outlives an erasure.
pub fn access(user: &UserId) -> Slot<Access> {
    Partition::new(Table::Access, ids::digest(&[user.as_bytes()]), 0).at(())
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
pub fn webhook_overflow(lane: u16, consumer: WebhookConsumer, row: u64) -> Slot<Vec<WebhookJob>> {
    let queue = u64::from(lane) << 8 | 0x80 | consumer as u64;
    Partition::new(Table::Notices, queue, (row / OVERFLOW_BUCKET) as u32).at(row)
}

/// The state that the webhooks last gave for each user who is not offline.
pub fn announced(shard: u16, bucket: u32) -> Partition<UserId, PresenceState> {
    Partition::new(Table::Announced, u64::from(shard), bucket)
}

pub fn announced_state(shard: u16, user: &UserId) -> Slot<PresenceState> {
    // The high bits, since the low ones chose the shard.
    announced(shard, (xxh3_64(user.as_bytes()) >> 32) as u32 % ANNOUNCED_BUCKETS).at(user.clone())
}

pub fn last_seen(user: &UserId) -> Slot<u64> {
    Partition::new(Table::LastSeen, user.clone(), 0).at(())
}
