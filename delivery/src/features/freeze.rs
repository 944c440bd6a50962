//! Freezing a conversation, so that no user can write in it. Only the system asks for this.

use serde::{Deserialize, Serialize};
use tidings_schema::Event;
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Freeze {
    pub frozen: bool,
}

impl ConversationRule for Freeze {
    type Reads = ();

    fn reads(&self, _: &mut Loader, _: &Conversation, _: &Actor) {}

    fn decide(
        &self,
        (): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        _: &Actor,
    ) -> Decision {
        let frozen = self.frozen;
        if std::mem::replace(&mut conversation.state.head.frozen, frozen) != frozen {
            let (id, event) =
                (draft.next_id(), Event::Frozen { conversation: conversation.id, frozen });
            draft.deliver(id, conversation.audience(id, None), event, None);
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Last
    }
}
