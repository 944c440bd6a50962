//! What a start does with the folder that it finds. One that is refused is left as it is.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use tidings_idgen::Clock;
use tidings_protocol::admin::{Problem, Severity};

use super::{
    damage::{Damage, SALVAGE},
    folder::{self, Folder, OpenError, sync_entry},
    log::Log,
    pace::Brake,
    recent::Layers,
    replay::{self, replay},
    state::{self, Extent, State},
    survey::{self, survey},
    sweeper,
    trees::Trees,
};

pub const NEWER: &str = "it has rows that only a newer Tidings can read";
/// While this file is there, clients may have seen more than the data holds. An operator can make it too.
const ROLLED_BACK: &str = "rolled-back";
/// The folder of the bytes that were taken out of the log.
pub const KEPT_ASIDE: &str = "damaged";

pub struct Recovered {
    pub layers: Layers,
    pub trees: Trees,
    pub log: Log,
    pub state: State,
    pub problems: Vec<Problem>,
}

pub fn recover(folder: &Folder, clock: Clock, brake: &Brake) -> Result<Recovered, OpenError> {
    let path = folder.path();
    let unusable = |cause: String| OpenError::Unusable { path: path.into(), cause };
    let failed = |cause: io::Error| unusable(cause.to_string());
    let (tables, commits, mut layers) =
        (path.join("tables"), path.join("commits"), Layers::default());
    let (mut extent, mut problems) = (Extent { first_segment: 1, end: (1, 0) }, Vec::new());
    let is_new = is_new(path);
    if is_new {
        // What a first start left if it was cut short. It holds no row.
        folder::remove(&tables).map_err(failed)?;
    } else {
        let (recorded, mut is_readable) = (state::read(path), true);
        let known = recorded.as_ref().ok().map(|recorded| recorded.extent);
        let log = replay(&commits, known, |record| is_readable &= layers.active.insert(&record));
        let found = survey(&tables);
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
                mark_rolled_back(path).map_err(failed)?;
            }
            // The first format has no such file.
            Err(damage) if folder.has_state_file() => {
                let damage = state::explained(damage);
                tracing::warn!("{damage}; the data folder counts as restored");
                let remedy = "The file has been made anew, and clients have been reset. If the folder is an incomplete copy, the latest messages and bans may be lost: copy it again. Otherwise check the disk. A restart clears this warning.";
                problems.push(damage.problem(Severity::Warning, remedy));
                damaged_tail = damaged_tail.or(log.torn_tail);
                mark_rolled_back(path).map_err(failed)?;
            }
            _ => {}
        }
        if let Some((damage, bytes)) = damaged_tail {
            mark_rolled_back(path).map_err(failed)?;
            keep_aside(path, &damage, extent, &bytes, clock).map_err(failed)?;
            // Before the log is trimmed, or a crash in between would leave it looking cut short.
            State::create(path, Extent { end: (extent.end.0, 0), ..extent }).map_err(failed)?;
        }
    }
    let trees = Trees::open(&tables, clock, brake.clone()).map_err(failed)?;
    let finish = || {
        if is_new {
            folder::sync_folders(&tables)?;
        }
        let log = Log::open(&commits, extent)?;
        let state = State::create(path, extent)?;
        folder.upgrade()?;
        if is_new {
            sweeper::record(path, clock.now_ms())?;
        }
        io::Result::Ok((log, state))
    };
    let (log, state) = finish().map_err(failed)?;
    Ok(Recovered { layers, trees, log, state, problems })
}

/// Whether no start has ever finished. Each of these is a sign that one has.
pub fn is_new(folder: &Path) -> bool {
    !folder.join(state::FILE).exists()
        && !folder.join(sweeper::FILE).exists()
        && replay::is_blank(&folder.join("commits"))
        && !survey::has_rows(&folder.join("tables"))
}

fn mark_rolled_back(folder: &Path) -> io::Result<()> {
    let marker = folder.join(ROLLED_BACK);
    File::create(&marker).and_then(|_| sync_entry(&marker))
}

pub fn is_rolled_back(folder: &Path) -> bool {
    folder.join(ROLLED_BACK).exists()
}

pub fn forget_rollback(folder: &Path) -> io::Result<()> {
    let marker = folder.join(ROLLED_BACK);
    folder::remove(&marker).and_then(|()| sync_entry(&marker))
}

fn keep_aside(
    folder: &Path,
    damage: &Damage,
    extent: Extent,
    bytes: &[u8],
    clock: Clock,
) -> io::Result<()> {
    let (aside, (segment, at)) = (folder.join(KEPT_ASIDE), extent.end);
    let path = aside.join(format!("commits-{segment}-at-{at}-found-{}", clock.now_ms()));
    fs::create_dir_all(&aside)?;
    let mut file = File::create(&path)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    sync_entry(&path).and_then(|()| sync_entry(&aside))?;
    tracing::error!(
        "{damage}; its messages are lost, clients get `reset`, and the bytes are kept in {}",
        path.display()
    );
    Ok(())
}

pub fn kept_aside(folder: &Path) -> Vec<Damage> {
    let files = fs::read_dir(folder.join(KEPT_ASIDE)).into_iter().flatten().flatten();
    let what = "holds a damaged record from the end of the log, whose messages are lost";
    files.map(|file| Damage::new(&file.path(), what)).collect()
}

pub fn kept_aside_problem(damage: &Damage) -> Problem {
    damage.problem(
        Severity::Error,
        "Clients have been reset. After a power loss, the record may never have been accepted. Check the disk, take what you need from the file, and delete it, which clears this.",
    )
}

pub fn refusal(damage: &[Damage]) -> String {
    const NAMED: usize = 5;
    let mut named: Vec<_> = damage.iter().take(NAMED).map(Damage::to_string).collect();
    named.extend((damage.len() > NAMED).then(|| format!("and {} more", damage.len() - NAMED)));
    format!("{}. Nothing was changed. Put the files back, or {SALVAGE}", named.join("; "))
}
