-- Each lane's change log, and how far each of its consumers has read.

CREATE TABLE IF NOT EXISTS {keyspace}.changes (
    lane bigint,
    bucket int,
    number bigint,
    record blob,
    PRIMARY KEY ((lane, bucket), number)
) WITH comment = 'What each commit of a lane changed, until it expires. 512 commits per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.change_details (
    lane bigint,
    bucket int,
    number bigint,
    record blob,
    PRIMARY KEY ((lane, bucket), number)
) WITH comment = 'The parts of changes that name users, while a consumer needs them. At most 512 commits per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'HOURS',
        'compaction_window_size': 6
    }
    AND default_time_to_live = 86400
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.consumers (
    lane bigint,
    consumer text,
    record blob,
    PRIMARY KEY (lane, consumer)
) WITH comment = 'How far each consumer has read the change log of a lane. One row per consumer.'
    AND compaction = {'class': 'LeveledCompactionStrategy'}
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;
