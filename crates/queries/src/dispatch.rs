//! Passes each read request to its feature's module.

use std::sync::Arc;

use tidings_delivery::command::Actor;
use tidings_idgen::Clock;
use tidings_protocol::{Error, UserId, frame::encode, request::Request};
use tidings_schema::{Dataset, invite::InviteUrl, lists::ListRow};
use tidings_store::Store;

use crate::{
    channel_cache::ChannelCache,
    channels, conversations, feed, history, invitations, invites, join_requests, members,
    people::{self, PresenceLookup},
    profiles::ProfileReader,
};

pub struct Queries {
    pub store: Store,
    pub dataset: Arc<Dataset>,
    pub channels: Arc<ChannelCache>,
    pub presence: Arc<dyn PresenceLookup>,
    pub profiles: ProfileReader,
    pub invite_url: Option<InviteUrl>,
    pub clock: Clock,
}

impl Queries {
    /// Returns the fields of the `ok` as a JSON object.
    pub async fn answer(&self, actor: &Actor, request: Request) -> Result<String, Error> {
        let Self { store, dataset, channels, presence, invite_url, clock, .. } = self;
        let (reader, user) = (actor.user.as_ref(), || actor.person());
        Ok(match request {
            Request::MessageList(one) => encode(&history::list(store, reader, one).await?),
            Request::MessageGet(one) => encode(&history::get(store, reader, one).await?),
            Request::ConversationList(one) => {
                encode(&conversations::list(store, channels, user()?, one).await?)
            }
            Request::ConversationGet(one) => {
                encode(&conversations::get(store, reader, one, clock.now_ms()).await?)
            }
            Request::ChannelList(one) => {
                encode(&channels::list(store, dataset, channels, actor, one).await?)
            }
            Request::FeedList(one) => encode(&feed::list(store, channels, user()?, one).await?),
            Request::MemberList(one) => encode(&members::list(store, reader, one).await?),
            Request::InvitationList(one) => encode(&invitations::list(store, user()?, one).await?),
            Request::ContactList(one) => {
                encode(&people::contacts(store, &**presence, user()?, one).await?)
            }
            Request::BlockList(one) => encode(&people::blocks(store, user()?, one).await?),

            Request::JoinRequestList(one) => {
                encode(&join_requests::list(store, reader, one, clock.now_ms()).await?)
            }
            Request::InviteList(one) => encode(
                &invites::list(store, reader, one, invite_url.as_ref(), clock.now_ms()).await?,
            ),
            Request::SettingsGet(_) => encode(&people::settings(store, user()?).await?),
            _ => return Err(Error::bad_field("type", "this request needs a connection")),
        })
    }

    /// The user's latest conversations, latest first.
    pub async fn latest_conversations(
        &self,
        user: &UserId,
        count: usize,
    ) -> tidings_store::Result<Vec<ListRow>> {
        conversations::latest(&self.store, &self.channels, user, count).await
    }

    /// Counts the unread messages in all conversations that the user has not muted.
    pub async fn unread_total(&self, user: &UserId) -> tidings_store::Result<u64> {
        conversations::unread_total(&self.store, &self.channels, user).await
    }
}
