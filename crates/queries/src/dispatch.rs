//! Passes each read request to its feature's module.

use std::sync::Arc;

use tidings_delivery::command::Actor;
use tidings_idgen::Clock;
use tidings_protocol::{Error, UserId, frame::encode, request::Request};
use tidings_schema::{
    Dataset,
    invite::InviteUrl,
    lists::{ListRow, Totals},
};
use tidings_store::Store;

use crate::{
    channel_cache::ChannelCache,
    channels, conversations, feed, history, invitations, invites, join_requests, members, mentions,
    people::{self, PresenceLookup},
    pins,
    profiles::ProfileReader,
    reports, restrictions, threads,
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
                encode(&conversations::list(store, channels, user()?, one, clock.now_ms()).await?)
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
            Request::ThreadList(one) => {
                encode(&threads::list(store, user()?, one, clock.now_ms()).await?)
            }
            Request::MentionList(one) => {
                encode(&mentions::list(store, channels, user()?, one, clock.now_ms()).await?)
            }
            Request::PinList(one) => encode(&pins::list(store, reader, one).await?),
            Request::ReportList(one) => {
                encode(&reports::list(store, reader, one, clock.now_ms()).await?)
            }
            Request::RestrictionList(one) => {
                encode(&restrictions::list(store, reader, one, clock.now_ms()).await?)
            }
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

    /// Counts the user's unread messages and mentions in all conversations.
    pub async fn totals(&self, user: &UserId) -> tidings_store::Result<Totals> {
        conversations::totals(&self.store, &self.channels, user).await
    }
}
