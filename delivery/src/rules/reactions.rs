//! Counting reactions. In a channel each user's have a row of their own, and an index finds the rows.

use std::collections::BTreeSet;

use crate::command::Outcome;
use tidings_protocol::{
    ConversationId, Error, ErrorCode, Kind, Name, UserId,
    limits::{DISTINCT_REACTIONS, REACTIONS_PER_MESSAGE, REACTIONS_PER_USER},
};
use tidings_schema::{
    ids,
    reactions::{ReactionIndex, are_same},
    record::{BackgroundJob, Message},
    tables,
};

use super::Decision;
use crate::{conversation::Conversation, draft::Draft};

/// Each reaction writes page 0 again, so a page is small.
const ROWS_PER_PAGE: usize = 32;

/// In a channel they are spelt as the user did, and may have several spellings of one reaction.
pub fn own(
    draft: &Draft,
    conversation: &Conversation,
    user: &UserId,
    (seq, message): (u64, &Message),
) -> Result<BTreeSet<Name>, Error> {
    if conversation.kind != Kind::Channel {
        return Ok(message.reactions_by(user));
    }
    Ok(draft.get(tables::reactions(conversation.id, seq, user))?.unwrap_or_default())
}

/// The reaction's new count, or `None` if nothing changes. It is spelt as the message spells it.
pub fn recount(
    draft: &mut Draft,
    conversation: &Conversation,
    actor: &UserId,
    (seq, message): (u64, &mut Message),
    reaction: &Name,
    on: bool,
) -> Result<Option<u64>, Error> {
    let is_channel = conversation.kind == Kind::Channel;
    let mut own = own(draft, conversation, actor, (seq, message))?;
    let counted = own.extract_if(.., |own| are_same(own, reaction)).count() as u64;
    if counted == u64::from(on) {
        return Ok(None);
    }
    own.extend(on.then(|| reaction.clone()));
    let reactors = message.reactions.entry(reaction.clone()).or_default();
    let count = reactors.count.saturating_sub(counted) + u64::from(on);
    reactors.count = count;
    reactors.users.remove(actor);
    reactors.users.extend((on && !is_channel).then(|| actor.clone()));
    message.reactions.retain(|_, reactors| reactors.count > 0);

    let named: usize = message.reactions.values().map(|reactors| reactors.users.len()).sum();
    for (have, limit, what) in [
        (own.len(), REACTIONS_PER_USER, "reactions by one user"),
        (message.reactions.len(), DISTINCT_REACTIONS, "different reactions"),
        (named, REACTIONS_PER_MESSAGE, "reactions"),
    ] {
        if have > limit {
            return Err(ErrorCode::LimitReached
                .because(format!("a message may have at most {limit} {what}")));
        }
    }
    if is_channel {
        store_own(draft, (conversation.id, seq), actor, &own)?;
    }
    Ok(Some(count))
}

fn store_own(
    draft: &mut Draft,
    (channel, seq): (ConversationId, u64),
    user: &UserId,
    own: &BTreeSet<Name>,
) -> Result<(), Error> {
    let (digest, page) =
        (ids::reactions(channel, seq, user), |page| tables::reaction_index(channel, seq, page));
    let mut index = draft.get(page(0))?.unwrap_or_default();
    draft.write(tables::reactions_at(digest).put_or_delete((!own.is_empty()).then_some(own)));
    let has_changed =
        if own.is_empty() { index.digests.remove(&digest) } else { index.digests.insert(digest) };
    if index.digests.len() >= ROWS_PER_PAGE {
        index.full_pages += 1;
        let full = ReactionIndex { digests: std::mem::take(&mut index.digests), full_pages: 0 };
        draft.put(page(index.full_pages), &full);
    }
    if has_changed {
        draft.write(page(0).put_or_delete((index != ReactionIndex::default()).then_some(&index)));
    }
    Ok(())
}

/// Deletes one page of a post's index, and the rows that it lists. Page 0 leaves the others to the
/// janitor.
pub fn purge(draft: &mut Draft, channel: ConversationId, seq: u64, page: u64) -> Decision {
    let slot = || tables::reaction_index(channel, seq, page);
    if let Some(ReactionIndex { digests, full_pages }) = draft.get(slot())? {
        digests.into_iter().for_each(|digest| draft.write(tables::reactions_at(digest).delete()));
        draft.write(slot().delete());
        if full_pages > 0 {
            draft.leave_to_janitor(&BackgroundJob::PurgeReactions { channel, seq, full_pages });
        }
    }
    Ok(Outcome::Done)
}
