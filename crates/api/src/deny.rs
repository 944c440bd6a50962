//! `--deny`: the requests that only the app's backend may make.

use std::sync::Arc;

use tidings_delivery::command::{Actor, DIRECT_START, denied};
use tidings_protocol::{
    Error, Kind,
    request::{ConversationGet, MessageList, Request},
};
use tidings_queries::{conversation_access::ConversationAccess, unavailable};
use tidings_schema::{ids::kind_of, tables};
use tidings_store::Store;

/// What `--deny` calls listing, reading or following channels that the user does not follow.
pub const CHANNEL_BROWSE: &str = "channel.browse";

/// The request types that clients may not use. It may also name `direct.start` and `channel.browse`.
#[derive(Clone, Default)]
pub struct DenyList(Arc<[&'static str]>);

impl DenyList {
    pub fn new(names: Vec<&'static str>) -> Self {
        Self(names.into())
    }

    pub fn names(&self) -> &[&'static str] {
        &self.0
    }

    pub(crate) fn allows(&self, actor: &Actor, name: &str) -> bool {
        actor.is_backend || !self.0.contains(&name)
    }

    /// Makes the checks that need no read from the store.
    pub(crate) fn check(&self, actor: &Actor, request: &Request) -> Result<(), Error> {
        let browses = match request {
            Request::ChannelList(list) => list.following != Some(true),
            Request::ChannelFollow(_) => true,
            _ => false,
        };
        let mut needed = [request.r#type()].into_iter().chain(browses.then_some(CHANNEL_BROWSE));
        match needed.find(|name| !self.allows(actor, name)) {
            Some(name) => Err(denied(name).at("type")),
            None => Ok(()),
        }
    }

    /// If browsing is denied, a client may read only the channels that it follows.
    pub(crate) async fn check_read(
        &self,
        store: &Store,
        actor: &Actor,
        request: &Request,
    ) -> Result<(), Error> {
        if let Request::MessageList(MessageList { conversation: Some(id), .. })
        | Request::ConversationGet(ConversationGet { conversation: Some(id), .. }) = request
            && kind_of(*id) == Kind::Channel
            && !self.allows(actor, CHANNEL_BROWSE)
        {
            let membership = store.get(tables::membership(actor.person()?, *id)).await;
            membership.map_err(unavailable)?.ok_or_else(|| denied(CHANNEL_BROWSE))?;
        }
        Ok(())
    }

    /// If `direct.start` is denied, a client may not act in a direct conversation with no messages.
    pub(crate) fn check_client_may_begin(&self, access: &ConversationAccess) -> Result<(), Error> {
        if !access.has_begun() && self.0.contains(&DIRECT_START) {
            return Err(denied(DIRECT_START));
        }
        Ok(())
    }
}
