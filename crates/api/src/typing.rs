//! `typing`, which is broadcast to a conversation's members and never stored.

use futures_util::try_join;
use tidings_bus::{Bus, messages::typing::Typing};
use tidings_delivery::command::{Actor, target};
use tidings_protocol::{Error, Kind, answer::Done, request};
use tidings_queries::{conversation_access, unavailable};
use tidings_schema::{
    permission::{Operation, check_reachable},
    tables,
};
use tidings_store::Store;

use crate::deny::DenyList;

pub async fn broadcast(
    store: &Store,
    bus: &Bus,
    deny: &DenyList,
    actor: &Actor,
    request: request::Typing,
) -> Result<Done, Error> {
    let user = actor.person()?;
    let target = target(Some(user), request.conversation, request.to)?;
    let access = conversation_access::read(store, Some(user), target).await?;
    let slot = (access.kind == Kind::Group).then(|| tables::info(access.conversation));
    let info = store.get_many(slot).await.map_err(unavailable)?.pop().flatten();
    access.check_in(info.as_ref(), Operation::Type)?;
    if !actor.is_backend {
        deny.check_client_may_begin(&access)?;
    }
    if let Some(peer) = access.peer.as_ref().filter(|peer| !access.has_begun() && *peer != user) {
        let (settings, contact) = try_join!(
            store.get(tables::settings(peer)),
            store.get(tables::contacts(peer).at(user.clone()))
        )
        .map_err(unavailable)?;
        check_reachable(peer, settings.unwrap_or_default(), contact.is_some())?;
    }
    let conversation = access.conversation;
    // The membership row is preferred, because its `peer` is cleared when the peer is erased.
    let mut recipients = match access.membership.map_or(access.peer, |member| member.peer) {
        Some(peer) => Some(vec![peer]),
        None if access.state.is_large => None,
        None => Some(store.members(conversation).await.map_err(unavailable)?),
    };
    recipients.iter_mut().for_each(|users| users.retain(|recipient| recipient != user));
    bus.publish(Typing { conversation, user: user.clone(), recipients }).await;
    Ok(Done {})
}
