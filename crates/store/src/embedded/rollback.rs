//! Remembers that clients may have seen more than a data folder holds, until the data records it.

use std::{fs::File, io, path::Path};

use super::disk::{self, sync_entry};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rollback {
    /// The folder is a copy, it cannot show that it is none, or the operator says so.
    PossibleCopy,
    /// The same folder has lost its last record.
    LostTail,
}

impl Rollback {
    /// A copy can lose its tail too, and then counts as a copy.
    const ALL: [Self; 2] = [Self::PossibleCopy, Self::LostTail];

    /// It stays until [`Self::forget`].
    pub fn of(folder: &Path) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| folder.join(kind.marker()).exists())
    }

    pub fn forget(folder: &Path) -> io::Result<()> {
        Self::ALL.into_iter().try_for_each(|kind| {
            let marker = folder.join(kind.marker());
            disk::remove(&marker).and_then(|()| sync_entry(&marker))
        })
    }

    pub(super) fn mark(self, folder: &Path) -> io::Result<()> {
        let marker = folder.join(self.marker());
        File::create(&marker).and_then(|_| sync_entry(&marker))
    }

    fn marker(self) -> &'static str {
        match self {
            Self::PossibleCopy => "rolled-back",
            Self::LostTail => "lost-tail",
        }
    }
}
