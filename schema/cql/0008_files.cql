-- Attachments, and the files that they use. The bytes are in the file storage.

CREATE TABLE IF NOT EXISTS {keyspace}.attachments (
    attachment uuid,
    record blob,
    PRIMARY KEY (attachment)
) WITH comment = 'One use of a file, in a message or as an avatar. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.uploads (
    user_id text,
    attachment blob,
    record blob,
    PRIMARY KEY (user_id, attachment)
) WITH comment = 'The unsent attachments of a user, and their avatar.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.files (
    file uuid,
    record blob,
    PRIMARY KEY (file)
) WITH comment = 'The pieces of a file, and how many attachments use it. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.file_holders (
    attachment uuid,
    record blob,
    PRIMARY KEY (attachment)
) WITH comment = 'An attachment that its file has counted. One row per partition.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};

CREATE TABLE IF NOT EXISTS {keyspace}.file_jobs (
    lane bigint,
    bucket int,
    place blob,
    record blob,
    PRIMARY KEY ((lane, bucket), place)
) WITH comment = 'The clean-up of files that a lane has yet to do, by when it is due.'
    -- scylla: AND tombstone_gc = {tombstone_gc}
    AND compaction = {'class': 'LeveledCompactionStrategy'};
