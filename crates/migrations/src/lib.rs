//! Data migrations: numbered steps that bring the rows of an earlier release up to this one.
//!
//! The same steps run on a data folder and on a keyspace. A node serves only once every step that
//! it knows is done. To add a step, implement [`Step`] in `steps/` and append it to the list there.
//! Changes to the tables themselves are CQL migrations, in [`tidings_schema::migrations`].

mod error;
mod journal;
mod migrator;
mod step;
mod steps;

pub use error::Error;
pub use journal::replay_journal;
pub use migrator::{
    Migrator, Pending, check_compatible, mark_new_data, pending, rewind_after_restore,
};
pub use step::{Batch, Mode, Step};
