//! Changing a conversation's title and data.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, Json, Kind, Role, request::ConversationUpdate, webhook};
use tidings_schema::{
    Event,
    permission::{Operation, not_found},
    tables,
};

use super::common::{history, validate};
use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    question::{Audience, Content, Question, Retry},
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// `None` leaves a field as it is. An empty title and `null` data remove them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateDetails {
    pub title: Option<String>,
    pub data: Option<Json>,
}

impl StoredRequest for ConversationUpdate {
    const ACTION: Action = Action::Membership;
    type Command = In<UpdateDetails>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { conversation, to, title, data } = self;
        validate::details(title.as_deref(), data.as_ref())?;
        Ok(In::new(requester.target(conversation, to)?, UpdateDetails { title, data }))
    }
}

impl ConversationRule for UpdateDetails {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        conversation.check(actor, Operation::Manage(Role::Admin))?;
        if conversation.kind == Kind::Channel && self.title.as_deref() == Some("") {
            return Err(Error::bad_field("title", "a channel needs a title"));
        }
        let info = conversation.info.as_mut().ok_or_else(not_found)?;
        let title =
            self.title.as_ref().or(info.title.as_ref()).filter(|title| !title.is_empty()).cloned();
        let data =
            self.data.as_ref().or(info.data.as_ref()).filter(|data| data.text() != "null").cloned();
        if (&title, &data) != (&info.title, &info.data) {
            let is_renamed = title != info.title;
            (info.title, info.data) = (title.clone(), data.clone());
            draft.put(tables::info(conversation.id), info);
            let (id, by) = (draft.next_id(), actor.user.clone());
            if is_renamed {
                history::record_title(draft, conversation, id, title.clone(), by.clone());
            }
            let event = Event::Updated { conversation: conversation.id, title, data, by };
            draft.deliver(id, conversation.audience(id, None), event, None);
        }
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        4096
    }

    fn question(&self) -> Option<Question<'_>> {
        let (title, data) = (self.title.as_deref(), self.data.as_ref());
        Some(Question {
            r#type: webhook::BEFORE_UPDATE,
            field: if title.is_some() { "title" } else { "data" },
            content: Content::Details { title, data, users: &[] },
            audience: Audience::Posters,
            retry: Retry::Never,
        })
    }

    fn adds_content(&self) -> bool {
        true
    }
}
