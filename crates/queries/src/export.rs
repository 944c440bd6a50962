//! `user.export`: the profile, then each conversation with what the user wrote in it, and then the
//! invitations, the requests to join, the followed threads and the reports.

use std::time::Duration;

use futures_util::try_join;
use serde::{Deserialize, Serialize};
use tidings_bus::messages::limiter::Limiter;
use tidings_idgen::Clock;
use tidings_protocol::{
    Action, ConversationId, Error, EventId, Role, UserId,
    backend::{
        Export, OwnJoinRequest, OwnMembership, OwnReaction, OwnReport, OwnThread, Participation,
        Profile, UserExport,
    },
    frame::encode,
    limits::{PAGE_BYTES, PAGE_ITEMS},
    push::PushDevice,
    request::InvitationList,
};
use tidings_schema::{
    IdParts,
    access::Access,
    ids::kind_of,
    push::Device,
    quotas::QuotaScope,
    record::{Head, Membership, Message},
    room::request_expiry,
    row::Range,
    tables::{self, Timeline},
};
use tidings_store::{Result, Store};
use tokio::time::Instant;

use crate::{
    error::unavailable,
    invitations, invites,
    messages::{MessageView, add_streamed_text},
    paging::{parse_token, token},
    threads,
};

/// The most messages that are examined for one page, including those of other users.
const EXAMINED_PER_PAGE: usize = 20_000;
/// Each is read with its evidence, which may be large.
const REPORTS_PER_PAGE: usize = 64;
/// A page gives way to live traffic for this long, and then finishes at full speed.
const PATIENCE: Duration = Duration::from_secs(2);

/// A conversation and the next `seq` to export, or zero if the conversation is not listed yet.
type Place = (ConversationId, u64);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum PageStart {
    Conversations(Place),
    /// A page token of `invitation.list`.
    Invitations(String),
    JoinRequests {
        after: ConversationId,
    },
    Threads {
        threads_before: EventId,
    },
    Reports {
        reports_before: EventId,
    },
}

pub async fn page(
    store: &Store,
    limiter: &dyn Limiter,
    clock: Clock,
    request: UserExport,
) -> std::result::Result<Export, Error> {
    let from: Option<PageStart> = parse_token(request.page_token.as_deref())?;
    let mut page = Page {
        store,
        user: &request.user,
        export: Export::default(),
        now_ms: clock.now_ms(),
        bytes: 0,
        examined: 0,
        deadline: Instant::now() + PATIENCE,
    };
    if from.is_none() {
        page.export.profile =
            Some(profile(store, limiter, clock, &request.user).await.map_err(unavailable)?);
        let public = store.get(tables::profile(&request.user)).await.map_err(unavailable)?;
        page.export.public_profile = public.map(|profile| profile.to_wire(request.user.clone()));
    }
    let (next, page_token) = match from {
        None => (page.fill(None).await, None),
        Some(PageStart::Conversations(place)) => (page.fill(Some(place)).await, None),
        Some(PageStart::Invitations(token)) => (Ok(None), Some(token)),
        Some(PageStart::JoinRequests { after }) => {
            return page.join_requests(Some(after)).await;
        }
        Some(PageStart::Threads { threads_before }) => {
            return page.threads(Some(threads_before)).await;
        }
        Some(PageStart::Reports { reports_before }) => {
            return page.reports(Some(reports_before)).await;
        }
    };
    let mut next = next.map_err(unavailable)?.map(PageStart::Conversations);
    if next.is_none() {
        let list = InvitationList { limit: Some(PAGE_ITEMS), page_token };
        let listed = invitations::list(store, &request.user, list).await?;
        page.export.invitations = listed.invitations;
        next = listed.next_page_token.map(PageStart::Invitations);
    }
    if next.is_none() {
        return page.join_requests(None).await;
    }
    Ok(page.end(next))
}

