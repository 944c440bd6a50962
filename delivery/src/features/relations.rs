//! Contacts and blocks. The lane of the pair's direct conversation writes them, whether or not that
//! conversation has started, so that a block is ordered with the messages that it stops.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error,
    request::{BlockAdd, BlockRemove, ContactAdd, ContactRemove},
};
use tidings_schema::{Event, StateUpdate, permission::not_found, row::Slot, tables};
use tidings_store::Headroom;

use crate::{
    actor::{Actor, Target, needs_user},
    capacity::{CountedList, List},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest, removal_headroom},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetContact {
    pub on: bool,
}

impl StoredRequest for ContactAdd {
    const ACTION: Action = Action::Update;
    type Command = In<SetContact>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(Target::direct(requester.user(), self.user), SetContact { on: true }))
    }
}

impl StoredRequest for ContactRemove {
    const ACTION: Action = Action::Update;
    type Command = In<SetContact>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(Target::direct(requester.user(), self.user), SetContact { on: false }))
    }
}

impl ConversationRule for SetContact {
    /// The contact's row and the actor's list, or `None` if the actor is not one of the pair.
    type Reads = Option<(Read<()>, CountedList)>;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let user = actor.user.as_ref()?;
        let contact = tables::contacts(user).at(conversation.peer_of(user)?.clone());
        Some((loader.read(contact), loader.count(user, List::Contacts)))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (user, on) = (actor.person()?, self.on);
        let (peer, (contact, list)) =
            conversation.peer_of(user).zip(reads).ok_or_else(not_found)?;
        if draft.get(contact)?.is_some() != on {
            set(draft, &list, tables::contacts(user).at(peer.clone()), on)?;
            draft.tell(user, Event::Contact { user: peer.clone(), on });
        }
        draft.write(tables::contact_mirror(user, peer).put_or_delete(on.then_some(user)));
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        if self.on { Headroom::Plenty } else { removal_headroom(actor) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetBlock {
    pub on: bool,
}

impl StoredRequest for BlockAdd {
    const ACTION: Action = Action::Update;
    type Command = In<SetBlock>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(Target::direct(requester.user(), self.user), SetBlock { on: true }))
    }
}

impl StoredRequest for BlockRemove {
    const ACTION: Action = Action::Update;
    type Command = In<SetBlock>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(Target::direct(requester.user(), self.user), SetBlock { on: false }))
    }
}

impl ConversationRule for SetBlock {
    /// `None` for the system, which cannot block.
    type Reads = Option<CountedList>;

    fn reads(&self, loader: &mut Loader, _: &Conversation, actor: &Actor) -> Self::Reads {
        Some(loader.count(actor.user.as_ref()?, List::Blocks))
    }

    fn decide(
        &self,
        list: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let list = list.ok_or_else(needs_user)?;
        let (user, on) = (list.user(), self.on);
        let peer = conversation.peer_of(user).ok_or_else(not_found)?.clone();
        if peer == *user && on {
            return Err(Error::bad_field("user", "you cannot block yourself"));
        }
        if conversation.blockers.contains(user) != on {
            set(draft, &list, tables::blocks(user).at(peer.clone()), on)?;
            conversation.blockers.retain(|blocker| blocker != user);
            conversation.blockers.extend(on.then(|| user.clone()));
            draft.tell(user, Event::Block { user: peer, on });
        }
        Ok(Outcome::Done)
    }

    /// A user can still block somebody when the disk is full.
    fn least_headroom(&self, actor: &Actor) -> Headroom {
        if self.on { Headroom::Reserve } else { removal_headroom(actor) }
    }
}

fn set(draft: &mut Draft, list: &CountedList, slot: Slot<()>, on: bool) -> Result<(), Error> {
    if on {
        draft.capacity.check_room(list)?;
        draft.capacity.occupy(list.user(), list.list());
    } else {
        draft.capacity.release(list.user(), list.list());
    }
    draft.write(slot.put_or_delete(on.then_some(&())));
    draft.announce(StateUpdate::Privacy(list.user().clone()));
    Ok(())
}
