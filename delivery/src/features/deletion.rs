//! Deleting a conversation, or its old messages. Only the system asks for these.
//!
//! Raising the conversation's floor hides the messages at once. The janitor then has their rows
//! deleted in steps.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tidings_protocol::{Kind, UserId, limits::CROWD_MEMBERS};
use tidings_schema::{
    Event, SpanChange, StateUpdate,
    invite::Invites,
    permission::not_found,
    record::{BackgroundJob, Head, Message, Pins},
    room::{Exposure, JoinRequests},
    tables::{self, HISTORY_BUCKET},
};
use tidings_store::Headroom;

use super::{
    attachments,
    common::{invite_links::InviteLinks, join_queue::JoinQueue, listing, roster},
    mentions, pins,
    reactions::IndexPage,
    streams,
};
use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision},
};

const MESSAGES_PER_PURGE: u64 = 1024;
/// The steps are smaller where a message may take a page of reactions, or its mentions, with it.
const POSTS_PER_PURGE: u64 = 128;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteConversation;

impl ConversationRule for DeleteConversation {
    type Reads = (Read<JoinRequests>, Read<Invites>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.expect_departures(conversation);
        // The janitor evicts the members of a crowded group.
        if conversation.size() <= CROWD_MEMBERS {
            loader.earliest_members(conversation, conversation.size());
        }
        (JoinQueue::read(loader, conversation), InviteLinks::read(loader, conversation))
    }

    fn decide(
        &self,
        (queue, links): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        // Damage to either row must not keep a conversation from being deleted.
        let (queue, links) = (JoinQueue::get(draft, queue), InviteLinks::get(draft, links));
        let done = delete(draft, conversation)?;
        match queue {
            Ok(queue) => queue.delete(draft, conversation),
            Err(_) => draft.write(tables::join_requests(conversation.id).delete()),
        }
        match links {
            Ok(mut links) => {
                links.all.clear();
                links.store(draft, conversation);
            }
            Err(_) => draft.write(tables::invites(conversation.id).delete()),
        }
        Ok(done)
    }

    fn weight(&self) -> usize {
        128 * 1024
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Last
    }
}

pub(super) fn delete(draft: &mut Draft, conversation: &mut Conversation) -> Decision {
    let info = conversation.info.take().ok_or_else(not_found)?;
    listing::refresh(conversation);
    let head = conversation.head();
    conversation.state.head =
        Head { floor: head.seq, frozen: false, deleted: true, deleted_seq: head.seq, ..head };
    let (id, event) =
        (draft.next_id(), Event::ConversationDeleted { conversation: conversation.id });
    draft.deliver(id, conversation.audience(id, None), event, None);
    if let Some(external_id) = info.external_id.clone() {
        draft.log_external_id(id, external_id);
    }
    if conversation.kind == Kind::Channel {
        let channels = tables::directory(info.tenant.as_ref(), tables::time_bucket(info.listed));
        draft.write(channels.at(info.listed).delete());
    } else if info.exposure(conversation.kind) == Exposure::Messages {
        // A group can be created again under the same id, and a watch must not carry over.
        draft.announce(StateUpdate::Closed(conversation.id, id));
    }
    // A lane loads a direct conversation through the pair in this row, so it stays until the purge ends.
    if conversation.kind != Kind::Direct {
        draft.write(tables::info(conversation.id).delete());
    }
    draft.leave_to_janitor(&BackgroundJob::Purge(conversation.id));
    let members: Vec<_> = conversation.members.loaded().map(|(user, _)| user).collect();
    evict(draft, conversation, &members);
    Ok(Outcome::Done)
}

/// Takes some members off a deleted channel or large group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EvictFollowers {
    pub users: Vec<UserId>,
}

