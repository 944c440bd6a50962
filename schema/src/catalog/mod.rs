//! Every table, with the kinds of row that it holds and the [`Lifecycle`] of each.

mod lifecycle;
mod shape;

pub use lifecycle::{Deletion, Lifecycle, Lifetime, Mentions, OwnRows};
use serde::{Deserialize, Serialize};
pub use shape::{Buckets, Column, PartType, Shape, Stage};

macro_rules! tables {
    ($(
        $table:ident $name:literal ($owner:literal $owner_type:ident, $buckets:ident)
        $item:literal $item_type:ident, $stage:ident {$(
            $(#[$doc:meta])*
            $kind:ident: own $own:ident $(($count:literal))?, mentions $mentions:ident,
            deletion $deletion:ident, retention $retention:ident, export [$($path:literal),*];
        )+}
    )*) => {
        /// Journals and backups name a table by its position here, so add new ones at the end.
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

            /// There is at least one.
            pub fn row_kinds(self) -> &'static [RowKind] {
                match self {
                    $(Self::$table => &[$(RowKind::$kind),+],)*
                }
            }
        }

        /// The rows of one table that share a lifecycle.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum RowKind {
            $($($(#[$doc])* $kind,)+)*
        }

        impl RowKind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)+)*];

            pub fn table(self) -> Table {
                match self {
                    $($(Self::$kind => Table::$table,)+)*
                }
            }

            pub fn lifecycle(self) -> Lifecycle {
                match self {
                    $($(Self::$kind => Lifecycle {
                        own: OwnRows::$own $(($count))?,
                        mentions: Mentions::$mentions,
                        export: &[$($path),*],
                        deletion: Deletion::$deletion,
                        retention: Lifetime::$retention,
                    },)+)*
                }
            }
        }
    };
}

