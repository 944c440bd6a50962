//! A user's own preferences for a conversation: archive, pin, notification level and private data.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, Json, Notify, request::ConversationPreferences};
use tidings_schema::{Event, permission::Operation, record::Preferences, tables};

use super::common::validate;
use crate::{
    actor::{Actor, needs_user},
    conversation::Conversation,
    draft::Draft,
    large_group,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

/// `None` leaves a preference as it is, and `null` removes the data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetPreferences {
    archived: Option<bool>,
    pinned: Option<bool>,
    notify: Option<Notify>,
    pub private_data: Option<Json>,
}

impl StoredRequest for ConversationPreferences {
    const ACTION: Action = Action::Update;
    type Command = In<SetPreferences>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let Self { conversation, to, archived, pinned, notify, private_data } = self;
        validate::private_data(private_data.as_ref())?;
        let command = SetPreferences { archived, pinned, notify, private_data };
        Ok(In::new(requester.target(conversation, to)?, command))
    }
}

impl ConversationRule for SetPreferences {
    /// The private data, or `None` for the system.
    type Reads = Option<Read<Json>>;

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        Some(loader.read(tables::private_data(actor.user.as_ref()?).at(conversation.id)))
    }

    fn decide(
        &self,
        data: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member = conversation.check(actor, Operation::ChangeOwnState)?;
        let (user, (member, data)) = (actor.person()?, member.zip(data).ok_or_else(needs_user)?);
        let (head, old, old_data) = (conversation.head(), member.preferences, draft.get(data)?);
        let was_archived = member.is_archived(&head);
        let archived = self.archived.unwrap_or(was_archived);
        let (pinned, notify) = (self.pinned.unwrap_or(old.pinned), self.notify.or(old.notify));
        let private_data =
            self.private_data.as_ref().or(old_data.as_ref()).filter(|data| data.text() != "null");
        let is_same_data = private_data == old_data.as_ref();
        if is_same_data && (archived, pinned, notify) == (was_archived, old.pinned, old.notify) {
            return Ok(Outcome::Done);
        }

        let number = member.follow_number;
        let (archived_at, has_private_data) =
            (archived.then_some(head.seq), private_data.is_some());
        let new = Preferences { archived_at, pinned, notify, has_private_data, ..old };
        conversation.change_membership_of(actor, |member| member.preferences = new);
        large_group::set_notified(conversation, number, notify);
        if !is_same_data {
            draft.write(tables::private_data(user).at(conversation.id).put_or_delete(private_data));
        }
        let (conversation, private_data) = (conversation.id, private_data.cloned());
        draft.tell(
            user,
            Event::Preferences { conversation, archived, pinned, notify, private_data },
        );
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.private_data.as_ref().map_or(0, |data| data.text().len())
    }

    fn adds_content(&self) -> bool {
        self.private_data.as_ref().is_some_and(|data| data.text() != "null")
    }
}
