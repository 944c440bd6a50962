//! Contacts and blocks. They are kept by the pair's direct conversation, whether or not it has begun.

use std::slice;

use crate::command::Outcome;
use tidings_protocol::{Error, UserId};
use tidings_schema::{Event, StateUpdate, row::Slot, tables};

use super::{Decision, access::not_found};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn contact(
    draft: &mut Draft,
    conversation: &Conversation,
    actor: &UserId,
    on: bool,
) -> Decision {
    let user = conversation.peer_of(actor).ok_or_else(not_found)?;
    let slot = || tables::contacts(actor).at(user.clone());
    if draft.get(slot())?.is_some() != on {
        set(draft, actor, List::Contacts, slot(), on)?;
        draft.tell(actor, Event::Contact { user: user.clone(), on });
    }
    draft.write(tables::contact_mirror(actor, user).put_or_delete(on.then_some(actor)));
    Ok(Outcome::Done)
}

pub fn block(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    on: bool,
) -> Decision {
    let user = conversation.peer_of(actor).ok_or_else(not_found)?.clone();
    if user == *actor && on {
        return Err(Error::bad_field("user", "you cannot block yourself"));
    }
    if conversation.blockers.contains(actor) != on {
        set(draft, actor, List::Blocks, tables::blocks(actor).at(user.clone()), on)?;
        conversation.blockers.retain(|blocker| blocker != actor);
        conversation.blockers.extend(on.then(|| actor.clone()));
        draft.tell(actor, Event::Block { user, on });
    }
    Ok(Outcome::Done)
}

fn set(
    draft: &mut Draft,
    actor: &UserId,
    list: List,
    slot: Slot<()>,
    on: bool,
) -> Result<(), Error> {
    if on {
        draft.rooms.take(slice::from_ref(actor), list)?;
    } else {
        draft.rooms.release(actor, list);
    }
    draft.write(slot.put_or_delete(on.then_some(&())));
    draft.announce(StateUpdate::Privacy(actor.clone()));
    Ok(())
}
