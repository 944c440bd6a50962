//! Who may watch a conversation, and what the watch gives them.

use async_trait::async_trait;
use tidings_delivery::command::{Actor, Target, target};
use tidings_protocol::{
    ConversationId, Error, Kind, UserId, answer::Occupants, request::OccupancyList,
};
use tidings_queries::{
    budget::page_items,
    conversation_access,
    paging::{next_token, parse_token},
    unavailable,
};
use tidings_schema::{permission::Operation, room::Exposure, tables};
use tidings_store::Store;

use crate::deny::{CHANNEL_BROWSE, DenyList};

/// A watch that its user may begin.
#[derive(Clone, Copy)]
pub struct AllowedWatch {
    pub conversation: ConversationId,
    /// Whether the user may read it without being a member. If not, the watch must bring no events,
    /// or it would outlast the membership that allowed it.
    pub is_public: bool,
    /// `None` if presence is denied to clients.
    pub occupancy: Option<OccupancyDetail>,
}

/// What a user may know of who is online in a conversation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OccupancyDetail {
    Count,
    Names,
}

/// Presence is not stored, so the gateway supplies this.
#[async_trait]
pub trait OccupancyLookup: Send + Sync {
    /// How many members are online for `viewer`, and up to `limit` of them after `after`. With no
    /// viewer, nobody is hidden.
    async fn online(
        &self,
        conversation: ConversationId,
        viewer: Option<&UserId>,
        after: Option<&UserId>,
        limit: usize,
    ) -> Result<(u64, Vec<UserId>), Error>;
}

#[derive(Clone)]
pub struct WatchRules {
    pub store: Store,
    pub deny: DenyList,
}

impl WatchRules {
    pub async fn check(&self, actor: &Actor, target: Target) -> Result<AllowedWatch, Error> {
        let Self { store, deny } = self;
        deny.check_browsing(store, actor, target.conversation).await?;
        let access = conversation_access::preview(store, actor.user.as_ref(), target).await?;
        let is_exposed = match access.kind {
            _ if access.ban.is_some() => false,
            Kind::Direct => false,
            Kind::Channel => true,
            Kind::Group => {
                let info =
                    store.get(tables::info(access.conversation)).await.map_err(unavailable)?;
                info.is_some_and(|info| info.exposure(Kind::Group) == Exposure::Messages)
            }
        };
        let sees_names =
            access.check(Operation::SeeMembers).is_ok() && deny.allows(actor, "member.list");
        let detail = if sees_names { OccupancyDetail::Names } else { OccupancyDetail::Count };
        Ok(AllowedWatch {
            conversation: access.conversation,
            is_public: is_exposed && deny.allows(actor, CHANNEL_BROWSE),
            occupancy: ["presence.watch", "occupancy.list"]
                .iter()
                .all(|name| deny.allows(actor, name))
                .then_some(detail),
        })
    }

    pub(crate) async fn list_online(
        &self,
        lookup: &dyn OccupancyLookup,
        actor: &Actor,
        request: OccupancyList,
    ) -> Result<Occupants, Error> {
        let (limit, after) =
            (page_items(request.limit)?, parse_token(request.page_token.as_deref())?);
        let viewer = actor.user.as_ref();
        let allowed = self.check(actor, target(viewer, request.conversation, request.to)?).await?;
        let (online, mut users) =
            lookup.online(allowed.conversation, viewer, after.as_ref(), limit + 1).await?;
        if allowed.occupancy != Some(OccupancyDetail::Names) {
            return Ok(Occupants { online, users: None, next_page_token: None });
        }
        let next_page_token = next_token(&users, limit, UserId::clone);
        users.truncate(limit);
        Ok(Occupants { online, users: Some(users), next_page_token })
    }
}
