-- Snapshots of the lists of users who have many conversations, or have removed many entries.

CREATE TABLE IF NOT EXISTS {keyspace}.list_indexes (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'The root of the index of the conversations of a user. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.list_pages (
    user_id text,
    number bigint,
    record blob,
    PRIMARY KEY (user_id, number)
) WITH comment = 'The conversations of a user in the order of their list. Up to 256 per row.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.list_positions (
    user_id text,
    conversation blob,
    record blob,
    PRIMARY KEY (user_id, conversation)
) WITH comment = 'Where the index of a user has each conversation. One row per conversation of one user.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.list_sets (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'A copy of the contacts, blocks, follows and large groups of a user, until it expires. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
