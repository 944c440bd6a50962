//! Following a thread, or ceasing to.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, Error, request::ThreadFollow};
use tidings_schema::permission::Operation;

use crate::{
    actor::{Actor, needs_user},
    conversation::Conversation,
    draft::Draft,
    features::common::revision::MessageRead,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest},
};

use super::{MarkRead, get_root};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowThread {
    root: u64,
    on: bool,
}

impl StoredRequest for ThreadFollow {
    const ACTION: Action = Action::Update;
    type Command = In<FollowThread>;

    fn plan(self, requester: &Requester) -> Result<Self::Command, Error> {
        let follow = FollowThread { root: self.thread_seq, on: self.on.unwrap_or(true) };
        Ok(In::new(requester.target(self.conversation, self.to)?, follow))
    }
}

impl ConversationRule for FollowThread {
    /// The system has no mark.
    type Reads = (MessageRead, Option<MarkRead>);

    fn reads(
        &self,
        loader: &mut Loader,
        conversation: &Conversation,
        actor: &Actor,
    ) -> Self::Reads {
        let mark =
            actor.user.as_ref().map(|user| MarkRead::new(loader, conversation, user, self.root));
        (MessageRead::new(loader, conversation, self.root), mark)
    }

    fn decide(
        &self,
        (root, mark): Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let member =
            conversation.check(actor, Operation::ChangeOwnState)?.ok_or_else(needs_user)?;
        let root = get_root(root, draft, conversation, member.hidden_seq)?;
        let mut mark =
            mark.ok_or_else(needs_user)?.get(draft, conversation)?.ok_or_else(needs_user)?;
        mark.set_following(self.on, &root);
        mark.store(draft, conversation);
        Ok(Outcome::Done)
    }

    fn adds_content(&self) -> bool {
        self.on
    }
}
