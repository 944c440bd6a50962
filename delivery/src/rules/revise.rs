//! Edits, deletions and reactions.

use std::collections::BTreeSet;

use tidings_bus::messages::lane::{Outcome, Revision};
use tidings_protocol::{
    Error, ErrorCode, Kind, Name, Role, UserId,
    limits::{DISTINCT_REACTIONS, REACTIONS_PER_MESSAGE, REACTIONS_PER_USER},
};
use tidings_schema::{
    Event, IdParts,
    record::Message,
    tables::{self, HISTORY_BUCKET},
};

use super::{Decision, access};
use crate::{conversation::Conversation, draft::Draft};

pub fn revise(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    seq: u64,
    revision: &Revision,
) -> Decision {
    let member = access::member(conversation, actor, Role::Member)?;
    let no_such = |what| ErrorCode::NotFound.because(what).at("seq");
    let is_readable = member.hidden_seq < seq && seq <= conversation.head().seq;
    let old = if is_readable { draft.get(tables::message(conversation.id, seq))? } else { None };
    let old = old.ok_or_else(|| no_such("no such message"))?;
    let (mut new, rev, unchanged) = (old.clone(), old.rev + 1, Ok(Outcome::Revised(old.rev)));
    let event = match revision {
        Revision::Delete if old.from != *actor && member.role < Role::Admin => {
            return Err(
                ErrorCode::Forbidden.because("only its sender or an admin may delete a message")
            );
        }
        Revision::Delete if old.is_deleted() => return unchanged,
        Revision::Delete => {
            let slot = || tables::deletions(conversation.id).at(seq / HISTORY_BUCKET);
            let mut deletions = draft.get(slot())?.unwrap_or_default();
            deletions.insert((seq % HISTORY_BUCKET) as u16);
            draft.put(slot(), &deletions);
            conversation.state.head.last_deleted = seq.max(conversation.head().last_deleted);
            (new.body, new.edited_at, new.reactions) = Default::default();
            Event::Deleted { conversation: conversation.id, seq, rev, by: actor.clone() }
        }
        _ if old.is_deleted() => return Err(no_such("the message is deleted")),
        Revision::Edit(_) if old.from != *actor => {
            return Err(ErrorCode::Forbidden.because("only its sender may edit a message"));
        }
        Revision::Edit(body) if old.body.as_ref() == Some(body) => return unchanged,
        Revision::Edit(body) => {
            new.body = Some(body.clone());
            Event::Edited { conversation: conversation.id, seq, rev }
        }
        Revision::React { reaction, on } => {
            let Some(count) = react(draft, conversation, actor, (seq, &mut new), reaction, *on)?
            else {
                return unchanged;
            };
            Event::Reaction {
                conversation: conversation.id,
                seq,
                rev,
                user: actor.clone(),
                reaction: reaction.clone(),
                on: *on,
                count,
            }
        }
    };

    let id = draft.next_id();
    (new.rev, new.revised) = (rev, id);
    if matches!(revision, Revision::Edit(_)) {
        new.edited_at = Some(id.unix_ms());
    }
    // Whoever has left since the last revision may still have this one waiting in their inbox.
    if !new.is_deleted() && conversation.head().last_departure > old.id.max(old.revised) {
        draft.append(id, tables::revisions(conversation.id, seq).at(id), &old);
    }
    draft.put(tables::message(conversation.id, seq), &new);
    let is_wanted =
        event.points_at().is_some() || new.is_deleted() || conversation.kind == Kind::Channel;
    draft.deliver(id, conversation.audience(id, Some(seq)), event, is_wanted.then_some(new));
    Ok(Outcome::Revised(rev))
}

/// The reaction's new count, or `None` if nothing changes.
fn react(
    draft: &mut Draft,
    conversation: &Conversation,
    actor: &UserId,
    (seq, message): (u64, &mut Message),
    reaction: &Name,
    on: bool,
) -> Result<Option<u64>, Error> {
    let (is_channel, own_slot) =
        (conversation.kind == Kind::Channel, || tables::reactions(conversation.id, seq, actor));
    let mut own: BTreeSet<_> = if is_channel {
        draft.get(own_slot())?.unwrap_or_default()
    } else {
        message
            .reactions
            .iter()
            .filter(|(_, reactors)| reactors.users.contains(actor))
            .map(|(name, _)| name.clone())
            .collect()
    };
    if !toggle(&mut own, reaction, on) {
        return Ok(None);
    }
    let reactors = message.reactions.entry(reaction.clone()).or_default();
    reactors.count = reactors.count.saturating_add_signed(if on { 1 } else { -1 });
    toggle(&mut reactors.users, actor, on && !is_channel);
    let count = reactors.count;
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
        draft.write(own_slot().put_or_delete(Some(&own).filter(|own| !own.is_empty())));
    }
    Ok(Some(count))
}

/// Returns whether the set changed.
fn toggle(set: &mut BTreeSet<Name>, name: &Name, on: bool) -> bool {
    if on { set.insert(name.clone()) } else { set.remove(name) }
}
