//! Putting imported members into a group or a channel.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Error, Kind, Role, UserId};
use tidings_schema::import::stamp;

use crate::{
    actor::Actor,
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    features::common::{
        admission::{self, Admission},
        entry::Entry,
        roster,
    },
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision},
};

/// Whoever is a member already stays as they are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportMembers {
    /// Sorted and distinct. A channel takes one user with each command.
    pub users: Vec<UserId>,
    pub role: Role,
}

pub(crate) enum Newcomers {
    OfGroup(Admission),
    OfChannel(LoadedUser, Entry),
}

impl ConversationRule for ImportMembers {
    type Reads = Option<Newcomers>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        match (conversation.kind, self.users.as_slice()) {
            (Kind::Group, users) => Some(Newcomers::OfGroup(Admission::read(
                loader,
                conversation,
                &Actor::SYSTEM,
                users,
            ))),
            (Kind::Channel, [user]) => Some(Newcomers::OfChannel(
                loader.member(conversation, user),
                Entry::read(loader, conversation, user),
            )),
            _ => None,
        }
    }

    fn decide(
        &self,
        newcomers: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let newcomers = newcomers
            .ok_or_else(|| Error::bad_field("members", "this conversation cannot take them"))?;
        draft.quietly(conversation, |draft, conversation| {
            self.admit(newcomers, draft, conversation)?;
            let id = draft.next_id();
            self.users.iter().for_each(|user| draft.put(stamp(conversation.id, Some(user)), &id));
            // Lists would otherwise sort a conversation that has no message by this join.
            let head = &mut conversation.state.head;
            if head.seq == head.deleted_seq && head.own_time.is_some() {
                head.id = id;
            }
            Ok(Outcome::Done)
        })
    }

    fn weight(&self) -> usize {
        roster::weight(self.users.len())
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

impl ImportMembers {
    fn admit(
        &self,
        newcomers: Newcomers,
        draft: &mut Draft,
        conversation: &mut Conversation,
    ) -> Result<(), Error> {
        match newcomers {
            Newcomers::OfGroup(admission) => {
                let size = (conversation.size(), self.role);
                let approved = admission.check(draft, conversation, size, "members")?;
                approved.prepare(draft, conversation);
                approved.admit(draft, conversation, self.role, &Actor::SYSTEM);
                Ok(())
            }
            Newcomers::OfChannel(user, _) if conversation.members.contains(&user) => Ok(()),
            Newcomers::OfChannel(_, entry) => {
                let admins = conversation.admins().count() + usize::from(self.role > Role::Member);
                admission::check_admins(admins)?;
                entry.enter(draft, conversation, self.role, &Actor::SYSTEM)
            }
        }
    }
}
