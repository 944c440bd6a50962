//! The thread that checks every table file against its checksum, and contains what it finds.
//!
//! It looks at the start, once a day, and whenever a read or a compaction has met damage.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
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
/// Reads that keep meeting known damage must not keep the disk busy.
const LEAST_REST: Duration = Duration::from_secs(1);
const REST_PER_WORK: u32 = 20;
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
    suspects: Mutex<Vec<Table>>,
    is_unverified: AtomicBool,
    scrubber: Mutex<Option<thread::Thread>>,
}

impl Findings {
    /// Has the table's files checked soon.
    pub fn suspect(&self, table: Table) {
        let mut suspects = self.suspects.lock();
        if !suspects.contains(&table) {
            suspects.push(table);
            self.wake();
        }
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
        problems.extend(self.is_unverified.load(Ordering::Relaxed).then(|| Problem {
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
    shared.findings.is_unverified.store(!tables.is_empty(), Ordering::Relaxed);
    let scrubber = thread::Builder::new().name("tidings-scrub".into());
    scrubber.spawn(move || run(&shared, tables)).map(|thread| Joined(Some(thread)))
}

fn run(shared: &Shared, mut tables: Vec<Table>) {
    let Shared { findings, brake, .. } = shared;
    *findings.scrubber.lock() = Some(thread::current());
    let mut all_due = Instant::now() + PERIOD;
    loop {
        let began = Instant::now();
        let has_worked = !tables.is_empty();
        tables.retain(|table| !scrub(shared, *table, BREAK));
        findings.is_unverified.fetch_and(!tables.is_empty(), Ordering::Relaxed);
        let rest = if has_worked {
            LEAST_REST.max(began.elapsed() * REST_PER_WORK)
        } else {
            Duration::ZERO
        };
        let rested = Instant::now() + rest;
        loop {
            let has_work = !tables.is_empty() || !findings.suspects.lock().is_empty();
            let due = if has_work { rested } else { all_due };
            match due.checked_duration_since(Instant::now()) {
                _ if brake.is_stopped() => return,
                Some(wait) => thread::park_timeout(wait),
                None => break,
            }
        }
        tables.append(&mut findings.suspects.lock());
        if all_due <= Instant::now() {
            (tables, all_due) = (Table::ALL.to_vec(), Instant::now() + PERIOD);
        }
        tables.sort_unstable();
        tables.dedup();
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
        let known = shared.findings.files.lock().get(&file.path).map(|(_, outcome)| *outcome);
        let step = || shared.brake.check().map(|()| thread::sleep(pause));
        let is_whole = known != Some(Outcome::Sealed)
            && file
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
