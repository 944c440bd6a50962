//! Reporting a message, and resolving its reports.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, ConversationId, Error, ErrorCode, EventId, Role, UserId,
    limits::{REASON_BYTES, REPORTS_PER_MESSAGE},
    request::{MessageReport, ReportResolve},
    webhook,
};
use tidings_schema::{
    Event, Lanes, Recipients,
    ids::NameHash,
    moderation::{OpenReport, OpenReports, Report, Statement},
    permission::{Operation, not_found},
    record::{Info, Message, Pointer},
    row::Key,
    stream::Stream,
    tables::{self, Timeline},
};
use tidings_store::Headroom;
use xxhash_rust::xxh3::xxh3_64;

use super::common::{
    restricted::Restricted,
    revision::{self, MessageRead},
    validate,
};
use crate::{
    actor::{Actor, Target},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, Rule, StoredRequest, removal_headroom},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileReport {
    seq: u64,
    reason: Option<String>,
    retention_ms: u64,
}

impl StoredRequest for MessageReport {
    const ACTION: Action = Action::Report;
    type Command = In<FileReport>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let (reason, retention_ms) = (reason(self.reason)?, requester.report_retention_ms);
        Ok(In::new(
            requester.target(self.conversation, self.to)?,
            FileReport { seq: self.seq, reason, retention_ms },
        ))
    }
}

impl ConversationRule for FileReport {
    type Reads = (MessageRead, Read<Stream>, Read<OpenReports>, Option<Restricted>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        (
            MessageRead::new(loader, conversation, self.seq),
            loader.read(tables::stream(conversation.id, self.seq)),
            loader.read(tables::open_reports(conversation.id, self.seq)),
            actor.user.as_ref().map(|user| Restricted::read(loader, conversation, user)),
        )
    }

    fn decide(
        &self,
        (message, stream, open, restricted): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let hidden_seq = conversation.check_reader(actor, Operation::Read)?;
        if let Some(restricted) = restricted {
            restricted.check_entry(draft, conversation, true)?;
        }
        let message = message.get(draft, conversation, hidden_seq)?;
        revision::check_not_deleted(&message)?;
        let message = evidence(message, draft.get(stream)?);
        let by = NameHash::of(actor.user.as_ref());
        let fingerprint = xxh3_64(message.body.as_ref().map_or("", |body| body.text()).as_bytes());
        let mut open = still_open(draft, open)?;
        if let Some(first) = open.iter().find(|one| (one.by, one.fingerprint) == (by, fingerprint))
        {
            return Ok(Outcome::Reported(first.id));
        }
        if open.len() >= REPORTS_PER_MESSAGE {
            let why = format!("this message has {REPORTS_PER_MESSAGE} open reports already");
            return Err(ErrorCode::LimitReached.because(why));
        }

        let (id, expires_at) = (draft.next_id(), draft.now_ms.saturating_add(self.retention_ms));
        let report = Report {
            id,
            conversation: conversation.id,
            seq: self.seq,
            tenant: conversation.info.as_ref().and_then(Info::owning_tenant),
            complaint: Statement { by: actor.user.clone(), reason: self.reason.clone() },
            message,
            expires_at,
            resolution: None,
        };
        store(draft, &report, actor.user.iter().chain(report.message.from.user()));
        open.push(OpenReport { id, by, fingerprint, expires_at });
        let last_expiry = open.iter().map(|one| one.expires_at).max();
        draft.write(
            tables::open_reports(conversation.id, self.seq).put(&open).expiring(last_expiry),
        );
        tell_admins(draft, conversation, id, self.seq, false);
        Ok(Outcome::Reported(id))
    }

    fn weight(&self) -> usize {
        4096
    }

    fn question(&self) -> Option<Question<'_>> {
        Some(Question {
            r#type: webhook::BEFORE_REPORT,
            field: "reason",
            content: Content::Report { seq: self.seq, reason: self.reason.as_deref() },
            audience: Audience::Readers,
            retry: Retry::Never,
        })
    }

    fn adds_content(&self) -> bool {
        true
    }
}

/// The message with all of its text, and without the names of anybody but its sender.
fn evidence(message: Message, stream: Option<Stream>) -> Message {
    let streamed = stream.and_then(|stream| stream.json_of(&message));
    let Message { id, from, body, reply_to_seq, thread_seq, rev, edited_at, own_time, .. } =
        message;
    Message {
        from,
        body: streamed.or(body),
        reply_to_seq,
        thread_seq,
        rev,
        edited_at,
        own_time,
        ..Message::blank(id)
    }
}

/// It is no [`ConversationRule`], because reports outlive their conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResolveReports {
    target: Target,
    seq: u64,
    reason: Option<String>,
}

