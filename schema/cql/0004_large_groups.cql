-- Groups of any size, invitations, and who joined, left or renamed.

CREATE TABLE IF NOT EXISTS {keyspace}.rosters (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'Who is in a group, or runs a channel. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.invitations (
    user_id text,
    conversation blob,
    record blob,
    PRIMARY KEY (user_id, conversation)
) WITH comment = 'The large groups that a user may join, for as long as the inbox.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.reached (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'Whom a user has added to a group, for as long as the inbox. One row per partition.'
    AND compaction = {
        'class': 'TimeWindowCompactionStrategy',
        'compaction_window_unit': 'DAYS',
        'compaction_window_size': 2
    }
    AND default_time_to_live = 2592000
    -- scylla: AND tombstone_gc = {'mode': 'timeout'}
    AND gc_grace_seconds = 86400;

CREATE TABLE IF NOT EXISTS {keyspace}.history_changes (
    conversation uuid,
    bucket int,
    place bigint,
    record blob,
    PRIMARY KEY ((conversation, bucket), place)
) WITH comment = 'Who joined, left or renamed. A partition has those among 1,024 messages.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.named_in (
    user_id text,
    bucket int,
    id bigint,
    record blob,
    PRIMARY KEY ((user_id, bucket), id)
) WITH comment = 'The history changes that name a user, for erasure. A partition spans about six days.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
