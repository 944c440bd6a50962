//! A table's key columns, and its place in the order of a commit's writes.

/// A backend that cannot write a commit atomically finishes each stage before the next. Readers
/// start from a later stage and follow it to an earlier one, so they never meet a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The rows that a reader needs in order to withhold new content from someone who has left.
    Guard,
    Content,
    State,
    Checkpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buckets {
    None,
    /// Numbered buckets divide one owner's rows.
    Numbered,
    /// Each bucket is a span of time, and only the newest is written.
    Timed,
}

/// The type of a key column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartType {
    None,
    Number,
    Text,
    Id,
}

pub struct Column {
    pub name: &'static str,
    pub r#type: PartType,
}

pub struct Shape {
    pub name: &'static str,
    pub owner: Column,
    pub buckets: Buckets,
    /// Its type is `None` in a table with one row per partition.
    pub item: Column,
    pub stage: Stage,
}
