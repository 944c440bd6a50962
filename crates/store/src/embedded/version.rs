//! The `format` file, which holds the version of the data folder's layout.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use super::{damage::Damage, disk::sync_entry};

/// Format 2 adds the `state` file, several trees for a table, and records of version 2.
pub const FORMAT: u32 = 2;

pub fn has_state_file(format: u32) -> bool {
    format >= 2
}

pub fn read_format(folder: &Path) -> Result<u32, Damage> {
    let path = folder.join("format");
    let text = fs::read(&path).map_err(|cause| Damage::unreadable(&path, &cause))?;
    let version = String::from_utf8_lossy(&text).trim().parse().ok().filter(|version| *version > 0);
    version.ok_or_else(|| Damage::new(&path, "does not hold a version number"))
}

pub fn write_format(folder: &Path) -> io::Result<()> {
    let (draft, path) = (folder.join("format.new"), folder.join("format"));
    let mut file = File::create(&draft)?;
    writeln!(file, "{FORMAT}")?;
    file.sync_all()?;
    fs::rename(draft, &path)?;
    sync_entry(&path)
}
