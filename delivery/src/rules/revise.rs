//! Edits, deletions and reactions.

use crate::command::{Actor, Outcome, Revision};
use tidings_protocol::{Error, ErrorCode, Kind, Name, Role, UserId};
use tidings_schema::{
    Event, IdParts, ids,
    reactions::spelling,
    record::{Author, Message},
    tables::{self, HISTORY_BUCKET},
};

use super::{Decision, access, reactions};
use crate::{conversation::Conversation, draft::Draft};

pub fn revise(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    seq: u64,
    revision: &Revision,
) -> Decision {
    let member = access::writer(conversation, actor, Role::Member)?;
    let old = readable(draft, conversation, member.map_or(0, |member| member.hidden_seq), seq)?;
    let is_own = actor.user.as_ref().is_none_or(|user| old.from.user() == Some(user));
    let forbidden = |why| Err(ErrorCode::Forbidden.because(why));
    match revision {
        Revision::Delete if !is_own && member.is_some_and(|member| member.role < Role::Admin) => {
            forbidden("only its sender or an admin may delete a message")
        }
        Revision::Delete if old.is_deleted() => Ok(Outcome::Revised(old.rev)),
        Revision::Delete => delete(draft, conversation, (seq, old), actor.user.clone()),
        _ if old.is_deleted() => {
            Err(ErrorCode::NotFound.because("the message is deleted").at("seq"))
        }
        Revision::Edit(_) if !is_own => forbidden("only its sender may edit a message"),
        Revision::Edit(body) if old.body.as_ref() == Some(body) => Ok(Outcome::Revised(old.rev)),
        Revision::Edit(body) => {
            let event = Event::Edited { conversation: conversation.id, seq, rev: old.rev + 1 };
            let new = Message { body: Some(body.clone()), ..old.clone() };
            Ok(record(draft, conversation, (seq, &old), new, event))
        }
        Revision::React { reaction, on } => {
            react(draft, conversation, actor.person()?, (seq, old), reaction, *on)
        }
    }
}

/// Takes a user out of a message: all of it if they sent it, or else their name and reactions.
pub fn erase(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &UserId,
    seq: u64,
) -> Decision {
    let old = readable(draft, conversation, 0, seq)?;
    if old.from.user() == Some(user) {
        // Or the next holder of the name could get this message's `ok` for one of their own.
        if let Some(key) = &old.key {
            draft.write(tables::sent_key(ids::sent_key(conversation.id, Some(user), key)).delete());
        }
        let nameless = Message { from: Author::Erased, key: None, ..old };
        return delete(draft, conversation, (seq, nameless), None);
    }
    if old.to.as_ref() == Some(user) {
        draft.put(tables::message(conversation.id, seq), &Message { to: None, ..old.clone() });
    }
    let own = reactions::own(draft, conversation, user, (seq, &old))?;
    for reaction in own.iter().filter(|reaction| spelling(&old.reactions, reaction).is_some()) {
        let message = readable(draft, conversation, 0, seq)?;
        react(draft, conversation, user, (seq, message), reaction, false)?;
    }
    Ok(Outcome::Done)
}

fn readable(
    draft: &Draft,
    conversation: &Conversation,
    hidden_seq: u64,
    seq: u64,
) -> Result<Message, Error> {
    let head = conversation.head();
    let is_readable = hidden_seq.max(head.floor) < seq && seq <= head.seq;
    let message =
        if is_readable { draft.get(tables::message(conversation.id, seq))? } else { None };
    message.ok_or_else(|| ErrorCode::NotFound.because("no such message").at("seq"))
}

fn delete(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (seq, old): (u64, Message),
    by: Option<UserId>,
) -> Decision {
    let slot = || tables::deletions(conversation.id).at(seq / HISTORY_BUCKET);
    let mut deletions = draft.get(slot())?.unwrap_or_default();
    if conversation.kind == Kind::Channel {
        reactions::purge(draft, conversation.id, seq, 0)?;
    }
    deletions.insert((seq % HISTORY_BUCKET) as u16);
    draft.put(slot(), &deletions);
    conversation.state.head.last_deleted = seq.max(conversation.head().last_deleted);
    let event = Event::Deleted { conversation: conversation.id, seq, rev: old.rev + 1, by };
    let new = Message { body: None, edited_at: None, reactions: Default::default(), ..old.clone() };
    Ok(record(draft, conversation, (seq, &old), new, event))
}

fn react(
    draft: &mut Draft,
    conversation: &mut Conversation,
    user: &UserId,
    (seq, old): (u64, Message),
    reaction: &Name,
    on: bool,
) -> Decision {
    let (mut new, reaction) = (old.clone(), spelling(&old.reactions, reaction).unwrap_or(reaction));
    let count = reactions::recount(draft, conversation, user, (seq, &mut new), reaction, on)?;
    let Some(count) = count else {
        return Ok(Outcome::Revised(old.rev));
    };
    if conversation.members.get(user).is_some_and(|member| !member.has_written) {
        conversation.members.change(user, |member| member.has_written = true);
    }
    let (user, reaction, rev) = (user.clone(), reaction.clone(), old.rev + 1);
    let event =
        Event::Reaction { conversation: conversation.id, seq, rev, user, reaction, on, count };
    Ok(record(draft, conversation, (seq, &old), new, event))
}

/// Stores the next revision, and tells those who may read it.
fn record(
    draft: &mut Draft,
    conversation: &mut Conversation,
    (seq, old): (u64, &Message),
    mut new: Message,
    event: Event,
) -> Outcome {
    let (id, rev) = (draft.next_id(), old.rev + 1);
    (new.rev, new.revised) = (rev, id);
    if matches!(event, Event::Edited { .. }) {
        new.edited_at = Some(id.unix_ms());
    }
    // Whoever has left since the last revision may still have this one waiting in their inbox.
    if !new.is_deleted() && conversation.head().last_departure > old.id.max(old.revised) {
        draft.append(id, tables::revisions(conversation.id, seq).at(id), old);
    }
    draft.put(tables::message(conversation.id, seq), &new);
    let is_wanted =
        event.points_at().is_some() || new.is_deleted() || conversation.kind == Kind::Channel;
    draft.deliver(id, conversation.audience(id, Some(seq)), event, is_wanted.then_some(new));
    Outcome::Revised(rev)
}
