//! Creating the conversation that an import fills.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Error, History, Kind, Tenant,
    admin::import::{self as wire, Details},
};
use tidings_schema::{import::stamp, room::Room};

use super::requester;
use crate::{
    actor::{Actor, Target},
    conversation::Conversation,
    draft::Draft,
    features::{
        common::{direct, validate},
        creation::{Create, CreateReads},
    },
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In},
};

/// It does nothing to a conversation that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportConversation {
    /// `None` for a direct conversation.
    create: Option<Create>,
    created_at: Option<u64>,
    frozen: bool,
}

impl ImportConversation {
    /// Checks the details. A lane learns a direct conversation's first user from the actor.
    pub fn plan(
        conversation: &wire::Conversation,
        tenant: Option<&Tenant>,
    ) -> Result<(Actor, Target, Self), Error> {
        let (kind, details) = match conversation {
            wire::Conversation::Direct([first, second]) => {
                let command = Self { create: None, created_at: None, frozen: false };
                let target = Target::direct(Some(first), second.clone());
                return Ok((Actor::backend(Some(first.clone())), target, command));
            }
            wire::Conversation::Group(details) => (Kind::Group, details.clone()),
            wire::Conversation::Channel(details) => (Kind::Channel, details.clone()),
        };
        let Details { external_id, title, data, join, post, listed, created_at, frozen, .. } =
            details;
        let category = validate::category(&details.category.unwrap_or_default())?;
        let (history, managed, room) = match kind {
            Kind::Channel => (History::All, false, Room::default()),
            _ => {
                let room = Room { join, post, is_listed: listed, ..Room::default() };
                (details.history, details.managed, room)
            }
        };
        data.iter().try_for_each(|data| wire::check_json("data", data))?;
        let create = Create {
            members: Vec::new(),
            title: title.filter(|title| !title.is_empty()),
            data,
            history,
            external_id: Some(external_id),
            managed,
            room: Room { category, ..room },
            tenant: tenant.cloned(),
        };
        let mut create: In<Create> = create.with_id(&requester(&Actor::SYSTEM), kind, None)?;
        let (target, create) = create.parts_mut();
        let command = Self { create: Some(create.clone()), created_at, frozen };
        Ok((Actor::SYSTEM, target.clone(), command))
    }
}

impl ConversationRule for ImportConversation {
    const ALLOWS_ABSENT: bool = true;
    type Reads = Option<CreateReads>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        self.create.as_ref().map(|create| create.reads(loader, conversation, &Actor::SYSTEM))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        if conversation.info.is_some() {
            return Ok(Outcome::Done);
        }
        draft.quietly(conversation, |draft, conversation| {
            let Some((create, reads)) = self.create.as_ref().zip(reads) else {
                return direct::start(draft, conversation, None, None).map(|()| Outcome::Done);
            };
            create.decide(reads, draft, conversation, &Actor::SYSTEM)?;
            let head = &mut conversation.state.head;
            head.own_time = self.created_at.filter(|at| *at <= draft.now_ms);
            head.frozen = self.frozen;
            draft.put(stamp(conversation.id, None), &head.id);
            Ok(Outcome::Done)
        })
    }

    fn weight(&self) -> usize {
        4096
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