async fn profile(
    store: &Store,
    limiter: &dyn Limiter,
    clock: Clock,
    user: &UserId,
) -> Result<Profile> {
    let (access, settings, last_seen, cursors, contacts, blocks) = try_join!(
        store.get(tables::access(user)),
        store.get(tables::settings(user)),
        store.get(tables::last_seen(user)),
        store.scan(tables::cursors(user), Range::first(tables::STORED_DEVICES)),
        async { store.sets(user).await?.contacts().await.map(Vec::from_iter) },
        async { store.sets(user).await?.blocks().await.map(Vec::from_iter) },
    )?;
    // Devices that a revocation has ended are still stored, so they are exported too.
    let push_devices = store.push_devices(user, &Access::default()).await?.into_iter();
    let with_token = |(device, shown): (Device, _)| PushDevice {
        token: Some(device.address.token().into()),
        ..shown
    };
    let (people, conversations): (Vec<_>, Vec<_>) =
        store.dismissals(user).await?.into_iter().partition(|(_, person)| person.is_some());
    let (quota_table, scope, now_ms) =
        (limiter.quota_table(), QuotaScope::User(user.clone()), clock.now_ms());
    let own_quota = |action| Some((action, quota_table.own(&scope, action, now_ms)?.quota));
    Ok(Profile {
        status: access.unwrap_or_default().to_wire(user.clone(), now_ms),
        settings: settings.unwrap_or_default().to_wire(),
        last_seen,
        devices: cursors.into_iter().filter_map(|(_, saved)| saved.device).collect(),
        push_devices: push_devices.map(with_token).collect(),
        contacts,
        blocks,
        dismissed_users: people.into_iter().filter_map(|(_, person)| person).collect(),
        dismissed_conversations: conversations.into_iter().map(|(id, _)| id).collect(),
        tier: quota_table.tier(&scope, now_ms).map(|tier| tier.value.clone()),
        quotas: Action::ALL.into_iter().filter_map(own_quota).collect(),
    })
}

struct Page<'a> {
    store: &'a Store,
    user: &'a UserId,
    export: Export,
    now_ms: u64,
    bytes: usize,
    examined: usize,
    deadline: Instant,
}

