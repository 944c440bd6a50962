//! The thread that checks every table file against its checksum, and contains what it finds.
//!
//! It looks at the start, once a day, and whenever a read or a compaction has met damage.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tidings_protocol::admin::{Problem, Severity};
use tidings_schema::tables::Table;

use super::{
    Shared,
    damage::{Damage, SALVAGE, is_damage},
    table_file::TableFile,
    tree::Tree,
    writer::Joined,
};

/// Tables of this size in all are checked before the start goes on, and the others beside it.
const BYTES_AT_START: u64 = 64 << 20;
const PERIOD: Duration = Duration::from_secs(24 * 3600);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// After each read of a file, which leaves the disk to commits most of the time.
const BREAK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// Its tree is no longer written.
    Sealed,
    Rewritten,
}

#[derive(Default)]
pub struct Findings {
    files: Mutex<BTreeMap<PathBuf, (Damage, Outcome)>>,
    /// The tables that are to be checked, the most urgent first.
    waiting: Mutex<VecDeque<Table>>,
    /// Those that have not been checked since the start.
    unverified: Mutex<BTreeSet<Table>>,
    scrubber: Mutex<Option<thread::Thread>>,
}

impl Findings {
    /// Has the table's files checked soon.
    pub fn suspect(&self, table: Table) {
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
                format!("Only requests that need the damaged rows fail, but rows deleted from this table stay on disk. Stop the server, then {SALVAGE}. Check the disk."),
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

pub fn start(shared: Arc<Shared>) -> io::Result<Joined<()>> {
    let mut tables = Table::ALL.to_vec();
    tables.sort_by_cached_key(|table| shared.trees.bytes_of(*table));
    let mut bytes = 0;
    tables.retain(|table| {
        bytes += shared.trees.bytes_of(*table);
        bytes > BYTES_AT_START || !scrub(&shared, *table, Duration::ZERO)
    });
    shared.findings.unverified.lock().extend(&tables);
    shared.findings.waiting.lock().extend(tables);
    let scrubber = thread::Builder::new().name("tidings-scrub".into());
    scrubber.spawn(move || run(&shared)).map(|thread| Joined(Some(thread)))
}

fn run(shared: &Shared) {
    let Shared { findings, brake, .. } = shared;
    *findings.scrubber.lock() = Some(thread::current());
    let mut all_due = Instant::now() + PERIOD;
    while !brake.is_stopped() {
        let next = findings.waiting.lock().pop_front();
        match (next, all_due.checked_duration_since(Instant::now())) {
            (Some(table), _) if scrub(shared, table, BREAK) => {
                findings.unverified.lock().remove(&table);
            }
            (Some(table), _) => {
                findings.waiting.lock().push_back(table);
                if !brake.is_stopped() {
                    thread::park_timeout(REST_AFTER_FAILURE);
                }
            }
            (None, Some(wait)) => thread::park_timeout(wait),
            (None, None) => {
                findings.waiting.lock().extend(Table::ALL);
                all_due = Instant::now() + PERIOD;
            }
        }
    }
}

/// Returns whether it got to the end.
fn scrub(shared: &Shared, table: Table, pause: Duration) -> bool {
    let outcome = check_and_contain(shared, table, pause);
    if let (Err(cause), false) = (&outcome, shared.brake.is_stopped()) {
        let table = table.shape().name;
        tracing::error!(table, "cannot check a table for damage, and will try again: {cause}");
    }
    outcome.is_ok()
}

fn check_and_contain(shared: &Shared, table: Table, pause: Duration) -> io::Result<()> {
    let generations = shared.trees.of(table);
    for tree in generations.sealed() {
        let damaged = damaged_files(shared, &tree, pause)?;
        if damaged.is_empty() {
            let damage = Damage::new(tree.keyspace.path(), "has had a damaged file");
            shared.findings.files.lock().insert(damage.file.clone(), (damage, Outcome::Sealed));
        }
        record(shared, table, damaged, Outcome::Sealed);
    }
    let tree = generations.newest();
    let damaged = damaged_files(shared, &tree, pause)?;
    if damaged.is_empty() {
        // A disk that failed for a while may have made whole files look damaged.
        let folder = tree.keyspace.path();
        let is_mistaken =
            |file: &PathBuf, outcome| outcome == Outcome::Sealed && file.starts_with(folder);
        shared.findings.files.lock().retain(|file, (_, outcome)| !is_mistaken(file, *outcome));
        return Ok(());
    }
    if damaged.iter().all(TableFile::has_all_rows) && tree.rewrite().is_ok() {
        record(shared, table, damaged, Outcome::Rewritten);
    } else {
        shared.brake.check()?;
        record(shared, table, damaged, Outcome::Sealed);
        shared.trees.seal(table)?;
    }
    Ok(())
}

fn damaged_files(shared: &Shared, tree: &Tree, pause: Duration) -> io::Result<Vec<TableFile>> {
    // Holding the list keeps a compaction from deleting its files.
    let (files, _held) = tree.files();
    let mut damaged = Vec::new();
    for file in files {
        let step = || shared.brake.check().map(|()| thread::sleep(pause));
        let is_whole = file
            .is_whole(step)
            .or_else(|cause| if is_damage(&cause) { Ok(false) } else { Err(cause) })?;
        damaged.extend((!is_whole).then_some(file));
    }
    Ok(damaged)
}

fn record(shared: &Shared, table: Table, damaged: Vec<TableFile>, outcome: Outcome) {
    let name = table.shape().name;
    for TableFile { path, .. } in damaged {
        let damage = Damage::new(&path, format!("of the table `{name}` fails its checksum"));
        let before = shared.findings.files.lock().insert(path, (damage.clone(), outcome));
        match outcome {
            _ if before.is_some_and(|(_, before)| before == outcome) => {}
            Outcome::Sealed => tracing::error!("{damage}; {SALVAGE}"),
            Outcome::Rewritten => {
                tracing::warn!("{damage}; its rows were whole, and are rewritten")
            }
        }
    }
}
