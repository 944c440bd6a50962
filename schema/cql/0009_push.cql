-- Push notifications, and the queues that they share with two webhooks.

CREATE TABLE IF NOT EXISTS {keyspace}.push_keys (
    id bigint,
    record blob,
    PRIMARY KEY (id)
) WITH comment = 'The key that signs Web Push requests. One row.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.push_devices (
    user_id text,
    record blob,
    PRIMARY KEY (user_id)
) WITH comment = 'The devices that a user has registered. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.push_owners (
    digest uuid,
    record blob,
    PRIMARY KEY (digest)
) WITH comment = 'The user behind the digest of a token, or of a name. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.push_outcomes (
    device uuid,
    record blob,
    PRIMARY KEY (device)
) WITH comment = 'What became of the last notification of a device. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.push_badges (
    device uuid,
    record blob,
    PRIMARY KEY (device)
) WITH comment = 'The badge that a device was sent last. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.push_shown (
    conversation uuid,
    device blob,
    record blob,
    PRIMARY KEY (conversation, device)
) WITH comment = 'The last notification of a conversation on each device.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.notification_pages (
    page uuid,
    record blob,
    PRIMARY KEY (page)
) WITH comment = 'Notifications that wait to be sent. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
