//! Access to the tables. A [`Backend`] stores rows and has no rules; [`Store`] gives the rows their
//! types.

mod backend;
mod before_change_log;
mod carry_over;
mod changes;
mod consumers;
mod conversations;
mod database;
mod embedded;
mod fence;
mod format_gate;
mod lanes;
mod lists;
mod lookup;
mod mentions;
mod pacer;
mod postgres;
mod push;
mod raw_key;
mod read_whole;
mod repair;
mod restore;
mod scylla;
mod staging;
mod store;
mod threads;
mod timelines;
mod unreadable;

pub use backend::{Backend, Error, Headroom, Result, TablePage};
pub use carry_over::{CarryOver, CarryOverCounts};
pub use changes::UnreadChanges;
pub use consumers::Lag;
pub use conversations::UserConversation;
pub use database::{Cluster, Database, DatabaseError, Rejection};
pub use embedded::{Damage, Embedded, Inspection, OpenError, Replacement, Rollback};
pub use lists::{Indexed, Tail, UserSets};
pub use lookup::{Fetched, Handle, Lookup};
pub use pacer::Pacer;
pub use postgres::{PostgresOptions, PostgresSetup};
pub use repair::{CheckReport, check_and_repair};
pub use restore::Restore;
pub use store::Store;
pub use unreadable::UnlessUnreadable;

pub use self::scylla::{ScyllaOptions, ScyllaSetup};
