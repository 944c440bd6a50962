//! The traits that a feature implements for each of its commands.
//!
//! A gateway turns a request into a command with [`StoredRequest::plan`]. A lane then calls `reads`
//! for every command of a batch, loads what they asked for, and calls `decide` for each in order.

use serde::{Deserialize, Serialize};
use tidings_protocol::{Action, ConversationId, Error, Json, UserId};
use tidings_schema::{Lanes, permission::not_found, row::Key};
use tidings_store::Headroom;

use crate::{
    actor::{Actor, Target, target},
    conversation::Conversation,
    draft::Draft,
    large_group,
    loader::Loader,
    outcome::Outcome,
    question::Question,
};

pub(crate) type Decision = Result<Outcome, Error>;

/// What a gateway knows about the sender of a request.
pub struct Requester<'a> {
    pub actor: &'a Actor,
    /// When an earlier user of the actor's name was erased, or zero.
    pub erased_at: u64,
    /// False if `--deny` keeps this actor from starting direct conversations.
    pub may_start_direct: bool,
    pub report_retention_ms: u64,
}

impl Requester<'_> {
    pub(crate) fn user(&self) -> Option<&UserId> {
        self.actor.user.as_ref()
    }

    pub(crate) fn target(
        &self,
        conversation: Option<ConversationId>,
        to: Option<UserId>,
    ) -> Result<Target, Error> {
        target(self.user(), conversation, to)
    }
}

/// A request of the protocol that changes stored data.
pub(crate) trait StoredRequest {
    /// The quota that pays for it.
    const ACTION: Action;
    type Command;

    /// Checks all that can be checked without reading anything, and builds the command.
    fn plan(self, requester: &Requester) -> Result<Self::Command, Error>;
}

/// What a lane does with a command. For one that acts in a conversation, implement
/// [`ConversationRule`] instead.
pub(crate) trait Rule {
    /// The handles that `reads` gets from the loader. They are the only way to read a row.
    type Reads;

    fn lane(&self, lanes: Lanes) -> u16;

    /// A row that decides what else must be read. `reads` can then [peek](Loader::peek) at it.
    fn first_read(&self) -> Option<Key> {
        None
    }

    /// Asks for everything that `decide` may read, whatever earlier commands of the batch do.
    fn reads(&self, loader: &mut Loader, actor: &Actor) -> Self::Reads;

    /// Checks everything first and then changes the draft, because a refusal undoes nothing.
    fn decide(&self, reads: Self::Reads, draft: &mut Draft, actor: &Actor) -> Decision;

    /// The work beyond that of a minimal command, as the bytes of a body that would cost as much.
    fn weight(&self) -> usize {
        0
    }

    /// Whether it is refused as soon as the `storage` quota is used up. The others may overdraw it,
    /// so that the user can still delete, leave, block and mark as read.
    fn adds_content(&self) -> bool {
        false
    }

    /// The most people that `decide` passes to [`Draft::reach`].
    fn most_reach(&self) -> usize {
        0
    }

    /// The least disk room at which it is still written. Deletions get only part of the reserve, so
    /// that they cannot use up the room for a ban.
    fn least_headroom(&self, _actor: &Actor) -> Headroom {
        Headroom::Plenty
    }

    /// Whether deciding it twice is harmless. If not, the lane stores its outcome for retries.
    fn is_idempotent(&self) -> bool {
        false
    }

    /// The conversation that must be loaded before `reads` is called.
    fn target(&self) -> Option<&Target> {
        None
    }

    /// What the before-send hook is asked. Every command that shows others new text needs this.
    fn question(&self) -> Option<Question<'_>> {
        None
    }

    /// The body that the hook may rewrite.
    fn body_mut(&mut self) -> Option<&mut Json> {
        None
    }

    /// Called instead of the hook for what looks like a retry. The command must then do nothing new.
    fn restrict_to_retry(&mut self) {}
}

