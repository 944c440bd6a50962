//! What `--deny` keeps from clients.

use tidings_delivery::command::{Actor, denied};
use tidings_protocol::{
    Error, Kind,
    request::{ConversationGet, MessageList, Request},
};
use tidings_schema::{ids::kind_of, tables};

use crate::{Gateway, unavailable};

/// What `--deny` calls listing, reading or following channels that the user does not follow.
pub const CHANNEL_BROWSE: &str = "channel.browse";

pub fn may(gateway: &Gateway, actor: &Actor, what: &str) -> bool {
    actor.is_backend || !gateway.settings.denied.contains(&what)
}

/// All that can be refused without reading anything.
pub fn check(gateway: &Gateway, actor: &Actor, request: &Request) -> Result<(), Error> {
    let browses = match request {
        Request::ChannelList(list) => list.following != Some(true),
        Request::ChannelFollow(_) => true,
        _ => false,
    };
    let mut needed = [request.r#type()].into_iter().chain(browses.then_some(CHANNEL_BROWSE));
    match needed.find(|what| !may(gateway, actor, what)) {
        Some(what) => Err(denied(what).at("type")),
        None => Ok(()),
    }
}

/// Refuses a channel's contents to a client that does not follow it, where browsing is denied.
pub async fn check_read(gateway: &Gateway, actor: &Actor, request: &Request) -> Result<(), Error> {
    if let Request::MessageList(MessageList { conversation: Some(id), .. })
    | Request::ConversationGet(ConversationGet { conversation: Some(id), .. }) = request
        && kind_of(*id) == Kind::Channel
        && !may(gateway, actor, CHANNEL_BROWSE)
    {
        let membership = gateway.store.get(tables::membership(actor.person()?, *id)).await;
        membership.map_err(unavailable)?.ok_or_else(|| denied(CHANNEL_BROWSE))?;
    }
    Ok(())
}
