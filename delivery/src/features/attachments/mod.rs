//! Attachments and their files.
//!
//! An attachment's row is on the lane of its conversation or profile, so it changes in one commit with
//! the message. A file can be forwarded to any conversation, so it has a lane of its own, which counts
//! its attachments. Stored jobs carry each removal from the one lane to the other, and on to the bytes.

mod claim;
mod files;
mod jobs;
mod unsent;

pub use claim::Uploads;
pub(crate) use claim::{Claim, UploadReads};
pub use files::{HoldFile, ReleaseFile, StoreContents};
pub use jobs::FinishFileJobs;
use tidings_protocol::AttachmentId;
use tidings_schema::{attachment::FileJob, file::FileId, record::Message, tables};
pub use unsent::{CreateAttachment, DropAttachment};

use crate::draft::Draft;

/// Ends the attachment's URLs at once, and leaves the rest to a job.
pub(super) fn remove(draft: &mut Draft, id: AttachmentId, file: FileId) {
    draft.write(tables::attachment(id).delete());
    jobs::schedule(draft, 0, &FileJob::Release(file, id));
}

pub(super) fn remove_all(draft: &mut Draft, message: &Message) {
    message.attachments.iter().for_each(|one| remove(draft, one.id, one.file));
}
