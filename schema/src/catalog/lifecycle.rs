//! What erasure, export, the deletion of a conversation and retention do to a kind of row.
//!
//! `tests/e2e/embedded/lifecycle.rs` fills the tables and checks each declaration against them.

#[derive(Clone, Copy, Debug)]
pub struct Lifecycle {
    pub own: OwnRows,
    pub mentions: Mentions,
    /// Where `user.export` shows these rows, as paths into its answer. Empty if it leaves them out.
    pub export: &'static [&'static str],
    pub deletion: Deletion,
    pub retention: Lifetime,
}

/// What an erasure does to the user's own rows, which are those whose key is made from their name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnRows {
    /// No row belongs to a user.
    None,
    /// The janitor empties the user's partitions in this many buckets. Declaring it is all it takes,
    /// but it is safe only for rows that no lane reads or overwrites.
    Swept(u32),
    /// As `Swept`, in every bucket of time.
    SweptOverTime,
    /// The user's lane deletes their single row in the last step. Declaring it is all it takes.
    WithUser,
    /// A rule deletes them, because other rows must change in the same commit.
    ByRule,
    Kept,
}

/// What an erasure does to the user's name in the rows that are not their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mentions {
    /// Those rows name no user, except in text that users wrote.
    None,
    Removed,
    /// The name stays until the row expires.
    Expire,
    /// The name stays only until some pending work is done.
    Transient,
    Kept,
}

/// What deleting a conversation does to the rows that refer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// No row refers to a conversation.
    None,
    Deleted,
    /// They stay until they expire.
    Expire,
    /// They stay only until some pending work is done.
    Transient,
    Kept,
}

/// How long a row stays if nothing deletes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Forever,
    /// It is deleted with its messages, once they are past `--history-retention`.
    History,
    /// It is written with an expiry, which is `--inbox-retention` unless its declaration says otherwise.
    Expires,
    /// It lasts as long as the work or the state that it records.
    Transient,
}
