//! Whether an actor may write in a conversation, for the requests that no conversation's lane decides.

use futures_util::try_join;
use tidings_delivery::command::{Actor, Target};
use tidings_protocol::Error;
use tidings_queries::{
    conversation_access::{self, ConversationAccess},
    unavailable,
};
use tidings_schema::{
    permission::{Operation, check_reachable},
    tables,
};
use tidings_store::Store;

use crate::deny::DenyList;

pub async fn check(
    store: &Store,
    deny: &DenyList,
    actor: &Actor,
    (operation, target): (Operation, Target),
    now_ms: u64,
) -> Result<ConversationAccess, Error> {
    let user = actor.user.as_ref();
    let access = conversation_access::read(store, user, target).await?;
    let info = store.group_info(access.conversation).await.map_err(unavailable)?;
    // A user who is about to start a direct conversation is no member yet.
    let is_starting = access.membership.is_none() && access.peer.is_some();
    let operation = if is_starting && operation == Operation::Send {
        Operation::StartDirect
    } else {
        operation
    };
    access.check_in(info.as_ref(), operation, now_ms)?;
    if !actor.is_backend {
        deny.check_client_may_begin(&access)?;
    }
    if let Some((user, peer)) =
        user.zip(access.peer.as_ref()).filter(|(user, peer)| !access.has_begun() && peer != user)
    {
        let (settings, contact) = try_join!(
            store.get(tables::settings(peer)),
            store.get(tables::contacts(peer).at(user.clone()))
        )
        .map_err(unavailable)?;
        check_reachable(peer, settings.unwrap_or_default(), contact.is_some())?;
    }
    Ok(access)
}