/// A [`Rule`] that is handed its conversation. The methods mean the same.
pub(crate) trait ConversationRule {
    /// Whether it also runs on a conversation that is deleted or was never created.
    const ALLOWS_ABSENT: bool = false;
    type Reads;

    fn first_read(&self, _conversation: ConversationId) -> Option<Key> {
        None
    }

    /// `conversation` is as the last commit left it.
    fn reads(&self, loader: &mut Loader, conversation: &Conversation, actor: &Actor)
    -> Self::Reads;

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision;

    fn weight(&self) -> usize {
        0
    }

    fn adds_content(&self) -> bool {
        false
    }

    fn most_reach(&self) -> usize {
        0
    }

    fn least_headroom(&self, _actor: &Actor) -> Headroom {
        Headroom::Plenty
    }

    fn is_idempotent(&self) -> bool {
        false
    }

    fn question(&self) -> Option<Question<'_>> {
        None
    }

    fn body_mut(&mut self) -> Option<&mut Json> {
        None
    }

    fn restrict_to_retry(&mut self) {}
}

/// A command together with the conversation that it acts in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct In<C> {
    target: Target,
    command: C,
}

impl<C> In<C> {
    pub fn new(target: impl Into<Target>, command: C) -> Self {
        Self { target: target.into(), command }
    }

    pub fn command(&self) -> &C {
        &self.command
    }

    pub fn parts_mut(&mut self) -> (&Target, &mut C) {
        (&self.target, &mut self.command)
    }
}

impl<C: ConversationRule> Rule for In<C> {
    /// `None` if the conversation could not be loaded.
    type Reads = Option<C::Reads>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_conversation(self.target.conversation)
    }

    fn first_read(&self) -> Option<Key> {
        self.command.first_read(self.target.conversation)
    }

    fn reads(&self, loader: &mut Loader, actor: &Actor) -> Self::Reads {
        let conversation = loader.conversation(self.target.conversation, actor)?;
        Some(self.command.reads(loader, conversation, actor))
    }

    fn decide(&self, reads: Self::Reads, draft: &mut Draft, actor: &Actor) -> Decision {
        let Target { conversation, peer } = &self.target;
        if draft.is_unreadable(*conversation) {
            return Err(Error::unreadable());
        }
        let reads = reads.ok_or_else(not_found)?;
        let decision = draft.with_conversation(*conversation, |draft, conversation| {
            // A direct conversation that has not started can only be named by its peer. Otherwise
            // the answer for its id would show whether the lane has it cached.
            if conversation.info.is_none() && peer.is_none() && !C::ALLOWS_ABSENT {
                return Err(not_found());
            }
            // This is the border between tenants, for every command that names a conversation.
            if conversation
                .info
                .as_ref()
                .zip(actor.user.as_ref())
                .is_some_and(|(info, user)| info.is_foreign_to(user))
            {
                return Err(not_found());
            }
            large_group::cross_over_if_due(draft, conversation);
            self.command.decide(reads, draft, conversation, actor)
        });
        decision.unwrap_or_else(|| Err(not_found()))
    }

    fn weight(&self) -> usize {
        self.command.weight()
    }

    fn adds_content(&self) -> bool {
        self.command.adds_content()
    }

    fn most_reach(&self) -> usize {
        self.command.most_reach()
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        self.command.least_headroom(actor)
    }

    fn is_idempotent(&self) -> bool {
        self.command.is_idempotent()
    }

    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn question(&self) -> Option<Question<'_>> {
        self.command.question()
    }

    fn body_mut(&mut self) -> Option<&mut Json> {
        self.command.body_mut()
    }

    fn restrict_to_retry(&mut self) {
        self.command.restrict_to_retry();
    }
}

/// For a command that takes away a member, a role or a relation. On a full disk only the backend
/// may do that.
pub(crate) fn removal_headroom(actor: &Actor) -> Headroom {
    if actor.is_backend { Headroom::Reserve } else { Headroom::Plenty }
}
