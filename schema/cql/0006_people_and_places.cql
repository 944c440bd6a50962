-- Profiles, the directory, invite links and requests to join.

CREATE TABLE IF NOT EXISTS {keyspace}.profiles (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'The name, avatar, status and data of a user. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.listings (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'What the directory knows of a group or a channel. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.invites (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'The invite links of a conversation. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.invite_codes (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'The conversation to which an invite code leads. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.join_requests (
    conversation uuid,
    record blob,
    PRIMARY KEY (conversation)
) WITH comment = 'Who has asked to join a group. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
