//! The commands of a file's own lane.

use serde::{Deserialize, Serialize};
use tidings_protocol::{AttachmentId, Error, ErrorCode};
use tidings_schema::{
    Lanes,
    attachment::FileJob,
    file::{Contents, File, FileId, Piece},
    tables,
};
use tidings_store::Headroom;

use super::jobs;
use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

/// How long after its expiry an upload may still be writing a piece.
const LAST_WRITE_MS: u64 = 10 * 60_000;

fn gone() -> Error {
    ErrorCode::NotFound.because("the file is gone")
}

/// Counts an attachment, whose row must exist already, so that something will release it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldFile {
    pub file: FileId,
    pub attachment: AttachmentId,
    /// For an upload: the empty file, and when the upload expires.
    pub new: Option<(File, u64)>,
}

impl Rule for HoldFile {
    type Reads = Read<File>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_file(self.file)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::file(self.file))
    }

    fn decide(&self, stored: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let new = self.new.as_ref().map(|(file, _)| file.clone());
        let file = draft.get(stored)?.or(new).ok_or_else(gone)?;
        draft.put(tables::file(self.file), &File { holders: file.holders + 1, ..file });
        draft.put(tables::file_holder(self.attachment), &());
        // A node that dies during an upload leaves pieces that no row lists.
        if let Some((_, expires_at)) = self.new {
            jobs::schedule(draft, expires_at + LAST_WRITE_MS, &FileJob::Tidy(self.file));
        }
        Ok(Outcome::Done)
    }
}

/// Records an upload's progress. The pieces are durable by now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreContents {
    pub file: FileId,
    /// The last piece of the contents that these replace.
    pub after: Option<Piece>,
    pub contents: Contents,
}

impl Rule for StoreContents {
    type Reads = Read<File>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_file(self.file)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::file(self.file))
    }

    fn decide(&self, stored: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let file = draft.get(stored)?.ok_or_else(gone)?;
        if file.is_complete() || file.contents.pieces.last() != self.after.as_ref() {
            return Err(ErrorCode::Conflict.because("another request has written to this upload"));
        }
        draft.put(tables::file(self.file), &File { contents: self.contents.clone(), ..file });
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.contents.pieces.len() * size_of::<Piece>()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseFile {
    pub file: FileId,
    pub attachment: AttachmentId,
}

impl Rule for ReleaseFile {
    type Reads = (Read<File>, Read<()>);

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_file(self.file)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        (loader.read(tables::file(self.file)), loader.read(tables::file_holder(self.attachment)))
    }

    fn decide(&self, (file, holder): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        if draft.get(holder)?.is_none() {
            return Ok(Outcome::Done);
        }
        match draft.get(file)?.filter(|file| file.holders > 1) {
            Some(file) => {
                draft.put(tables::file(self.file), &File { holders: file.holders - 1, ..file })
            }
            None => {
                draft.write(tables::file(self.file).delete());
                jobs::schedule(draft, 0, &FileJob::Tidy(self.file));
            }
        }
        draft.write(tables::file_holder(self.attachment).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
