//! Deleting a conversation, or its old messages. A floor hides them at once, and the rows go in steps.

use std::ops::RangeInclusive;

use crate::command::Outcome;
use tidings_protocol::{Kind, UserId};
use tidings_schema::{
    Event,
    record::{BackgroundJob, Head},
    tables::{self, HISTORY_BUCKET},
};

use super::{Decision, access, reactions, roster};
use crate::{conversation::Conversation, draft::Draft};

const PURGED_AT_ONCE: u64 = 1024;
/// Fewer, since each post may take a page of reactions with it.
const POSTS_PURGED_AT_ONCE: u64 = 128;

pub fn dissolve(draft: &mut Draft, conversation: &mut Conversation) -> Decision {
    let listed = conversation.info.take().ok_or_else(access::not_found)?.listed;
    let head = conversation.head();
    conversation.state.head =
        Head { floor: head.seq, frozen: false, deleted: true, deleted_seq: head.seq, ..head };
    let (id, event) = (draft.next_id(), Event::Dissolved { conversation: conversation.id });
    draft.deliver(id, conversation.audience(id, None), event, None);
    if conversation.kind == Kind::Channel {
        draft.write(tables::directory(tables::time_bucket(listed)).at(listed).delete());
    }
    // A lane finds a direct conversation by its pair, so that stays until the purge ends.
    if conversation.kind != Kind::Direct {
        draft.write(tables::info(conversation.id).delete());
    }
    draft.leave_to_janitor(&BackgroundJob::Purge(conversation.id));
    let members = conversation.members.users();
    evict(draft, conversation, &members)
}

pub fn evict(draft: &mut Draft, conversation: &mut Conversation, users: &[UserId]) -> Decision {
    if conversation.head().deleted {
        for user in users {
            // After the event that tells of the deletion, so that a follower still gets it.
            let id = draft.next_id();
            roster::depart(draft, conversation, user, id);
        }
    }
    Ok(Outcome::Done)
}

pub fn trim(draft: &mut Draft, conversation: &mut Conversation, seq: u64) -> Decision {
    let head = conversation.head();
    if head.floor < seq && seq <= head.seq {
        conversation.state.head.floor = seq;
        // The gateways' caches take a channel's head only if this has risen.
        conversation.state.last_event = draft.next_id();
    }
    Ok(Outcome::Done)
}

/// The messages of the next step. They follow from the last commit, so they are known before the batch.
pub fn next_purged(conversation: &Conversation) -> RangeInclusive<u64> {
    let Head { floor, purged, .. } = conversation.stored_head();
    let step =
        if conversation.kind == Kind::Channel { POSTS_PURGED_AT_ONCE } else { PURGED_AT_ONCE };
    purged + 1..=floor.min(purged + step)
}

pub fn purge(draft: &mut Draft, conversation: &mut Conversation) -> Decision {
    let (id, head, seqs) = (conversation.id, conversation.head(), next_purged(conversation));
    let until = *seqs.end();
    for seq in seqs {
        if conversation.kind == Kind::Channel {
            reactions::purge(draft, id, seq, 0)?;
        }
        draft.write(tables::message(id, seq).delete());
        let ends_bucket = (seq + 1) % HISTORY_BUCKET == 0 || seq == head.seq;
        if ends_bucket && head.last_deleted > 0 {
            draft.write(tables::deletions(id).at(seq / HISTORY_BUCKET).delete());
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
