//! Timeouts, bans and reports.

use serde::{Deserialize, Serialize};
use tidings_protocol::{self as wire, ConversationId, EventId, Tenant, UserId};

use crate::{
    IdParts,
    access::FOR_EVER,
    ids::NameHash,
    record::{Info, Message},
    row::Row,
    tables::{self, ReportQueue},
};

/// A timeout or a ban. It is kept apart from the membership, so that leaving does not end it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restriction {
    pub id: EventId,
    /// In Unix milliseconds, or [`FOR_EVER`].
    pub until: u64,
}

impl Restriction {
    /// One from a group that was deleted does not hold in a later group of the same id.
    pub fn belongs_to(&self, conversation: &Info) -> bool {
        conversation.recreated < self.id
    }

    pub fn holds(&self, conversation: &Info, now_ms: u64) -> bool {
        self.belongs_to(conversation) && now_ms < self.until
    }
}

/// A restriction's end, as clients are shown it.
pub fn end(until: u64) -> Option<u64> {
    (until != FOR_EVER).then_some(until)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub tenant: Option<Tenant>,
    pub complaint: Statement,
    /// The evidence. It names nobody but its sender.
    pub message: Message,
    pub expires_at: u64,
    /// With its time.
    pub resolution: Option<(Statement, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub by: Option<UserId>,
    pub reason: Option<String>,
}

impl Report {
    /// The report's own row and its place in each queue. A queue's row says whether the report is open,
    /// and is overwritten rather than deleted, so that resolving leaves no tombstones.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let queues = [ReportQueue::All, ReportQueue::Conversation(self.conversation)];
        let queues = queues.into_iter().chain(self.tenant.clone().map(ReportQueue::Tenant));
        let places = queues
            .map(|queue| tables::report_queue(&queue).at(self.id).put(&self.resolution.is_none()));
        places
            .chain([tables::report(self.id).put(self)])
            .map(|row| row.expiring(Some(self.expires_at)))
    }

    /// Removes what the user wrote, and their name.
    pub fn forget(&mut self, user: &UserId) {
        if self.message.from.user() == Some(user) {
            self.message =
                Message { own_time: self.message.own_time, ..Message::blank(self.message.id) };
        }
        let resolution = self.resolution.as_mut().map(|(statement, _)| statement);
        for statement in resolution.into_iter().chain([&mut self.complaint]) {
            if statement.by.as_ref() == Some(user) {
                *statement = Statement::default();
            }
        }
    }

    /// A reader of `None` is the system.
    pub fn to_wire(self, reader: Option<&UserId>) -> wire::Report {
        let Self { id, conversation, seq, complaint, message, expires_at, resolution, .. } = self;
        let is_about_reader = reader.is_some() && reader == message.from.user();
        wire::Report {
            report: id,
            conversation,
            seq,
            by: complaint.by.filter(|_| !is_about_reader),
            reason: complaint.reason,
            message: message.to_wire(conversation, seq),
            at: id.unix_ms(),
            expires_at,
            resolved: resolution.map(|(Statement { by, reason }, at)| wire::Resolution {
                by,
                reason,
                at,
            }),
        }
    }
}

/// The open reports of one message.
pub type OpenReports = Vec<OpenReport>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenReport {
    pub id: EventId,
    pub by: NameHash,
    /// A hash of the reported body, which tells a repeat from a report of an edit.
    pub fingerprint: u64,
    pub expires_at: u64,
}
