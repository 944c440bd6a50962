//! Where attachments, files and their clean-up are stored.

use tidings_protocol::{AttachmentId, EventId, UserId};

use crate::{
    attachment::{Attachment, Destination, FileJob},
    catalog::Table,
    file::{File, FileId},
    row::{Partition, Slot},
};

pub fn attachment(id: AttachmentId) -> Slot<Attachment> {
    Partition::new(Table::Attachments, id, 0).at(())
}

/// The user's attachments that no message has, so that an erasure finds them.
pub fn uploads(user: &UserId) -> Partition<AttachmentId, Destination> {
    Partition::new(Table::Uploads, user.clone(), 0)
}

pub fn file(id: FileId) -> Slot<File> {
    Partition::new(Table::Files, id.0, 0).at(())
}

/// Present while the attachment counts among its file's holders, so that it is released only once.
pub fn file_holder(attachment: AttachmentId) -> Slot<()> {
    Partition::new(Table::FileHolders, attachment, 0).at(())
}

/// A lane's jobs, by [`file_job_place`].
pub fn file_jobs(lane: u16) -> Partition<[u8; 16], FileJob> {
    Partition::new(Table::FileJobs, u64::from(lane), 0)
}

/// Jobs are in the order in which they are due.
pub fn file_job_place(due_ms: u64, id: EventId) -> [u8; 16] {
    (u128::from(due_ms) << 64 | u128::from(id.0)).to_be_bytes()
}

pub fn file_job_due_ms(place: [u8; 16]) -> u64 {
    (u128::from_be_bytes(place) >> 64) as u64
}

/// No job is due before this time. A scan starts there, and so meets few tombstones.
pub fn file_jobs_done(lane: u16) -> Slot<u64> {
    Partition::new(Table::FileJobs, u64::from(lane), 1).at([0; 16])
}
