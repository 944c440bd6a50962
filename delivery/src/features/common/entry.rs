//! Putting a user into a group or a channel at their own wish.

use std::slice;

use tidings_protocol::{Error, JoinRequestState, Kind, Role, UserId};
use tidings_schema::room::JoinRequests;

use super::{admission::Admission, join_queue::JoinQueue, restricted::Restricted, roster};
use crate::{
    actor::Actor,
    capacity::{CountedList, List},
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    records::Read,
};

pub struct Entry {
    user: UserId,
    place: Place,
}

enum Place {
    Group(Admission, Read<JoinRequests>),
    Channel(CountedList, Restricted),
}

impl Entry {
    pub fn read(loader: &mut Loader, conversation: &Conversation, user: &UserId) -> Self {
        let place = match conversation.kind {
            Kind::Channel => Place::Channel(
                loader.count(user, List::Follows),
                Restricted::read(loader, conversation, user),
            ),
            Kind::Group | Kind::Direct => Place::Group(
                Admission::read_own(loader, conversation, user),
                JoinQueue::read(loader, conversation),
            ),
        };
        Self { user: user.clone(), place }
    }

    /// Checks the limits first, like a rule. The user must not be a member yet.
    pub fn enter(
        self,
        draft: &mut Draft,
        conversation: &mut Conversation,
        role: Role,
        actor: &Actor,
    ) -> Result<(), Error> {
        let users = slice::from_ref(&self.user);
        match self.place {
            Place::Channel(follows, restricted) => {
                let timed_out_until = restricted.check_entry(draft, conversation, true)?;
                draft.capacity.check_room(&follows)?;
                roster::join(
                    draft,
                    conversation,
                    users,
                    role,
                    actor.user.as_ref(),
                    roster::Choice::Own,
                );
                super::restricted::time_out(draft, conversation, &restricted.user, timed_out_until);
            }
            Place::Group(admission, queue) => {
                let queue = JoinQueue::get(draft, queue)?;
                let approved = admission.check(
                    draft,
                    conversation,
                    (conversation.size(), role),
                    "conversation",
                )?;
                approved.prepare(draft, conversation);
                approved.admit(draft, conversation, role, actor);
                queue.settle(draft, conversation, users, JoinRequestState::Accepted);
            }
        }
        Ok(())
    }
}