impl Page<'_> {
    fn is_full(&self) -> bool {
        self.bytes >= PAGE_BYTES || self.examined >= EXAMINED_PER_PAGE
    }

    /// Like the parts after it, it ends the page if there are more, and otherwise goes on to the next part.
    async fn join_requests(
        mut self,
        after: Option<ConversationId>,
    ) -> std::result::Result<Export, Error> {
        let rows = self
            .store
            .scan(tables::own_join_requests(self.user), Range::first(PAGE_ITEMS).above(after))
            .await
            .map_err(unavailable)?;
        let next =
            rows.get(PAGE_ITEMS - 1).map(|(after, _)| PageStart::JoinRequests { after: *after });
        for (conversation, id) in rows {
            if self.now_ms < request_expiry(id) {
                self.export.join_requests.push(OwnJoinRequest { conversation, at: id.unix_ms() });
            }
        }
        if next.is_some() { Ok(self.end(next)) } else { self.threads(None).await }
    }

    async fn threads(mut self, before: Option<EventId>) -> std::result::Result<Export, Error> {
        let Self { store, user, now_ms, .. } = self;
        let entries = store
            .timeline((Timeline::Threads, user), before, PAGE_ITEMS, now_ms)
            .await
            .map_err(unavailable)?;
        let next =
            entries.get(PAGE_ITEMS - 1).map(|(id, _)| PageStart::Threads { threads_before: *id });
        let marks = threads::marks_of(store, user, entries).await?;
        let (_, followed) = threads::followed(store, user, marks).await?;
        self.export.threads = followed
            .into_iter()
            .map(|(root, _)| OwnThread { conversation: root.conversation, thread_seq: root.seq })
            .collect();
        if next.is_some() { Ok(self.end(next)) } else { self.reports(None).await }
    }

    async fn reports(mut self, before: Option<EventId>) -> std::result::Result<Export, Error> {
        let Self { store, user, now_ms, .. } = self;
        let entries = store
            .timeline((Timeline::Reports, user), before, REPORTS_PER_PAGE, now_ms)
            .await
            .map_err(unavailable)?;
        let next = entries
            .get(REPORTS_PER_PAGE - 1)
            .map(|(id, _)| PageStart::Reports { reports_before: *id });
        let slots: Vec<_> = entries.iter().map(|(id, _)| tables::report(*id)).collect();
        let stored = store.get_many(slots).await.map_err(unavailable)?.into_iter().flatten();
        let own = stored.filter(|report| report.complaint.by.as_ref() == Some(user));
        self.export.reports = own
            .map(|one| OwnReport {
                conversation: one.conversation,
                seq: one.seq,
                reason: one.complaint.reason,
                at: one.id.unix_ms(),
            })
            .collect();
        Ok(self.end(next))
    }

    fn end(self, next: Option<PageStart>) -> Export {
        Export { next_page_token: next.as_ref().map(token), ..self.export }
    }

    /// Returns where the next page begins.
    async fn fill(&mut self, from: Option<Place>) -> Result<Option<Place>> {
        let (store, pacer, deadline) = (self.store, self.store.pacer(), self.deadline);
        let read = store.conversations_of(self.user, from.map(|(first, _)| first), PAGE_ITEMS);
        let (conversations, next) = pacer.step_by(deadline, read).await?;
        for (conversation, involvement) in conversations {
            if self.is_full() {
                return Ok(Some((conversation, 0)));
            }
            let mut seq = from.filter(|(id, _)| *id == conversation).map_or(0, |(_, seq)| seq);
            let begin = async {
                let head = store.state(conversation).await?.head;
                if seq == 0 && !head.deleted {
                    self.add_conversation(conversation, head, involvement.membership).await?;
                }
                Result::Ok(head)
            };
            let head = pacer.step_by(deadline, begin).await?;
            seq = seq.max(head.floor + 1);
            while involvement.has_written && !head.deleted && seq <= head.seq {
                if self.is_full() {
                    return Ok(Some((conversation, seq)));
                }
                seq = pacer.step_by(deadline, self.add_messages(conversation, seq)).await?;
            }
        }
        Ok(next.map(|conversation| (conversation, 0)))
    }

    async fn add_conversation(
        &mut self,
        conversation: ConversationId,
        head: Head,
        member: Option<Membership>,
    ) -> Result<()> {
        let info = self.store.get(tables::info(conversation)).await?.unwrap_or_default();
        let has_data = member.as_ref().is_some_and(|member| member.preferences.has_private_data);
        let slot = has_data.then(|| tables::private_data(self.user).at(conversation));
        let mut own_invites = Vec::new();
        if member.as_ref().is_some_and(|member| member.role > Role::Member) {
            own_invites = invites::working(self.store, conversation, self.now_ms).await?;
            own_invites.retain(|invite| invite.by.as_ref() == Some(self.user));
        }
        let participation = Participation {
            invites: own_invites
                .into_iter()
                .map(|invite| invite.to_wire(conversation, None))
                .collect(),
            conversation,
            kind: kind_of(conversation),
            title: info.title,
            external_id: info.external_id,
            private_data: self.store.get_many(slot).await?.pop().flatten(),
            membership: member.map(|member| OwnMembership {
                role: member.role,
                joined_at: member.joined.unix_ms(),
                // Clearing counts as reading for the user alone, and reading implies delivery.
                delivered_seq: member.delivered_seq.max(member.own_read_seq()),
                read_seq: member.own_read_seq(),
                muted: member.muted,
                archived: member.is_archived(&head),
                pinned: member.preferences.pinned,
                notify: member.preferences.notify,
                cleared_at: member.preferences.cleared.map(|id| id.unix_ms()),
                timed_out: self.now_ms < member.timed_out_until,
                peer: member.peer,
            }),
        };
        self.bytes += encode(&participation).len();
        self.export.conversations.push(participation);
        Ok(())
    }

    /// Returns the next `seq` to export.
    async fn add_messages(&mut self, conversation: ConversationId, first: u64) -> Result<u64> {
        let (messages, next) = self.store.history_from(conversation, first).await?;
        let reactions = self.store.reactions_by(self.user, conversation, &messages).await?;
        for ((seq, message), reactions) in messages.into_iter().zip(reactions) {
            if self.is_full() {
                return Ok(seq);
            }
            self.examined += 1;
            for reaction in reactions {
                let reaction = OwnReaction { conversation, seq, reaction };
                self.bytes += encode(&reaction).len();
                self.export.reactions.push(reaction);
            }
            if message.from.user() == Some(self.user) {
                let message = Message { reactions: Default::default(), thread: None, ..message };
                let mut view = MessageView { conversation, seq, member_at: message.id, message };
                if view.message.is_open() {
                    add_streamed_text(self.store, &mut view).await?;
                }
                let message = view.to_wire();
                self.bytes += encode(&message).len();
                self.export.messages.push(message);
            }
        }
        Ok(next)
    }
}
