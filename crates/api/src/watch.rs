//! Who may watch a conversation, and what the watch gives them.

use tidings_delivery::command::{Actor, target};
use tidings_protocol::{ConversationId, Error, Kind, request::ConversationWatch};
use tidings_queries::conversation_access;
use tidings_store::Store;

use crate::deny::{CHANNEL_BROWSE, DenyList};

/// A watch that its user may begin.
pub struct AllowedWatch {
    pub conversation: ConversationId,
    /// Whether the user may read it without being a member. If not, the watch must bring no events,
    /// or it would outlast the membership that allowed it.
    pub is_public: bool,
}

pub async fn check(
    store: &Store,
    deny: &DenyList,
    actor: &Actor,
    request: ConversationWatch,
) -> Result<AllowedWatch, Error> {
    let user = actor.person()?;
    let target = target(Some(user), request.conversation, request.to)?;
    deny.check_browsing(store, actor, target.conversation).await?;
    let access = conversation_access::read(store, Some(user), target).await?;
    let is_public = access.kind == Kind::Channel && deny.allows(actor, CHANNEL_BROWSE);
    Ok(AllowedWatch { conversation: access.conversation, is_public })
}
