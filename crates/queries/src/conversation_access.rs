//! Reads what decides whether a reader may see a conversation. [`permission::check`] decides it.

use std::ops::Range;

use futures_util::try_join;

use tidings_delivery::command::Target;
use tidings_protocol::{
    ConversationId, Error, ErrorCode, EventId, Kind, PostRule, RestrictionKind, UserId,
};
use tidings_schema::{
    ids::kind_of,
    moderation::Restriction,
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
    /// It is read only for an outsider.
    pub ban: Option<Restriction>,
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
        ban: None,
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
    let (mut exposure, mut ban) = (Exposure::Hidden, None);
    if membership.is_none() && kind != Kind::Direct {
        let exposed = async || exposed(store, actor, conversation).await.map_err(unavailable);
        (exposure, ban) = exposed().await?;
        if kind == Kind::Group && exposure != Exposure::Hidden {
            state = store.state(conversation).await.map_err(unavailable)?;
            // The group may have been closed just before the head's last message.
            exposure = exposure.min(exposed().await?.0);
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
        ban,
        caller,
        is_blocked,
        exposure,
    })
}

/// What the user may know of a group or a channel from outside, and the ban that limits it.
pub async fn exposed(
    store: &Store,
    user: &UserId,
    conversation: ConversationId,
) -> tidings_store::Result<(Exposure, Option<Restriction>)> {
    let Some(info) = store.get(tables::info(conversation)).await? else {
        return Ok((Exposure::Hidden, None));
    };
    let bans = tables::restrictions(conversation, RestrictionKind::Ban);
    let ban =
        store.get_many(info.has_restrictions.then(|| bans.at(user.clone()))).await?.pop().flatten();
    let (exposure, ban) =
        (info.exposure_to(user, kind_of(conversation)), ban.filter(|ban| ban.belongs_to(&info)));
    Ok((if ban.is_some() { exposure.min(Exposure::Details) } else { exposure }, ban))
}

impl ConversationAccess {
    /// The messages that the reader may read.
    pub fn readable(&self) -> Range<u64> {
        let hidden_seq = self.membership.as_ref().map_or(0, |member| member.hidden_seq);
        hidden_seq.max(self.state.head.floor) + 1..self.state.head.seq + 1
    }

    /// An event at which the reader is known to have been a member, or zero.
    pub fn member_at(&self) -> EventId {
        self.membership.as_ref().map(|member| member.joined).unwrap_or_default()
    }

    /// A direct conversation begins with its first message.
    pub fn has_begun(&self) -> bool {
        self.kind != Kind::Direct || self.state.head.seq > 0
    }

    /// For an operation that depends neither on a group's rules nor on a timeout.
    pub fn check(&self, operation: Operation) -> Result<(), Error> {
        self.check_in(None, operation, u64::MAX)
    }

    pub fn check_in(
        &self,
        info: Option<&Info>,
        operation: Operation,
        now_ms: u64,
    ) -> Result<(), Error> {
        let facts = Facts {
            caller: self.caller,
            kind: self.kind,
            membership: self.membership.as_ref(),
            names_peer: self.peer.is_some(),
            is_blocked: self.is_blocked,
            is_frozen: self.state.head.frozen,
            is_managed: false,
            exposure: self.exposure,
            now_ms,
            only_admins_post: info.is_some_and(|info| info.room.post == PostRule::Admins),
        };
        permission::check(operation, &facts).map_err(|refusal| match self.ban {
            Some(_) if refusal.code == ErrorCode::Forbidden => permission::banned(),
            _ => refusal,
        })
    }
}
