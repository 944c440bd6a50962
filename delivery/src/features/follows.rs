//! Following and unfollowing a channel.

use std::slice;

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    Action, Error, ErrorCode, Kind, Role,
    request::{ChannelFollow, ChannelUnfollow},
};
use tidings_schema::{invite::Invites, permission::Operation};
use tidings_store::Headroom;

use super::common::{entry::Entry, invite_links::InviteLinks, roster};
use crate::{
    actor::{Actor, needs_user},
    conversation::{Conversation, LoadedUser},
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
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
    type Reads = Option<Entry>;

    fn reads(&self, loader: &mut Loader, channel: &Conversation, actor: &Actor) -> Self::Reads {
        Some(Entry::read(loader, channel, actor.user.as_ref()?))
    }

    fn decide(
        &self,
        entry: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let entry = entry.ok_or_else(needs_user)?;
        if !is_following(conversation, actor)? {
            entry.enter(draft, conversation, Role::Member, actor)?;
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
    type Reads = Option<(LoadedUser, Read<Invites>)>;

    fn reads(&self, loader: &mut Loader, channel: &Conversation, actor: &Actor) -> Self::Reads {
        Some((loader.member(channel, actor.user.as_ref()?), InviteLinks::read(loader, channel)))
    }

    fn decide(
        &self,
        reads: Self::Reads,
        draft: &mut Draft,
        conversation: &mut Conversation,
        actor: &Actor,
    ) -> Decision {
        let (user, links) = reads.ok_or_else(needs_user)?;
        if is_following(conversation, actor)? {
            let links = InviteLinks::get(draft, links)?;
            roster::leave(draft, conversation, slice::from_ref(&user), Some(&user));
            links.store(draft, conversation);
        }
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, actor: &Actor) -> Headroom {
        removal_headroom(actor)
    }
}

/// Fails unless the conversation is a channel.
fn is_following(conversation: &Conversation, actor: &Actor) -> Result<bool, Error> {
    let member = conversation.check(actor, Operation::Preview)?;
    if conversation.kind != Kind::Channel {
        return Err(ErrorCode::Forbidden.because("only a channel can be followed"));
    }
    Ok(member.is_some())
}