impl ConversationRule for EvictFollowers {
    const ALLOWS_ABSENT: bool = true;
    type Reads = Vec<LoadedUser>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.members(conversation, &self.users)
    }

    fn decide(
        &self,
        users: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        if conversation.head().deleted {
            evict(draft, conversation, &users);
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

fn evict(draft: &mut Draft, conversation: &mut Conversation, users: &[LoadedUser]) {
    // The memberships end after the deletion's event, so that a reader of the log still gets that event.
    let (id, last) = (draft.next_id(), conversation.head().seq);
    let has_unread = |user: &&LoadedUser| {
        conversation.members.get(user).is_some_and(|member| member.own_read_seq() < last)
    };
    let with_unread = Vec::from_iter(users.iter().filter(has_unread));
    let evicted =
        users.iter().filter(|user| roster::depart(draft, conversation, user, id).is_some());
    let evicted = evicted.map(LoadedUser::name).collect();
    if conversation.has_log() {
        draft.touch(id, evicted, conversation.id, Some(SpanChange::End));
    }
    with_unread.iter().for_each(|user| draft.log_reading(conversation.id, user));
}

/// Hides the messages up to `floor`, which are past the retention period.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trim {
    pub floor: u64,
}

impl ConversationRule for Trim {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let head = conversation.head();
        if head.floor < self.floor && self.floor <= head.seq {
            conversation.state.head.floor = self.floor;
            // A gateway replaces its cached head only if `last_event` has risen.
            let id = draft.next_id();
            conversation.state.last_event = id;
            if !conversation.has_log() {
                // Their unread counts have fallen.
                let affected = conversation
                    .members
                    .iter()
                    .filter(|(_, member)| member.count_unread(&head) > 0);
                draft.touch(
                    id,
                    affected.map(|(user, _)| user.clone()).collect(),
                    conversation.id,
                    None,
                );
            }
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

/// Deletes some of the rows below the floor. It answers [`Outcome::More`] until none is left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Purge;

impl ConversationRule for Purge {
    const ALLOWS_ABSENT: bool = true;
    /// The messages are read only if they may have rows in other tables.
    type Reads = (Vec<IndexPage>, Vec<Read<Message>>, Read<Pins>);

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        let reactions = next_purged(conversation)
            .filter_map(|seq| IndexPage::read(loader, conversation, seq, 0))
            .collect();
        let messages = next_purged(conversation)
            .filter(|_| conversation.head().has_side_rows)
            .map(|seq| loader.read(tables::message(conversation.id, seq)))
            .collect();
        (reactions, messages, pins::read(loader, conversation))
    }

    fn decide(
        &self,
        (reactions, messages, pins): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        reactions.into_iter().try_for_each(|page| page.purge(draft))?;
        let (id, head, seqs) = (conversation.id, conversation.head(), next_purged(conversation));
        let until = *seqs.end();
        for (seq, message) in seqs.clone().zip(messages) {
            // A damaged message must not keep the others from being purged.
            if let Ok(Some(message)) = draft.get(message) {
                purge_side_rows(draft, conversation, (seq, &message), pins);
            }
        }
        for seq in seqs {
            draft.write(tables::message(id, seq).delete());
            let ends_bucket = (seq + 1) % HISTORY_BUCKET == 0 || seq == head.seq;
            if ends_bucket && head.last_deleted > 0 {
                draft.write(tables::deletions(id).at(seq / HISTORY_BUCKET).delete());
            }
            if ends_bucket && head.last_reply > 0 {
                draft.write(tables::replies(id).at(seq / HISTORY_BUCKET).delete());
            }
        }
        conversation.state.head.purged = until;
        if until < head.floor {
            return Ok(Outcome::More);
        }
        if head.deleted {
            draft.write(tables::info(id).delete());
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        128 * 1024
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}

fn purge_side_rows(
    draft: &mut Draft,
    conversation: &Conversation,
    (seq, message): (u64, &Message),
    pins: Read<Pins>,
) {
    attachments::remove_all(draft, message);
    message.import_key.iter().for_each(|key| draft.write(key.slot().delete()));
    mentions::unindex(draft, conversation, seq, message);
    if let Some(root) = message.thread_seq {
        draft.write(tables::thread(conversation.id, root).at(seq).delete());
    }
    if message.is_open() {
        streams::end(draft, conversation.id, seq);
    }
    if message.is_pinned {
        let left = pins::get(draft, conversation, pins).unwrap_or_default();
        pins::store(draft, conversation, &left);
    }
}

/// The messages of the next step. They depend only on the last commit, so `reads` and `decide` agree.
fn next_purged(conversation: &Conversation) -> RangeInclusive<u64> {
    let Head { floor, purged, has_side_rows, .. } = conversation.stored_head();
    let step = if conversation.stored_has_log() || has_side_rows {
        POSTS_PER_PURGE
    } else {
        MESSAGES_PER_PURGE
    };
    purged + 1..=floor.min(purged + step)
}