impl StoredRequest for ReportResolve {
    const ACTION: Action = Action::Update;
    type Command = ResolveReports;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let target = requester.target(self.conversation, self.to)?;
        Ok(ResolveReports { target, seq: self.seq, reason: reason(self.reason)? })
    }
}

impl Rule for ResolveReports {
    type Reads = (Read<OpenReports>, Vec<(EventId, Read<Report>)>);

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.target.conversation)
    }

    fn first_read(&self) -> Option<Key> {
        Some(tables::open_reports(self.target.conversation, self.seq).key)
    }

    fn reads(&self, loader: &mut Loader, actor: &Actor) -> Self::Reads {
        loader.conversation(self.target.conversation, actor);
        let open = loader.read(tables::open_reports(self.target.conversation, self.seq));
        let stored = loader.peek(open).unwrap_or_default();
        (open, stored.iter().map(|one| (one.id, loader.read(tables::report(one.id)))).collect())
    }

    fn decide(&self, (open, reads): Self::Reads, draft: &mut Draft, actor: &Actor) -> Decision {
        let id = self.target.conversation;
        let began = match &actor.user {
            Some(user) => draft.with_conversation(id, |_, conversation| {
                let info = conversation.info.as_ref().filter(|info| !info.is_foreign_to(user));
                let began = info.ok_or_else(not_found)?.recreated;
                conversation.check(actor, Operation::Moderate(Role::Admin)).map(|_| began)
            }),
            None => Some(Ok(EventId::default())),
        };
        let began = began.ok_or_else(not_found)??;
        let mut reports = Vec::new();
        // The reports of a deleted group are not the business of a later one's admins.
        for one in still_open(draft, open)?.iter().filter(|one| one.id > began) {
            let read =
                reads.iter().find(|(id, _)| *id == one.id).ok_or_else(|| draft.postpone())?;
            reports.extend(draft.get(read.1)?);
        }
        if actor.user.is_some()
            && reports.iter().any(|one| one.message.from.user() == actor.user.as_ref())
        {
            let why = "reports of your own message are for another admin, or the app, to resolve";
            return Err(ErrorCode::Forbidden.because(why).at("seq"));
        }
        let resolved = Outcome::Resolved(reports.len() as u64);
        if reports.is_empty() {
            return Ok(resolved);
        }
        let statement = Statement { by: actor.user.clone(), reason: self.reason.clone() };
        for report in reports {
            let resolution = Some((statement.clone(), draft.now_ms));
            store(draft, &Report { resolution, ..report }, &actor.user);
        }
        draft.write(tables::open_reports(id, self.seq).delete());
        draft.with_conversation(id, |draft, conversation| {
            let id = draft.next_id();
            tell_admins(draft, conversation, id, self.seq, true);
        });
        Ok(resolved)
    }

    fn weight(&self) -> usize {
        32 * 1024
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }

    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EraseFromReport {
    pub user: UserId,
    pub conversation: ConversationId,
    pub report: EventId,
}

impl Rule for EraseFromReport {
    type Reads = Read<Report>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.conversation)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::report(self.report))
    }

    fn decide(&self, report: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        if let Some(mut report) = draft.get(report)? {
            report.forget(&self.user);
            store(draft, &report, None);
        }
        draft.write(Timeline::Reports.entry(&self.user, self.report).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// A blank reason is none.
fn reason(text: Option<String>) -> Result<Option<String>, Error> {
    validate::size("reason", text.as_deref().unwrap_or_default(), REASON_BYTES)?;
    Ok(text.filter(|text| !text.trim().is_empty()))
}

fn still_open(draft: &Draft, read: Read<OpenReports>) -> Result<OpenReports, Error> {
    let mut open = draft.get(read)?.unwrap_or_default();
    open.retain(|one| draft.now_ms < one.expires_at);
    Ok(open)
}

/// `named` has the users whose names the report has gained.
fn store<'a>(draft: &mut Draft, report: &Report, named: impl IntoIterator<Item = &'a UserId>) {
    report.rows().for_each(|row| draft.write(row));
    let pointer = Pointer { conversation: report.conversation, seq: report.seq };
    for user in named {
        let entry = Timeline::Reports.entry(user, report.id).put(&pointer);
        draft.write(entry.expiring(Some(report.expires_at)));
    }
}

fn tell_admins(
    draft: &mut Draft,
    conversation: &Conversation,
    id: EventId,
    seq: u64,
    resolved: bool,
) {
    let event = Event::Report { conversation: conversation.id, seq, resolved };
    draft.deliver(id, Recipients::Users(conversation.admins().cloned().collect()), event, None);
}
