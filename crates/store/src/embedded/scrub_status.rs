//! The scrubber's queue of tables, and the damage that it has found.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::PathBuf,
    thread,
};

use parking_lot::Mutex;
use tidings_protocol::admin::{Problem, Severity};
use tidings_schema::tables::Table;

use super::damage::{Damage, REMEDY};

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// The file's tree is now read-only.
    Sealed,
    Rewritten,
}

#[derive(Default)]
pub struct ScrubStatus {
    pub files: Mutex<BTreeMap<PathBuf, (Damage, Outcome)>>,
    /// The tables that are to be checked, the most urgent first.
    pub waiting: Mutex<VecDeque<Table>>,
    /// The tables that have not been checked since the start.
    pub unverified: Mutex<BTreeSet<Table>>,
    pub scrubber: Mutex<Option<thread::Thread>>,
}

impl ScrubStatus {
    /// Moves the table to the front of the scrubber's queue.
    pub fn schedule(&self, table: Table) {
        let mut waiting = self.waiting.lock();
        waiting.retain(|other| *other != table);
        waiting.push_front(table);
        drop(waiting);
        self.wake();
    }

    pub fn wake(&self) {
        self.scrubber.lock().iter().for_each(thread::Thread::unpark);
    }

    pub fn problems(&self) -> Vec<Problem> {
        let problem = |(damage, outcome): &(Damage, Outcome)| {
            match outcome {
            Outcome::Sealed => damage.problem(
                Severity::Error,
                format!("Only requests that need the damaged rows fail, but rows deleted from this table stay on disk. Stop the server, then {REMEDY}. Check the disk."),
            ),
            Outcome::Rewritten => damage.problem(
                Severity::Warning,
                "Nothing is lost, and the file has been replaced. Check the disk. A restart clears this warning.",
            ),
        }
        };
        let mut problems: Vec<_> = self.files.lock().values().map(problem).collect();
        problems.extend((!self.unverified.lock().is_empty()).then(|| Problem {
            severity: Severity::Warning,
            nodes: Vec::new(),
            what: "the data folder is still being checked for damage".into(),
            remedy: "Wait: this follows each start, and takes about ten seconds a gigabyte.".into(),
        }));
        problems
    }
}
