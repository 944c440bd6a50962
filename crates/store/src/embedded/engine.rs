//! The state that the writer, the readers and the background threads share.

use std::{fmt::Display, io};

use parking_lot::{Mutex, RwLock};
use tidings_idgen::Clock;
use tidings_schema::{format::Unreadable, tables::Table};

use super::{
    damage, folder::Folder, memtable::Memtables, reserve::Reserve, scrub_status::ScrubStatus,
    state::State, throttle::Throttle, trees::Trees,
};
use crate::{Error, Headroom};

pub struct Engine {
    pub memtables: RwLock<Memtables>,
    pub trees: Trees,
    pub clock: Clock,
    pub throttle: Throttle,
    /// Why the last write failed, if it did.
    pub last_write_error: Mutex<Option<Error>>,
    /// While flushes fail: how much of the log's spare room is left, and the cause.
    pub backlog: Mutex<Option<(Headroom, String)>>,
    pub reserve: Reserve,
    pub state: Mutex<State>,
    pub scrub_status: ScrubStatus,
    /// This field is last, so that the folder's lock outlives everything that writes.
    pub folder: Folder,
}

impl Engine {
    pub fn unavailable(&self, verb: &str, cause: &dyn Display) -> Error {
        Error::Unavailable(format!(
            "cannot {verb} the data folder {}: {cause}",
            self.folder.path().display()
        ))
    }

    /// Schedules a scrub of the table if this error indicates damage, and returns whether it does.
    pub fn report_if_damage(&self, table: Table, cause: &io::Error) -> bool {
        let is_damage = damage::is_damage(cause);
        if is_damage {
            self.scrub_status.schedule(table);
        }
        is_damage
    }

    pub fn read_error(&self, table: Table, cause: &io::Error) -> Error {
        // Do not scrub again for known damage, or repeated reads of it would keep the disk busy.
        let is_known = damage::is_damage(cause) && !self.trees.of(table).sealed().is_empty();
        if is_known || self.report_if_damage(table, cause) {
            Unreadable::Damaged.into()
        } else {
            self.unavailable("read", cause)
        }
    }
}
