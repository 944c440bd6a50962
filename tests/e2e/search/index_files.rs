//! Looking into the index's files while the server writes them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rand::seq::IndexedRandom;

use crate::support::eventually;

/// Every file below the folder, sorted. A folder that does not exist has none.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let below = |path: PathBuf| if path.is_dir() { files_in(&path) } else { vec![path] };
    let mut files = Vec::from_iter(paths.flat_map(below));
    files.sort();
    files
}

/// The lanes whose shards are in this slot of a node's folder.
pub fn lanes_in(slot: &Path) -> Vec<usize> {
    let lane = |file: &PathBuf| file.parent()?.file_name()?.to_str()?.parse().ok();
    files_in(slot).iter().filter(|file| file.ends_with("meta.json")).filter_map(lane).collect()
}

/// A word that can be looked for in the index's files.
pub struct RareWord(pub String);

impl RareWord {
    /// It is Cyrillic, because the dictionary has short codes for Latin letters. None of these
    /// letters changes when accents are removed.
    pub fn random() -> Self {
        let letters = Vec::from_iter("абвгджзклмнпрстфхцчшщыэюя".chars());
        Self((0..18).map(|_| letters.choose(&mut rand::rng()).unwrap()).collect())
    }

    /// The dictionary is a graph in which words share their starts and ends. It has the rest of a
    /// word backwards, with a byte of its own between each two.
    fn is_among(&self, bytes: &[u8]) -> bool {
        let middle = &self.0.as_bytes()[10..26];
        let mut spread = bytes.windows(2 * middle.len() - 1);
        spread.any(|window| window.iter().step_by(2).eq(middle.iter().rev()))
            || bytes.windows(middle.len()).any(|window| window == middle)
    }

    #[track_caller]
    pub fn is_in(&self, folder: &Path) -> bool {
        let mut is_found = false;
        // A merge moves words to a new file, so a miss counts only if the files stayed the same.
        eventually("the index's files can be read", || {
            let files = files_in(folder);
            let Ok(contents) = files.iter().map(fs::read).collect::<io::Result<Vec<_>>>() else {
                return false;
            };
            is_found = contents.iter().any(|bytes| self.is_among(bytes));
            is_found || files == files_in(folder)
        });
        is_found
    }
}
