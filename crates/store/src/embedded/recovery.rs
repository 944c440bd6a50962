//! Recovers a data folder at start. A folder that is refused is left unchanged.

use std::io;

use tidings_idgen::Clock;
use tidings_protocol::admin::{Problem, Severity};

use super::{
    catalog, disk,
    folder::{self, Folder},
    last_compaction,
    log::Log,
    memtable::Memtables,
    open_error::{NEWER, OpenError},
    quarantine,
    replay::replay,
    rollback::Rollback,
    state::{self, Extent, State},
    throttle::Throttle,
    trees::Trees,
};

pub struct Recovered {
    pub memtables: Memtables,
    pub trees: Trees,
    pub log: Log,
    pub state: State,
    pub problems: Vec<Problem>,
}

pub fn recover(folder: &Folder, clock: Clock, throttle: &Throttle) -> Result<Recovered, OpenError> {
    let path = folder.path();
    let unusable = |cause: String| OpenError::Unusable { path: path.into(), cause };
    let failed = |cause: io::Error| unusable(cause.to_string());
    let (tables, commits, mut memtables) =
        (path.join("tables"), path.join("commits"), Memtables::default());
    let (mut extent, mut problems) = (Extent { first_segment: 1, end: (1, 0) }, Vec::new());
    let is_new = folder::is_new(path);
    if is_new {
        // An interrupted first start may have left this folder. It holds no rows.
        disk::remove(&tables).map_err(failed)?;
    } else {
        let (recorded, mut is_readable) = (state::read(path), true);
        let known = recorded.as_ref().ok().map(|recorded| recorded.extent);
        let log = replay(&commits, known, |record| is_readable &= memtables.active.insert(&record));
        let found = catalog::read(&tables);
        if !is_readable || !found.unknown.is_empty() {
            return Err(unusable(NEWER.into()));
        }
        let damage = [found.damage, log.damage].concat();
        if !damage.is_empty() {
            return Err(OpenError::Damaged { path: path.into(), damage });
        }
        extent = log.extent;
        let mut damaged_tail = log.damaged_tail;
        match recorded {
            Ok(recorded) if recorded.is_copy => {
                tracing::warn!(
                    "the data folder is a copy, so it counts as restored; if it is an older one, repeat the bans, revocations and erasures since then"
                );
                Rollback::PossibleCopy.mark(path).map_err(failed)?;
            }
            // The first format has no such file.
            Err(damage) if folder.has_state_file() => {
                let damage = state::explained(damage);
                tracing::warn!("{damage}; the data folder counts as restored");
                let remedy = "The file has been made anew, and clients have been reset. If the folder is an incomplete copy, the latest messages and bans may be lost: copy it again. Otherwise check the disk. A restart clears this warning.";
                problems.push(damage.problem(Severity::Warning, remedy));
                damaged_tail = damaged_tail.or(log.torn_tail);
                Rollback::PossibleCopy.mark(path).map_err(failed)?;
            }
            _ => {}
        }
        if let Some((damage, bytes)) = damaged_tail {
            Rollback::LostTail.mark(path).map_err(failed)?;
            quarantine::add(path, &damage, extent, &bytes, clock).map_err(failed)?;
            // Do this before the log is trimmed, or a crash in between would make it look
            // truncated.
            State::create(path, Extent { end: (extent.end.0, 0), ..extent }).map_err(failed)?;
        }
    }
    let trees = Trees::open(&tables, clock, throttle.clone()).map_err(failed)?;
    let finish = || {
        if is_new {
            disk::sync_folders(&tables)?;
        }
        let log = Log::open(&commits, extent)?;
        let state = State::create(path, extent)?;
        folder.upgrade()?;
        if is_new {
            last_compaction::record(path, clock.now_ms())?;
        }
        io::Result::Ok((log, state))
    };
    let (log, state) = finish().map_err(failed)?;
    Ok(Recovered { memtables, trees, log, state, problems })
}