// Each table has: its stored name (partition column and type, buckets), its clustering column and
// type, its stage, and then its kinds of row.
tables! {
    Dataset "dataset" ("id" Number, None) "" None, State {
        /// The dataset, its data version, the fence, and the mark of a running restore.
        Dataset: own None, mentions None, deletion None, retention Forever, export [];
    }
    Checkpoints "checkpoints" ("lane" Number, None) "" None, Checkpoint {
        Checkpoint: own None, mentions None, deletion None, retention Forever, export [];
        /// A copy of the lane's last commit, which the next one overwrites.
        StagedCommit: own None, mentions Transient, deletion Transient, retention Transient, export [];
    }
    Conversations "conversations" ("conversation" Id, None) "" None, Content {
        /// A direct conversation's row names its two users.
        Info: own None, mentions Removed, deletion Deleted, retention Forever,
            export ["conversations/title", "conversations/external_id"];
    }
    Memberships "memberships" ("user_id" Text, Numbered) "conversation" Id, State {
        /// A user's chats and follows. In a direct conversation the row names the peer.
        Membership: own ByRule, mentions Removed, deletion Deleted, retention Forever,
            export ["conversations/membership"];
        /// The conversations that a user has left after writing in them.
        WrittenIn: own ByRule, mentions None, deletion Kept, retention Forever,
            export ["conversations/conversation"];
        /// Where a user's connections begin to read each large group's log.
        LargeGroup: own ByRule, mentions None, deletion Deleted, retention Forever, export [];
        PrivateData: own ByRule, mentions None, deletion Deleted, retention Forever,
            export ["conversations/private_data"];
        /// Who has a user as a contact. Its key has the id of their direct conversation.
        ContactMirror: own ByRule, mentions Removed, deletion Kept, retention Forever, export [];
        /// It expires after 60 days, when its group is sure to have dropped the request.
        OwnJoinRequest: own ByRule, mentions None, deletion Deleted, retention Expires, export ["join_requests"];
        Dismissal: own ByRule, mentions Removed, deletion Kept, retention Forever,
            export ["profile/dismissed_users", "profile/dismissed_conversations"];
        /// Who has dismissed the suggestion of a user.
        DismissalMirror: own ByRule, mentions Removed, deletion Kept, retention Forever, export [];
    }
    Messages "messages" ("conversation" Id, Numbered) "seq" Number, Content {
        /// An erased user's messages become tombstones with no sender.
        Message: own None, mentions Removed, deletion Deleted, retention History,
            export ["messages"];
    }
    Inbox "inbox" ("user_id" Text, Timed) "id" Number, Content {
        Inbox: own SweptOverTime, mentions Expire, deletion Expire, retention Expires, export [];
    }
    SentKeys "sent_keys" ("digest" Id, None) "" None, Content {
        SentKey: own ByRule, mentions None, deletion Expire, retention Expires, export [];
        /// A lane's answers to a submission, kept for ten minutes. A refusal may name a user.
        Outcomes: own None, mentions Expire, deletion Expire, retention Expires, export [];
    }
    Contacts "contacts" ("user_id" Text, None) "contact" Text, State {
        Contact: own ByRule, mentions Removed, deletion None, retention Forever,
            export ["profile/contacts"];
    }
    Settings "settings" ("user_id" Text, None) "" None, State {
        Settings: own WithUser, mentions None, deletion None, retention Forever,
            export ["profile/settings"];
    }
    Quotas "quotas" ("shard" Number, None) "holder" Text, State {
        /// A plan expires only if every part of it was given an end.
        QuotaPlan: own ByRule, mentions None, deletion None, retention Forever,
            export ["profile/quotas", "profile/tier"];
    }
    Cursors "cursors" ("user_id" Text, None) "device" Id, State {
        /// A device's cursor expires a fixed time after it was last saved.
        Cursor: own Swept(1), mentions None, deletion None, retention Expires,
            export ["profile/devices"];
    }
    LastSeen "last_seen" ("user_id" Text, None) "" None, State {
        LastSeen: own Swept(1), mentions None, deletion None, retention Forever,
            export ["profile/last_seen"];
    }
    Blocks "blocks" ("user_id" Text, None) "blocked" Text, State {
        /// Others' blocks stay, so that a new account of the name does not escape them.
        Block: own ByRule, mentions Kept, deletion None, retention Forever,
            export ["profile/blocks"];
    }
    Members "members" ("conversation" Id, None) "user_id" Text, State {
        /// Only the first release wrote these. A data migration turns them into rosters.
        OldMember: own None, mentions Transient, deletion Transient, retention Transient, export [];
    }
    Departures "departures" ("user_id" Text, Numbered) "id" Number, Guard {
        Departure: own Swept(2), mentions None, deletion Expire, retention Expires, export [];
    }
    Revisions "revisions" ("message" Id, None) "id" Number, Guard {
        /// A user's own rows here are the revisions of their messages. An erasure finds these rows
        /// through their messages, so those of a purged message only expire.
        Revision: own ByRule, mentions Removed, deletion Expire, retention Expires, export [];
    }
    Deletions "deletions" ("conversation" Id, None) "history_bucket" Number, Content {
        Deletions: own None, mentions None, deletion Deleted, retention History, export [];
    }
    Log "log" ("conversation" Id, Timed) "id" Number, Content {
        LoggedEvent: own None, mentions Expire, deletion Expire, retention Expires, export [];
    }
    ChannelHeads "channel_heads" ("conversation" Id, None) "" None, State {
        /// It outlives its conversation, so that no `seq` is used twice.
        Head: own None, mentions None, deletion Kept, retention Forever, export [];
    }
    Followers "followers" ("conversation" Id, Numbered) "number" Number, State {
        Follower: own None, mentions Removed, deletion Deleted, retention Forever, export [];
    }
    Reactions "reactions" ("digest" Id, None) "" None, Content {
        /// One user's reactions to a message of a channel or a crowded group.
        OwnReactions: own ByRule, mentions None, deletion Deleted, retention History,
            export ["reactions"];
        ReactionIndex: own None, mentions None, deletion Deleted, retention History, export [];
        /// Where an imported message is, by a digest of the id that it came with.
        ImportKey: own None, mentions None, deletion Deleted, retention History, export [];
        /// That an import has created a conversation or added a member. Its key is only a digest.
        ImportStamp: own None, mentions None, deletion Kept, retention Forever, export [];
    }
    Directory "directory" ("shard" Number, Timed) "id" Number, State {
        DirectoryEntry: own None, mentions None, deletion Deleted, retention Forever, export [];
    }
    Access "access" ("digest" Id, None) "" None, State {
        /// A ban and a revocation outlive the user, under a hash of the name.
        Access: own Kept, mentions None, deletion None, retention Forever,
            export ["profile/banned", "profile/erasing"];
    }
    BackgroundJobs "chores" ("lane" Number, None) "id" Number, State {
        BackgroundJob: own None, mentions Transient, deletion Transient, retention Transient, export [];
    }
    WebhookJobs "notices" ("queue" Number, Numbered) "number" Number, Content {
        /// Failed webhooks that do not fit in memory. They expire after `--webhook-retention`.
        FailedWebhooks: own None, mentions Expire, deletion Expire, retention Expires, export [];
        /// Only the first release wrote these.
        OldWebhookQueue: own None, mentions Expire, deletion Expire, retention Expires, export [];
    }
    Progress "progress" ("queue" Number, None) "" None, State {
        /// Only the first release wrote these. Each is deleted once its consumer has taken it over.
        OldWebhookProgress: own None, mentions Transient, deletion Transient, retention Transient, export [];
    }
    Announced "announced" ("shard" Number, Numbered) "user_id" Text, State {
        /// An erasure closes the connections, and the row goes when its user is offline.
        AnnouncedPresence: own ByRule, mentions None, deletion None, retention Transient, export [];
    }
    MessageIndex "trails" ("lane" Number, Timed) "id" Number, Content {
        /// Only the first release wrote these.
        OldMessageIndex: own None, mentions None, deletion Expire, retention Expires, export [];
    }
    Changes "changes" ("lane" Number, Timed) "number" Number, Content {
        /// It is kept as long as the inbox, or longer if a consumer asks for that.
        ChangeSet: own None, mentions None, deletion Expire, retention Expires, export [];
    }
    ChangeDetails "change_details" ("lane" Number, Timed) "number" Number, Content {
        /// They are kept as long as the consumers ask.
        ChangeDetails: own None, mentions Expire, deletion Expire, retention Expires, export [];
    }
    Consumers "consumers" ("lane" Number, None) "consumer" Text, State {
        /// A sender's row holds some of the webhooks or notifications that it has yet to deliver.
        ConsumerProgress: own None, mentions Transient, deletion Transient, retention Forever, export [];
    }
    Rosters "rosters" ("conversation" Id, None) "" None, State {
        Roster: own None, mentions Removed, deletion Deleted, retention Forever, export [];
    }
    Invitations "invitations" ("user_id" Text, None) "conversation" Id, State {
        Invitation: own Swept(1), mentions Expire, deletion Expire, retention Expires,
            export ["invitations"];
    }
    Reached "reached" ("digest" Id, None) "" None, Content {
        /// One user has added another to a group, or has written in one that is in slow mode. The key
        /// is a hash. The second kind expires with the wait.
        Reached: own None, mentions None, deletion None, retention Expires, export [];
    }
    HistoryChanges "history_changes" ("conversation" Id, Numbered) "place" Number, Content {
        HistoryChange: own None, mentions Removed, deletion Deleted, retention History, export [];
    }
    NamedIn "named_in" ("user_id" Text, Timed) "id" Number, Content {
        /// The changes in histories that name a user, so that an erasure finds them.
        NamedIn: own ByRule, mentions None, deletion Kept, retention Forever, export [];
    }
    ListIndexes "list_indexes" ("user_id" Text, None) "" None, State {
        /// An index, like a snapshot of sets, names a deleted conversation until a fold drops it.
        ListIndex: own ByRule, mentions None, deletion Kept, retention Forever, export [];
    }
    ListPages "list_pages" ("user_id" Text, None) "number" Number, Content {
        /// The lane refuses to write these, and positions, once an erasure has begun.
        ListPage: own Swept(1), mentions None, deletion Kept, retention Forever, export [];
    }
    ListPositions "list_positions" ("user_id" Text, None) "conversation" Id, Content {
        /// Once a fold has found its conversation gone, the row expires within an hour.
        ListPosition: own Swept(1), mentions None, deletion Kept, retention Forever, export [];
    }
    ListSets "list_sets" ("user_id" Text, None) "" None, State {
        ListSets: own ByRule, mentions Expire, deletion Expire, retention Expires, export [];
    }
    Profiles "profiles" ("user_id" Text, None) "" None, State {
        Profile: own WithUser, mentions None, deletion None, retention Forever, export ["public_profile"];
    }
    Listings "listings" ("conversation" Id, None) "" None, State {
        Listing: own None, mentions None, deletion Deleted, retention Forever, export [];
    }
    Invites "invites" ("conversation" Id, None) "" None, State {
        Invites: own None, mentions Removed, deletion Deleted, retention Forever, export ["conversations/invites"];
    }
    InviteCodes "invite_codes" ("digest" Id, None) "" None, State {
        /// It expires only if its link does.
        InviteCode: own None, mentions None, deletion Deleted, retention Forever, export [];
    }
    JoinRequests "join_requests" ("conversation" Id, None) "" None, State {
        /// It expires with its newest request.
        JoinRequests: own None, mentions Removed, deletion Deleted, retention Expires, export [];
    }
    Replies "replies" ("conversation" Id, None) "history_bucket" Number, Content {
        Replies: own None, mentions None, deletion Deleted, retention History, export [];
    }
    Threads "threads" ("root" Id, None) "seq" Number, Content {
        Reply: own None, mentions None, deletion Deleted, retention History, export [];
    }
    ThreadMarks "thread_marks" ("user_id" Text, Numbered) "place" Id, Content {
        /// Nothing lists a thread's followers, so a mark outlives its thread, and is ignored.
        ThreadMark: own Swept(16), mentions None, deletion Kept, retention Forever, export ["threads"];
    }
    Mentions "mentions" ("user_id" Text, Numbered) "place" Id, Content {
        /// No lane reads these, or writes one for a user who has left.
        Mention: own Swept(16), mentions None, deletion Deleted, retention History, export [];
    }
    MentionsOfAll "mentions_of_all" ("conversation" Id, None) "seq" Number, Content {
        MentionOfAll: own None, mentions None, deletion Deleted, retention History, export [];
    }
    Timelines "timelines" ("user_id" Text, Numbered) "id" Number, Content {
        /// An entry for a mention of everybody may outlive its message, since the members may have changed.
        /// It is then ignored.
        MentionEntry: own ByRule, mentions None, deletion Deleted, retention History, export [];
        FollowEntry: own ByRule, mentions None, deletion Kept, retention Forever, export [];
        /// The reports that name a user, so that an erasure finds them. It expires with its report.
        ReportEntry: own ByRule, mentions None, deletion Expire, retention Expires, export [];
    }
    Pins "pins" ("conversation" Id, None) "" None, State {
        Pins: own None, mentions None, deletion Deleted, retention History, export [];
    }
    Streams "streams" ("message" Id, None) "" None, State {
        Stream: own None, mentions Transient, deletion Transient, retention Transient, export [];
    }
    OpenStreams "open_streams" ("lane" Number, None) "shard" Number, State {
        OpenStreams: own None, mentions None, deletion Transient, retention Transient, export [];
    }
    Restrictions "restrictions" ("conversation" Id, Numbered) "user_id" Text, Guard {
        /// It stays through an erasure, so that a new account of the name does not escape it. It
        /// expires only if it has an end.
        Restriction: own Kept, mentions None, deletion Deleted, retention Forever, export [];
    }
    Reports "reports" ("digest" Id, None) "" None, Content {
        /// It expires after `--report-retention`, as do the other rows of reports.
        Report: own None, mentions Removed, deletion Expire, retention Expires, export ["reports"];
        OpenReports: own None, mentions None, deletion Expire, retention Expires, export [];
    }
    ReportQueues "report_queues" ("queue" Id, None) "id" Number, State {
        QueuedReport: own None, mentions None, deletion Expire, retention Expires, export [];
    }
    Attachments "attachments" ("attachment" Id, None) "" None, Content {
        /// One that is unsent stays until `--upload-retention` has passed, whatever becomes of its conversation.
        Attachment: own None, mentions Removed, deletion Deleted, retention History, export ["files"];
    }
    Uploads "uploads" ("user_id" Text, None) "attachment" Id, Content {
        /// An avatar's row stays as long as the avatar.
        Upload: own ByRule, mentions None, deletion Transient, retention Transient, export [];
    }
    Files "files" ("file" Id, None) "" None, Content {
        /// It goes a moment after its last attachment.
        File: own None, mentions None, deletion None, retention History, export [];
    }
    FileHolders "file_holders" ("attachment" Id, None) "" None, Content {
        FileHolder: own None, mentions None, deletion None, retention History, export [];
    }
    FileJobs "file_jobs" ("lane" Number, Numbered) "place" Id, State {
        FileJob: own None, mentions None, deletion None, retention Transient, export [];
        FileJobsDone: own None, mentions None, deletion None, retention Forever, export [];
    }
    PushKeys "push_keys" ("id" Number, None) "" None, Content {
        WebPushKey: own None, mentions None, deletion None, retention Forever, export [];
    }
    PushDevices "push_devices" ("user_id" Text, None) "" None, State {
        PushDevices: own ByRule, mentions None, deletion None, retention Forever,
            export ["profile/push_devices"];
    }
    PushOwners "push_owners" ("digest" Id, None) "" None, Content {
        PushOwner: own None, mentions Removed, deletion None, retention Forever, export [];
    }
    PushOutcomes "push_outcomes" ("device" Id, None) "" None, Content {
        /// It goes with its device, or after 30 days.
        PushOutcome: own ByRule, mentions None, deletion None, retention Expires,
            export ["profile/push_devices"];
    }
    PushBadges "push_badges" ("device" Id, None) "" None, Content {
        /// It goes with its device, or after 30 days.
        PushBadge: own ByRule, mentions None, deletion None, retention Expires, export [];
    }
    PushShown "push_shown" ("conversation" Id, None) "device" Id, Content {
        /// It expires after 7 days.
        ShownNotification: own None, mentions None, deletion Expire, retention Expires, export [];
    }
    NotificationPages "notification_pages" ("page" Id, None) "" None, Content {
        /// It expires once its jobs are too old to be sent.
        NotificationPage: own None, mentions Expire, deletion Expire, retention Expires, export [];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_is_erased_by_its_declaration_has_the_shape_for_that() {
        for kind in RowKind::ALL {
            let Shape { owner, buckets, item, .. } = kind.table().shape();
            let fits = match kind.lifecycle().own {
                OwnRows::Swept(count) => count == 1 || *buckets == Buckets::Numbered,
                OwnRows::SweptOverTime => *buckets == Buckets::Timed,
                OwnRows::WithUser => *buckets == Buckets::None && item.r#type == PartType::None,
                OwnRows::None | OwnRows::ByRule | OwnRows::Kept => continue,
            };
            assert!(fits && owner.name == "user_id", "{kind:?}");
        }
    }
}
