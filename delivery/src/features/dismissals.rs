//! The people and conversations that are no longer suggested to a user.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, ConversationId, Error, Kind, UserId, request::SuggestionDismiss};
use tidings_schema::{Lanes, ids, tables};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    capacity::{CountedList, List},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Requester, Rule, StoredRequest},
};

/// It does not check that its subject exists, so that it tells the user nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dismiss {
    pub owner: UserId,
    /// For a person, the id of their direct conversation with the owner.
    pub conversation: ConversationId,
    pub person: Option<UserId>,
    /// Only an erasure takes a dismissal back.
    pub on: bool,
}

impl StoredRequest for SuggestionDismiss {
    const ACTION: Action = Action::Update;
    type Command = Dismiss;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let owner = requester.actor.person()?.clone();
        let conversation = match (self.conversation, &self.user) {
            (Some(direct), None) if ids::kind_of(direct) == Kind::Direct => {
                return Err(Error::bad_field("conversation", "dismiss a person with `user`"));
            }
            (Some(conversation), None) => conversation,
            (None, Some(person)) => ids::direct(&owner, person),
            _ => return Err(Error::bad_field("user", "give either `user` or `conversation`")),
        };
        Ok(Dismiss { owner, conversation, person: self.user, on: true })
    }
}

impl Rule for Dismiss {
    type Reads = (Read<Option<UserId>>, CountedList);

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.owner)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        let row = loader.read(tables::dismissals(&self.owner).at(self.conversation));
        (row, loader.count(&self.owner, List::Dismissals))
    }

    fn decide(&self, (row, list): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        let Self { owner, conversation, person, on } = self;
        match (draft.get(row)?.is_some(), on) {
            (false, true) => {
                draft.capacity.check_room(&list)?;
                draft.capacity.occupy(owner, List::Dismissals);
            }
            (true, false) => draft.capacity.release(owner, List::Dismissals),
            _ => {}
        }
        draft
            .write(tables::dismissals(owner).at(*conversation).put_or_delete(on.then_some(person)));
        if let Some(person) = person {
            draft.write(
                tables::dismissed_by(person).at(*conversation).put_or_delete(on.then_some(owner)),
            );
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        if self.on { Headroom::Plenty } else { Headroom::Reserve }
    }
}
