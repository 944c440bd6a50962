-- Every table maps a key to one versioned record, which only Tidings reads.
--
-- `tidings migrate` fills in {keyspace}, and on ScyllaDB it uncomments the lines marked `scylla:`.
-- An interrupted migration starts over, so each statement must be safe to repeat.

CREATE TABLE IF NOT EXISTS {keyspace}.dataset (
    id bigint,
    record blob,
    PRIMARY KEY (id)
) WITH comment = 'The lane count and the epochs. One row, and a second during a restore.';

CREATE TABLE IF NOT EXISTS {keyspace}.checkpoints (
    lane bigint,
    record blob,
    PRIMARY KEY (lane)
) WITH comment = 'How far each lane has come. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.conversations (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'What each conversation is. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

-- Within a partition an id is a blob, because a uuid does not sort by its bytes.
CREATE TABLE IF NOT EXISTS {keyspace}.memberships (
    user_id text,
    bucket int,
    conversation blob,
    record blob,
    PRIMARY KEY ((user_id, bucket), conversation)
) WITH comment = 'Where a user stands in each conversation. One row per conversation of one user.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.messages (
    conversation uuid,
    bucket int,
    seq bigint,
    record blob,
    PRIMARY KEY ((conversation, bucket), seq)
) WITH comment = 'The history of a conversation. At most 1,024 rows per partition.'
    AND compaction = {'class': 'SizeTieredCompactionStrategy'};

-- Inbox rows and sent keys are written once and then expire, so whole files expire together and
-- need no repair first. Each write carries its own TTL; the default states the usual one.
CREATE TABLE IF NOT EXISTS {keyspace}.inbox (
    user_id text,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((user_id, bucket), id)
) WITH comment = 'The events for a user, by snowflake. About six days per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.sent_keys (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'The message that each key of a send made, and briefly the answers of lanes. One row per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.contacts (
    user_id text,
    contact text,
    record blob,
    PRIMARY KEY (user_id, contact)
) WITH comment = 'Whom a user has added. One row per contact of one user.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.settings (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'The settings of a user. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.quotas (
    shard bigint,
    holder text,
    record blob,
    PRIMARY KEY (shard, holder)
) WITH comment = 'The rate limits of users, a sixteenth of them per partition, of tiers, and the default.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.cursors (
    user_id text,
    device blob,
    record blob,
    PRIMARY KEY (user_id, device)
) WITH comment = 'Where each device resumes. One row per device of one user, until it expires.'
    AND compaction = {'class': 'LeveledCompactionStrategy'}
    AND default_time_to_live = 63072000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.last_seen (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'When a user was last online. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.blocks (
    user_id text,
    blocked text,
    record blob,
    PRIMARY KEY (user_id, blocked)
) WITH comment = 'Whom a user has blocked. At most 2,000 rows per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.members (
    conversation uuid,
    user_id text,
    record blob,
    PRIMARY KEY (conversation, user_id)
) WITH comment = 'The members of a group, or the staff of a channel. At most 1,000 rows per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.departures (
    user_id text,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((user_id, bucket), id)
) WITH comment = 'The groups and channels that a user has left, for as long as the inbox.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.revisions (
    message uuid,
    id bigint,
    record blob,
    PRIMARY KEY (message, id)
) WITH comment = 'A message as members who left last knew it, for as long as the inbox.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.deletions (
    conversation uuid,
    history_bucket bigint,
    record blob,
    PRIMARY KEY (conversation, history_bucket)
) WITH comment = 'Which messages are deleted. At most one row per 1,024 messages.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.log (
    conversation uuid,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((conversation, bucket), id)
) WITH comment = 'The events of a channel, and large ones of a group. About six days per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.channel_heads (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'Where each channel stands, and the floor of any conversation. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.followers (
    conversation uuid,
    bucket int,
    number bigint,
    record blob,
    PRIMARY KEY ((conversation, bucket), number)
) WITH comment = 'The followers of a channel, oldest first. At most 8,192 rows per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.reactions (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'The reactions of one user to one post. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.directory (
    shard bigint,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((shard, bucket), id)
) WITH comment = 'Every channel, by its creation. About six days per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.access (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'The bans, kicks and revocations of a user. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

-- Rows here and in `announced` are soon deleted, so their tombstones must not pile up.
CREATE TABLE IF NOT EXISTS {keyspace}.chores (
    lane bigint,
    id bigint,
    record blob,
    PRIMARY KEY (lane, id)
) WITH comment = 'The erasures and deletions of conversations that a lane has not finished.'
    AND compaction = {'class': 'LeveledCompactionStrategy'}
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.announced (
    shard bigint,
    bucket int,
    user_id text,
    record blob,
    PRIMARY KEY ((shard, bucket), user_id)
) WITH comment = 'The users whom the webhooks last gave as connected. A 64th of a shard per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'}
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.notices (
    queue bigint,
    bucket int,
    number bigint,
    record blob,
    PRIMARY KEY ((queue, bucket), number)
) WITH comment = 'The webhooks of a lane, until they expire. About 16,384 per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'HOURS',
        'compaction_window_size': 6
    }
    AND default_time_to_live = 86400
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.progress (
    queue bigint,
    record blob,
    PRIMARY KEY (queue)
) WITH comment = 'How far each queue of webhooks has been sent. One row per partition.'
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.trails (
    lane bigint,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((lane, bucket), id)
) WITH comment = 'The place of each message by its id, for as long as the inbox. 16 seconds per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;
