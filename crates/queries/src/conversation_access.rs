//! Whether a reader may see a conversation. Lanes make the same checks for writes.

use futures_util::try_join;

use tidings_delivery::command::Target;
use tidings_protocol::{ConversationId, Error, ErrorCode, Kind, Role, UserId};
use tidings_schema::{
    ids::kind_of,
    record::{ChannelHead, Membership},
    tables,
};
use tidings_store::Store;

use crate::error::unavailable;

pub struct ConversationAccess {
    pub conversation: ConversationId,
    pub kind: Kind,
    pub peer: Option<UserId>,
    /// `None` for the system, in a channel that the reader does not follow, and in a direct
    /// conversation that has not begun.
    pub membership: Option<Membership>,
    /// For a group or a direct conversation, only `head` is filled in.
    pub state: ChannelHead,
}

pub fn no_such_conversation() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}

/// Fails if the reader may not see the conversation. A reader of `None` is the system.
pub async fn read(
    store: &Store,
    reader: Option<&UserId>,
    target: Target,
) -> Result<ConversationAccess, Error> {
    match reader {
        Some(user) => of_user(store, user, target).await,
        None => of_system(store, target).await,
    }
}

async fn of_system(
    store: &Store,
    Target { conversation, peer }: Target,
) -> Result<ConversationAccess, Error> {
    let (info, state) = try_join!(store.get(tables::info(conversation)), store.state(conversation))
        .map_err(unavailable)?;
    let exists = info.is_some() && !state.head.deleted;
    if !exists && peer.is_none() {
        return Err(no_such_conversation());
    }
    let state = if exists { state } else { ChannelHead::default() };
    Ok(ConversationAccess {
        conversation,
        kind: kind_of(conversation),
        peer,
        membership: None,
        state,
    })
}

async fn of_user(
    store: &Store,
    actor: &UserId,
    Target { conversation, peer }: Target,
) -> Result<ConversationAccess, Error> {
    let kind = kind_of(conversation);
    let channel =
        store.get_many((kind == Kind::Channel).then(|| tables::channel_head(conversation)));
    let (membership, mut channel) =
        try_join!(store.get(tables::membership(actor, conversation)), channel)
            .map_err(unavailable)?;
    let peer = peer.or_else(|| membership.as_ref()?.peer.clone());
    let state = match (channel.pop(), &membership) {
        (Some(channel), _) => channel.filter(|channel| !channel.head.deleted),
        (None, Some(membership)) => {
            Some(ChannelHead { head: membership.head, ..ChannelHead::default() })
        }
        (None, None) => peer.is_some().then(ChannelHead::default),
    };
    // If the peer was erased, a block by a new user of that name does not hide the old conversation.
    if let Some(peer) = &peer
        && membership.as_ref().is_none_or(|member| member.peer.is_some())
        && store.get(tables::blocks(peer).at(actor.clone())).await.map_err(unavailable)?.is_some()
    {
        return Err(ErrorCode::Forbidden.because("this user has blocked you"));
    }
    Ok(ConversationAccess {
        conversation,
        kind,
        peer,
        membership,
        state: state.ok_or_else(no_such_conversation)?,
    })
}

impl ConversationAccess {
    /// A direct conversation begins with its first message.
    pub fn has_begun(&self) -> bool {
        self.kind != Kind::Direct || self.state.head.seq > 0
    }

    /// Only a channel's owners and admins may know who follows it.
    pub fn check_may_know_members(&self) -> Result<(), Error> {
        if self.kind == Kind::Channel
            && self.membership.as_ref().is_none_or(|member| member.role < Role::Admin)
        {
            return Err(ErrorCode::Forbidden.because("only an owner or admin may do this"));
        }
        Ok(())
    }
}
