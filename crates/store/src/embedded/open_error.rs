//! Why a data folder cannot be opened.

use std::path::PathBuf;

use super::{
    damage::{Damage, REMEDY},
    version::FORMAT,
};

pub const NEWER: &str = "it has rows that only a newer Tidings can read";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "the data folder {0} is locked by another running Tidings; stop it, or choose another folder with --data"
    )]
    Locked(PathBuf),
    #[error(
        "the data folder {path} has format {found} by its `format` file, but this version reads up to {FORMAT}; use a newer Tidings"
    )]
    Newer { path: PathBuf, found: u32 },
    #[error("the data folder {path} is damaged: {}", refusal(damage))]
    Damaged { path: PathBuf, damage: Vec<Damage> },
    #[error("cannot open the data folder {path}: {cause}")]
    Unusable { path: PathBuf, cause: String },
}

fn refusal(damage: &[Damage]) -> String {
    const NAMED: usize = 5;
    let mut named: Vec<_> = damage.iter().take(NAMED).map(Damage::to_string).collect();
    named.extend((damage.len() > NAMED).then(|| format!("and {} more", damage.len() - NAMED)));
    format!("{}. Nothing was changed. Put the files back, or {REMEDY}", named.join("; "))
}
