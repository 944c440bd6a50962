//! Following and unfollowing a channel.

use std::slice;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, Kind, Role,
    request::{ChannelFollow, ChannelUnfollow},
};
use tidings_schema::permission::Operation;
use tidings_store::Headroom;

use super::common::roster;
use crate::{
    actor::{Actor, needs_user},
    capacity::{CountedList, List},
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    rule::{ConversationRule, Decision, In, Requester, StoredRequest, removal_headroom},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follow;

impl StoredRequest for ChannelFollow {
    const ACTION: Action = Action::Membership;
    type Command = In<Follow>;

    fn plan(self, _: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(self.conversation, Follow))
    }
}

impl ConversationRule for Follow {
    /// `None` for the system, which cannot follow.
    type Reads = Option<CountedList>;

    fn reads(&self, loader: &mut Loader, _: &Conversation, actor: &Actor) -> Self::Reads {
        Some(loader.count(actor.user.as_ref()?, List::Follows))
    }

    fn decide(
        &self,
        follows: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let follows = follows.ok_or_else(needs_user)?;
        if !is_following(conversation, actor)? {
            let user = follows.user();
            draft.capacity.check_room(&follows)?;
            roster::join(
                draft,
                conversation,
                slice::from_ref(user),
                Role::Member,
                Some(user),
                roster::Choice::Own,
            );
        }
        Ok(Outcome::Done)
    }

    fn adds_content(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfollow;

impl StoredRequest for ChannelUnfollow {
    const ACTION: Action = Action::Membership;
    type Command = In<Unfollow>;

    fn plan(self, _: &Requester) -> Result<Self::Command, Error> {
        Ok(In::new(self.conversation, Unfollow))
    }
}

impl ConversationRule for Unfollow {
    /// `None` for the system, which cannot follow.
    type Reads = Option<LoadedUser>;

    fn reads(&self, loader: &mut Loader, channel: &Conversation, actor: &Actor) -> Self::Reads {
        Some(loader.member(channel, actor.user.as_ref()?))
    }

    fn decide(
        &self,
        user: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let user = user.ok_or_else(needs_user)?;
        if is_following(conversation, actor)? {
            roster::leave(draft, conversation, slice::from_ref(&user), Some(&user));
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

/// Fails unless the conversation is a channel.
fn is_following(conversation: &Conversation, actor: &Actor) -> Result<bool, Error> {
    let member = conversation.check(actor, Operation::Read)?;
    if conversation.kind != Kind::Channel {
        return Err(ErrorCode::Forbidden.because("only a channel can be followed"));
    }
    Ok(member.is_some())
}
