//! Contacts. They are kept by the pair's direct conversation, whether or not it has begun.

use std::slice;

use tidings_bus::messages::lane::Outcome;
use tidings_protocol::UserId;
use tidings_schema::{Change, Event, tables};

use super::{Decision, Needs, not_found};
use crate::{conversation::Conversation, draft::Draft, room::List};

pub fn needs(needs: &mut Needs, conversation: &Conversation, actor: &UserId) {
    if let Some(peer) = conversation.peer_of(actor) {
        needs.record(tables::contacts(actor).at(peer.clone()));
        needs.room(actor, List::Contacts);
    }
}

pub fn contact(
    draft: &mut Draft,
    conversation: &Conversation,
    actor: &UserId,
    on: bool,
) -> Decision {
    let peer = conversation.peer_of(actor).ok_or_else(not_found)?;
    let slot = || tables::contacts(actor).at(peer.clone());
    if draft.get(slot())?.is_some() == on {
        return Ok(Outcome::Done);
    }
    if on {
        draft.rooms.take(slice::from_ref(actor), List::Contacts)?;
    } else {
        draft.rooms.release(actor, List::Contacts);
    }
    draft.write(slot().put_or_delete(on.then_some(&())));
    draft.tell(actor, Event::Contact { user: peer.clone(), on });
    draft.announce(Change::Privacy(actor.clone()));
    Ok(Outcome::Done)
}
