//! What must be read from the store before the hook is asked about a command.

use futures_util::try_join;
use tidings_delivery::command::{Audience, Retry, Target};
use tidings_protocol::{Error, JoinRule, UserId, webhook::Context};
use tidings_queries::{conversation_access, unavailable};
use tidings_schema::{ids::kind_of, permission::Operation, tables};
use tidings_store::Store;

use crate::deny::DenyList;

/// Whether the command was committed already, so that the lane will only repeat its first answer.
pub async fn is_retry(
    store: &Store,
    user: &UserId,
    target: &Target,
    retry: Retry,
) -> Result<bool, Error> {
    Ok(match retry {
        Retry::Never => false,
        Retry::IfKeyIsUsed(digest) => {
            let first = store.get(tables::sent_key(digest)).await.map_err(unavailable)?;
            let Some(first) = first else { return Ok(false) };
            let state = store.state(target.conversation).await.map_err(unavailable)?;
            first.seq > state.head.deleted_seq
        }
        Retry::UnlessUserCanJoin => {
            let (info, own) = try_join!(
                store.get(tables::info(target.conversation)),
                store.get(tables::membership(user, target.conversation))
            )
            .map_err(unavailable)?;
            own.is_some()
                || info.is_none_or(|info| {
                    info.room.join == JoinRule::Invite || info.is_foreign_to(user)
                })
        }
        Retry::IfConversationExists => {
            store.get(tables::info(target.conversation)).await.map_err(unavailable)?.is_some()
        }
    })
}

/// Describes the conversation for the hook. It refuses a user who has no access, so that the app
/// is not asked about commands from outsiders.
pub async fn context(
    store: &Store,
    deny: &DenyList,
    user: &UserId,
    target: &Target,
    audience: Audience,
) -> Result<Context, Error> {
    let (conversation, kind) = (target.conversation, kind_of(target.conversation));
    let context = Context { from: user.clone(), conversation, kind, to: None, external_id: None };
    if audience == Audience::Anybody {
        return Ok(context);
    }
    let info = async { store.group_info(conversation).await.map_err(unavailable) };
    if audience == Audience::Newcomers {
        let external_id = info.await?.and_then(|info| info.external_id);
        return Ok(Context { external_id, ..context });
    }
    let (access, info) =
        try_join!(conversation_access::preview(store, Some(user), target.clone()), info)?;
    deny.check_client_may_begin(&access)?;
    // In a channel, followers may edit and react. Other commands need an owner or admin.
    if audience == Audience::Readers {
        access.check(Operation::Read)?;
    } else if audience == Audience::Posters || access.membership.is_none() {
        access.check(Operation::SeeMembers)?;
    }
    let external_id = info.and_then(|info| info.external_id);
    Ok(Context { to: access.peer, external_id, ..context })
}
