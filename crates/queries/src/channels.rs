//! `channel.list`: all channels, or those that a user follows, newest first.

use std::cmp::Reverse;

use futures_util::try_join;
use tidings_delivery::command::Actor;
use tidings_protocol::{
    Channel, ConversationId, Error, EventId, Tenant, UserId, answer::Channels, request::ChannelList,
};
use tidings_schema::{Dataset, row::Range, tables};
use tidings_store::{Result, Store};

use crate::{
    budget::{self, page_items},
    channel_cache::ChannelCache,
    conversations::follows,
    error::unavailable,
    paging::{next_token, parse_token},
    position::NodePosition,
};

/// A channel and its sort key, which is the id of its creation or of the user's follow.
type Listed = (EventId, ConversationId);

pub async fn list(
    store: &Store,
    dataset: &Dataset,
    channels: &ChannelCache,
    actor: &Actor,
    request: ChannelList,
) -> std::result::Result<Channels, Error> {
    let (limit, before) = (
        page_items(request.limit)?,
        parse_token(request.page_token.as_deref())?.unwrap_or(EventId(u64::MAX)),
    );
    let follower = (request.following == Some(true)).then(|| actor.person()).transpose()?;
    let tenant = request.tenant.as_ref();
    let read = async {
        let listed = match follower {
            Some(user) => followed(store, channels, user, before).await?,
            None => newest(store, dataset, tenant, channels.position(), before, limit + 1).await?,
        };
        let channels = budget::fill(&listed, limit, |listed| {
            describe(store, actor.user.as_ref(), tenant, listed)
        })
        .await?;
        Ok(Channels {
            next_page_token: next_token(&listed, channels.len(), |(id, _)| *id),
            channels: channels.into_iter().flatten().collect(),
        })
    };
    read.await.map_err(unavailable)
}

async fn followed(
    store: &Store,
    channels: &ChannelCache,
    actor: &UserId,
    before: EventId,
) -> Result<Vec<Listed>> {
    let mut listed: Vec<_> = (follows(store, channels, actor).await?.into_iter())
        .map(|(channel, member, _)| (member.joined, channel))
        .filter(|(id, _)| *id < before)
        .collect();
    listed.sort_unstable_by_key(|listed| Reverse(*listed));
    Ok(listed)
}

async fn newest(
    store: &Store,
    dataset: &Dataset,
    tenant: Option<&Tenant>,
    position: &NodePosition,
    before: EventId,
    limit: usize,
) -> Result<Vec<Listed>> {
    let committed = position.committed().await?;
    let (last, mut listed) =
        (committed.highest().min(EventId(before.0.saturating_sub(1))), Vec::new());
    for bucket in
        (tables::time_bucket(dataset.created).saturating_sub(1)..=tables::time_bucket(last)).rev()
    {
        listed.extend(
            store
                .scan(
                    tables::directory(tenant, bucket),
                    Range::last(limit - listed.len()).through(last),
                )
                .await?,
        );
    }
    Ok(listed)
}

/// A channel is `None` if it is another tenant's, whose name has the same hash.
async fn describe(
    store: &Store,
    actor: Option<&UserId>,
    tenant: Option<&Tenant>,
    listed: &[Listed],
) -> Result<Vec<Option<Channel>>> {
    let channels: Vec<_> = listed.iter().map(|(_, channel)| *channel).collect();
    let own: Vec<_> =
        channels.iter().filter_map(|channel| Some(tables::membership(actor?, *channel))).collect();
    let (infos, heads, own) = try_join!(
        store.get_many(channels.iter().copied().map(tables::info)),
        store.get_many(channels.iter().copied().map(tables::channel_head)),
        store.get_many(own),
    )?;
    let own = own.into_iter().chain(std::iter::repeat(None));
    let channels =
        channels.iter().zip(infos).zip(heads).zip(own).map(|(((channel, info), head), own)| {
            let (info, followers) = (info.unwrap_or_default(), head.unwrap_or_default().followers);
            (info.tenant.as_ref() == tenant).then(|| Channel {
                conversation: *channel,
                title: info.title.unwrap_or_default(),
                data: info.data,
                followers,
                following: own.is_some(),
            })
        });
    Ok(channels.collect())
}
