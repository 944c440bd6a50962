//! The first half of a stop where there is a before-send hook.

use serde::{Deserialize, Serialize};
use tidings_schema::{permission::Operation, stream::Stream, tables};

use crate::{
    actor::Actor,
    conversation::Conversation,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{ConversationRule, Decision},
};

/// Ends the appends, so that the hook is shown all of the text that was accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seal {
    pub seq: u64,
}

impl ConversationRule for Seal {
    type Reads = Read<Stream>;

    fn reads(&self, loader: &mut Loader, conversation: &Conversation, _: &Actor) -> Self::Reads {
        loader.read(tables::stream(conversation.id, self.seq))
    }

    fn decide(
        &self,
        stream: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let hidden_seq = conversation.check_reader(actor, Operation::Send)?;
        // The stop that follows says why a message cannot be stopped.
        if let Some(stream) = draft.get(stream)?.filter(|_| self.seq > hidden_seq) {
            draft.put(
                tables::stream(conversation.id, self.seq),
                &Stream { is_sealed: true, ..stream },
            );
        }
        Ok(Outcome::Done)
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}
