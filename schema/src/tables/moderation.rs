//! Where restrictions, reports and the waits of slow mode are stored.

use tidings_protocol::{ConversationId, EventId, RestrictionKind, Tenant, UserId};

use crate::{
    catalog::Table,
    ids::digest,
    moderation::{OpenReports, Report, Restriction},
    row::{Partition, Slot},
};

/// A row expires at its end, so a reader who finds one needs no clock.
pub fn restrictions(
    conversation: ConversationId,
    kind: RestrictionKind,
) -> Partition<UserId, Restriction> {
    Partition::new(Table::Restrictions, conversation, kind as u32)
}

/// When the user last wrote in a group in slow mode. It is kept apart from the membership, so that
/// leaving and joining again does not end the wait.
pub fn last_sent(group: ConversationId, user: &UserId) -> Slot<u64> {
    // The empty part keeps these keys apart from those of two names.
    Partition::new(Table::Reached, digest(&[&[], group.0.as_bytes(), user.as_bytes()]), 0).at(())
}

pub fn report(id: EventId) -> Slot<Report> {
    Partition::new(Table::Reports, digest(&[&id.0.to_be_bytes()]), 0).at(())
}

pub fn open_reports(conversation: ConversationId, seq: u64) -> Slot<OpenReports> {
    Partition::new(Table::Reports, digest(&[conversation.0.as_bytes(), &seq.to_be_bytes()]), 0)
        .at(())
}

pub enum ReportQueue {
    All,
    Tenant(Tenant),
    Conversation(ConversationId),
}

/// Whether each report is open, by its id.
pub fn report_queue(queue: &ReportQueue) -> Partition<EventId, bool> {
    let owner = match queue {
        ReportQueue::All => digest(&[]),
        ReportQueue::Tenant(tenant) => digest(&[tenant.as_bytes()]),
        ReportQueue::Conversation(conversation) => conversation.0.into_bytes(),
    };
    Partition::new(Table::ReportQueues, owner, 0)
}
