//! Keeps a damaged last record of the log in a file of its own, for the operator to look at.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use tidings_idgen::Clock;
use tidings_protocol::admin::{Problem, Severity};

use super::{damage::Damage, disk::sync_entry, state::Extent};

/// The folder for damaged bytes that were removed from the log.
const FOLDER: &str = "damaged";

pub fn add(
    folder: &Path,
    damage: &Damage,
    extent: Extent,
    bytes: &[u8],
    clock: Clock,
) -> io::Result<()> {
    let (quarantine, (segment, at)) = (folder.join(FOLDER), extent.end);
    let path = quarantine.join(format!("commits-{segment}-at-{at}-found-{}", clock.now_ms()));
    fs::create_dir_all(&quarantine)?;
    let mut file = File::create(&path)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    sync_entry(&path).and_then(|()| sync_entry(&quarantine))?;
    tracing::error!(
        "{damage}; its messages are lost, clients get `reset`, and the bytes are kept in {}",
        path.display()
    );
    Ok(())
}

pub fn list(folder: &Path) -> Vec<Damage> {
    let files = fs::read_dir(folder.join(FOLDER)).into_iter().flatten().flatten();
    let what = "holds a damaged record from the end of the log, whose messages are lost";
    files.map(|file| Damage::new(&file.path(), what)).collect()
}

pub fn problem(damage: &Damage) -> Problem {
    damage.problem(
        Severity::Error,
        "Clients have been reset. After a power loss, the record may never have been accepted. Check the disk, take what you need from the file, and delete it, which clears this.",
    )
}
