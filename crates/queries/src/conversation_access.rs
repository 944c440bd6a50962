//! Reads what decides whether a reader may see a conversation. [`permission::check`] decides it.

use std::ops::Range;

use futures_util::try_join;

use tidings_delivery::command::Target;
use tidings_protocol::{ConversationId, Error, Kind, PostRule, UserId};
use tidings_schema::{
    ids::kind_of,
    permission::{self, Caller, Facts, Operation, not_found},
    record::{ChannelHead, Info, Membership},
    room::Exposure,
    tables,
};
use tidings_store::Store;

use crate::error::unavailable;

pub struct ConversationAccess {
    pub conversation: ConversationId,
    pub kind: Kind,
    pub peer: Option<UserId>,
    /// `None` for the system, for an outsider, and in a direct conversation that has not begun.
    pub membership: Option<Membership>,
    /// For a small group or a direct conversation, only `head` is filled in.
    pub state: ChannelHead,
    caller: Caller,
    is_blocked: bool,
    /// It is read only for an outsider.
    exposure: Exposure,
}

/// Fails if the reader may not read the history. A reader of `None` is the system.
pub async fn read(
    store: &Store,
    reader: Option<&UserId>,
    target: Target,
) -> Result<ConversationAccess, Error> {
    let access = preview(store, reader, target).await?;
    access.check(Operation::Read).map(|()| access)
}

/// Fails if the reader may not even see the title.
pub async fn preview(
    store: &Store,
    reader: Option<&UserId>,
    target: Target,
) -> Result<ConversationAccess, Error> {
    let access = match reader {
        Some(user) => of_user(store, user, target).await?,
        None => of_system(store, target).await?,
    };
    access.check(Operation::Preview).map(|()| access)
}

async fn of_system(
    store: &Store,
    Target { conversation, peer }: Target,
) -> Result<ConversationAccess, Error> {
    let (info, state) = try_join!(store.get(tables::info(conversation)), store.state(conversation))
        .map_err(unavailable)?;
    let exists = info.is_some() && !state.head.deleted;
    if !exists && peer.is_none() {
        return Err(not_found());
    }
    let state = if exists { state } else { ChannelHead::default() };
    Ok(ConversationAccess {
        conversation,
        kind: kind_of(conversation),
        peer,
        membership: None,
        state,
        caller: Caller::System,
        is_blocked: false,
        exposure: Exposure::Hidden,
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
    let own = || store.get(tables::membership(actor, conversation));
    let (mut membership, mut channel) = try_join!(own(), channel).map_err(unavailable)?;
    let peer = peer.or_else(|| membership.as_ref()?.peer.clone());
    let mut state = match (channel.pop(), &membership) {
        (Some(channel), _) => channel.ok_or_else(not_found)?,
        (None, Some(member)) => store.state_for(conversation, member).await.map_err(unavailable)?,
        (None, None) => ChannelHead::default(),
    };
    if state.head.deleted {
        return Err(not_found());
    }
    // Somebody has left a large group since this row was written, and it may be this user, just now.
    if membership
        .as_ref()
        .is_some_and(|one| one.is_logged() && one.head.last_departure < state.head.last_departure)
    {
        membership = own().await.map_err(unavailable)?;
    }
    let mut exposure = Exposure::Hidden;
    if membership.is_none() && kind != Kind::Direct {
        let exposed = async || {
            let info = store.get(tables::info(conversation)).await.map_err(unavailable)?;
            Ok::<_, Error>(info.map(|info| info.exposure_to(actor, kind)).unwrap_or_default())
        };
        exposure = exposed().await?;
        if kind == Kind::Group && exposure != Exposure::Hidden {
            state = store.state(conversation).await.map_err(unavailable)?;
            // The group may have been closed just before the head's last message.
            exposure = exposure.min(exposed().await?);
        }
    }
    let block = match &peer {
        Some(peer) => {
            store.get(tables::blocks(peer).at(actor.clone())).await.map_err(unavailable)?
        }
        None => None,
    };
    // No read depends on whether it is the backend that acts as the user.
    let (caller, is_blocked) = (Caller::Client, block.is_some());
    Ok(ConversationAccess {
        conversation,
        kind,
        peer,
        membership,
        state,
        caller,
        is_blocked,
        exposure,
    })
}

impl ConversationAccess {
    /// The messages that the reader may read.
    pub fn readable(&self) -> Range<u64> {
        let hidden_seq = self.membership.as_ref().map_or(0, |member| member.hidden_seq);
        hidden_seq.max(self.state.head.floor) + 1..self.state.head.seq + 1
    }

    /// A direct conversation begins with its first message.
    pub fn has_begun(&self) -> bool {
        self.kind != Kind::Direct || self.state.head.seq > 0
    }

    pub fn check(&self, operation: Operation) -> Result<(), Error> {
        self.check_in(None, operation)
    }

    /// For an operation that depends on a group's rules.
    pub fn check_in(&self, info: Option<&Info>, operation: Operation) -> Result<(), Error> {
        let facts = Facts {
            caller: self.caller,
            kind: self.kind,
            membership: self.membership.as_ref(),
            names_peer: self.peer.is_some(),
            is_blocked: self.is_blocked,
            is_frozen: self.state.head.frozen,
            is_managed: false,
            exposure: self.exposure,
            only_admins_post: info.is_some_and(|info| info.room.post == PostRule::Admins),
        };
        permission::check(operation, &facts)
    }
}
