-- Threads, mentions, pins, streamed messages, restrictions and reports.

CREATE TABLE IF NOT EXISTS {keyspace}.replies (
    conversation uuid,
    history_bucket bigint,
    record blob,
    PRIMARY KEY (conversation, history_bucket)
) WITH comment = 'Which messages are replies. One row per 1,024 messages.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.threads (
    root uuid,
    seq bigint,
    record blob,
    PRIMARY KEY (root, seq)
) WITH comment = 'The replies of one thread.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.thread_marks (
    user_id text,
    bucket int,
    place blob,
    record blob,
    PRIMARY KEY ((user_id, bucket), place)
) WITH comment = 'How far a user has read each thread, and whether they follow it.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.mentions (
    user_id text,
    bucket int,
    place blob,
    record blob,
    PRIMARY KEY ((user_id, bucket), place)
) WITH comment = 'The messages that mention a user, by conversation.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.mentions_of_all (
    conversation uuid,
    seq bigint,
    record blob,
    PRIMARY KEY (conversation, seq)
) WITH comment = 'The messages that mention everybody.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.timelines (
    user_id text,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((user_id, bucket), id)
) WITH comment = 'The mentions, threads or reports of a user. A partition spans about 200 days.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.pins (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'The pinned messages of a conversation. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.streams (
    message uuid,
    record blob,
    PRIMARY KEY (message)
) WITH comment = 'The latest text of an open message. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.open_streams (
    lane bigint,
    shard bigint,
    record blob,
    PRIMARY KEY (lane, shard)
) WITH comment = 'The open messages of a lane, in at most 256 rows.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.restrictions (
    conversation uuid,
    bucket int,
    user_id text,
    record blob,
    PRIMARY KEY ((conversation, bucket), user_id)
) WITH comment = 'The timeouts, or the bans, of a conversation.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.reports (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'A report, or the open reports of a message. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.report_queues (
    queue uuid,
    id bigint,
    record blob,
    PRIMARY KEY (queue, id)
) WITH comment = 'The reports of a conversation, a tenant or everybody, until they expire.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
