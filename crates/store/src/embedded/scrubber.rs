//! The thread that verifies the checksum of every table file, and rewrites or seals a damaged tree.
//!
//! It runs at start, once a day, and whenever a read or a compaction meets damage.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tidings_schema::tables::Table;

use super::{
    damage::{Damage, REMEDY, is_damage},
    engine::Engine,
    join::JoinOnDrop,
    scrub_status::Outcome,
    table_file::TableFile,
    tree::Tree,
};

/// The smallest tables, up to this total, are checked during the start, and the rest in the
/// background.
const BYTES_AT_START: u64 = 64 << 20;
const PERIOD: Duration = Duration::from_secs(24 * 3600);
const RETRY_DELAY: Duration = Duration::from_secs(10);
/// The pause after each read, which leaves the disk to commits most of the time.
const PAUSE: Duration = Duration::from_millis(1);

pub fn start(engine: Arc<Engine>) -> io::Result<JoinOnDrop<()>> {
    let mut tables = Table::ALL.to_vec();
    tables.sort_by_cached_key(|table| engine.trees.bytes_of(*table));
    let mut bytes = 0;
    tables.retain(|table| {
        bytes += engine.trees.bytes_of(*table);
        bytes > BYTES_AT_START || !scrub(&engine, *table, Duration::ZERO)
    });
    engine.scrub_status.unverified.lock().extend(&tables);
    engine.scrub_status.waiting.lock().extend(tables);
    let scrubber = thread::Builder::new().name("tidings-scrub".into());
    scrubber.spawn(move || run(&engine)).map(|thread| JoinOnDrop(Some(thread)))
}

fn run(engine: &Engine) {
    let Engine { scrub_status, throttle, .. } = engine;
    *scrub_status.scrubber.lock() = Some(thread::current());
    let mut all_due = Instant::now() + PERIOD;
    while !throttle.is_stopped() {
        let next = scrub_status.waiting.lock().pop_front();
        match (next, all_due.checked_duration_since(Instant::now())) {
            (Some(table), _) if scrub(engine, table, PAUSE) => {
                scrub_status.unverified.lock().remove(&table);
            }
            (Some(table), _) => {
                scrub_status.waiting.lock().push_back(table);
                if !throttle.is_stopped() {
                    thread::park_timeout(RETRY_DELAY);
                }
            }
            (None, Some(wait)) => thread::park_timeout(wait),
            (None, None) => {
                scrub_status.waiting.lock().extend(Table::ALL);
                all_due = Instant::now() + PERIOD;
            }
        }
    }
}

/// Returns whether the check finished.
fn scrub(engine: &Engine, table: Table, pause: Duration) -> bool {
    let outcome = check_and_contain(engine, table, pause);
    if let (Err(cause), false) = (&outcome, engine.throttle.is_stopped()) {
        let table = table.shape().name;
        tracing::error!(table, "cannot check a table for damage, and will try again: {cause}");
    }
    outcome.is_ok()
}

fn check_and_contain(engine: &Engine, table: Table, pause: Duration) -> io::Result<()> {
    let generations = engine.trees.of(table);
    for tree in generations.sealed() {
        let damaged = damaged_files(engine, &tree, pause)?;
        if damaged.is_empty() {
            let damage = Damage::new(tree.keyspace.path(), "has had a damaged file");
            engine.scrub_status.files.lock().insert(damage.file.clone(), (damage, Outcome::Sealed));
        }
        record(engine, table, damaged, Outcome::Sealed);
    }
    let tree = generations.newest();
    let damaged = damaged_files(engine, &tree, pause)?;
    if damaged.is_empty() {
        // Clear earlier reports: a disk that failed for a while may have made intact files look
        // damaged.
        let folder = tree.keyspace.path();
        let is_mistaken =
            |file: &PathBuf, outcome| outcome == Outcome::Sealed && file.starts_with(folder);
        engine.scrub_status.files.lock().retain(|file, (_, outcome)| !is_mistaken(file, *outcome));
        return Ok(());
    }
    if damaged.iter().all(TableFile::has_all_rows) && tree.rewrite().is_ok() {
        record(engine, table, damaged, Outcome::Rewritten);
    } else {
        engine.throttle.check()?;
        record(engine, table, damaged, Outcome::Sealed);
        engine.trees.seal(table)?;
    }
    Ok(())
}

fn damaged_files(engine: &Engine, tree: &Tree, pause: Duration) -> io::Result<Vec<TableFile>> {
    // Holding the list keeps a compaction from deleting its files.
    let (files, _held) = tree.files();
    let mut damaged = Vec::new();
    for file in files {
        let step = || engine.throttle.check().map(|()| thread::sleep(pause));
        let matches_checksum = file
            .matches_checksum(step)
            .or_else(|cause| if is_damage(&cause) { Ok(false) } else { Err(cause) })?;
        damaged.extend((!matches_checksum).then_some(file));
    }
    Ok(damaged)
}

fn record(engine: &Engine, table: Table, damaged: Vec<TableFile>, outcome: Outcome) {
    let name = table.shape().name;
    for TableFile { path, .. } in damaged {
        let damage = Damage::new(&path, format!("of the table `{name}` fails its checksum"));
        let before = engine.scrub_status.files.lock().insert(path, (damage.clone(), outcome));
        match outcome {
            _ if before.is_some_and(|(_, before)| before == outcome) => {}
            Outcome::Sealed => tracing::error!("{damage}; {REMEDY}"),
            Outcome::Rewritten => {
                tracing::warn!("{damage}; its rows were whole, and are rewritten")
            }
        }
    }
}
