//! Finds the conversation that the arguments name, or creates it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use tidings_client::Client;
use tidings_protocol::{
    Conversation, ConversationId, Kind, UserId,
    limits::{CROWD_MEMBERS, PAGE_ITEMS},
    request::{
        Call, ChannelCreate, ChannelFollow, ChannelList, ConversationGet, ConversationList,
        GroupCreate, MemberAdd, MemberList,
    },
};

use super::{
    escape,
    login::{client_error, usage_error},
};

const LIMIT: Option<usize> = Some(PAGE_ITEMS);
/// The most ids that an error lists when several conversations share a title.
const MAX_IDS_LISTED: usize = 10;

pub struct OpenedConversation {
    pub conversation: Conversation,
    pub created: bool,
}

/// Opens or creates the group, and adds the users of `with` who are not members yet.
pub async fn group(client: &Client, name: &str, with: &[UserId]) -> Result<OpenedConversation> {
    let found = match name.parse() {
        Ok(id) => Some(id),
        Err(_) => at_most_one(groups_titled(client, name).await?, "groups", name)?,
    };
    let Some(id) = found else {
        let group = GroupCreate { title: Some(name.into()), ..GroupCreate::new(with.into()) };
        let id = client.create_group(group).await.map_err(client_error)?;
        return Ok(OpenedConversation {
            conversation: get(client, id, Kind::Group).await?,
            created: true,
        });
    };
    let conversation = get(client, id, Kind::Group).await?;
    add_missing(client, id, with.into()).await.context("cannot add the users of --with")?;
    Ok(OpenedConversation { conversation, created: false })
}

pub async fn channel(client: &Client, name: &str) -> Result<OpenedConversation> {
    let found = match name.parse() {
        Ok(id) => Some(id),
        Err(_) => at_most_one(channels_titled(client, name).await?, "channels", name)?,
    };
    let id = match found {
        Some(id) => id,
        None => {
            client.create_channel(ChannelCreate::new(name.into())).await.map_err(client_error)?
        }
    };
    let conversation = get(client, id, Kind::Channel).await?;
    if conversation.role.is_none() {
        request(client, ChannelFollow::new(id)).await?;
    }
    Ok(OpenedConversation { conversation, created: found.is_none() })
}

async fn request<C: Call + Clone>(client: &Client, call: C) -> Result<C::Answer> {
    client.request_patiently(call).await.map_err(client_error)
}

async fn get(client: &Client, id: ConversationId, kind: Kind) -> Result<Conversation> {
    let found = request(client, ConversationGet { conversation: Some(id), to: None }).await?;
    match found.kind {
        found_kind if found_kind == kind => Ok(found),
        Kind::Direct => {
            Err(usage_error(format!("{id} is a direct conversation; open it with --to")))
        }
        Kind::Group => Err(usage_error(format!("{id} is a group; open it with --group"))),
        Kind::Channel => Err(usage_error(format!("{id} is a channel; open it with --channel"))),
    }
}

fn at_most_one(
    ids: BTreeSet<ConversationId>,
    kinds: &str,
    title: &str,
) -> Result<Option<ConversationId>> {
    if ids.len() < 2 {
        return Ok(ids.first().copied());
    }
    let named = Vec::from_iter(ids.iter().take(MAX_IDS_LISTED).map(ToString::to_string)).join(", ");
    let (count, title) = (ids.len(), escape::name(title));
    Err(usage_error(format!(
        "{count} {kinds} have the title {title}; give an id in its place: {named}"
    )))
}

/// Requests every page. `take` consumes a page and returns the next page's token.
async fn each_page<C: Call + Clone>(
    client: &Client,
    list: impl Fn(Option<String>) -> C,
    mut take: impl FnMut(C::Answer) -> Option<String>,
) -> Result<()> {
    let mut token = None;
    loop {
        token = take(request(client, list(token)).await?);
        if token.is_none() {
            return Ok(());
        }
    }
}

async fn groups_titled(client: &Client, title: &str) -> Result<BTreeSet<ConversationId>> {
    let (mut ids, mut pages) = (BTreeSet::new(), 0);
    let mut search = |entries: Vec<Conversation>| {
        let groups = entries.into_iter().filter(|entry| entry.kind == Kind::Group);
        let titled = groups.filter(|group| group.title.as_deref() == Some(title));
        ids.extend(titled.map(|group| group.conversation));
    };
    let list =
        |page_token| ConversationList { limit: LIMIT, page_token, ..ConversationList::new() };
    each_page(client, list, |page| {
        pages += 1;
        search(page.conversations);
        page.next_page_token
    })
    .await?;
    // Read the first page again: a group that got a message during the paging has moved there.
    if pages > 1 {
        search(request(client, list(None)).await?.conversations);
    }
    Ok(ids)
}

/// Followed channels are searched first, so that a stranger's channel with the same title cannot
/// replace one of them.
async fn channels_titled(client: &Client, title: &str) -> Result<BTreeSet<ConversationId>> {
    let mut ids = BTreeSet::new();
    for following in [Some(true), None] {
        let list = |page_token| ChannelList { following, limit: LIMIT, page_token, tenant: None };
        each_page(client, list, |page| {
            let titled = page.channels.iter().filter(|channel| channel.title == title);
            ids.extend(titled.map(|channel| channel.conversation));
            page.next_page_token
        })
        .await?;
        if !ids.is_empty() {
            break;
        }
    }
    Ok(ids)
}

/// Only admins may add members, so no request is sent if all the users are members already.
async fn add_missing(client: &Client, group: ConversationId, mut users: Vec<UserId>) -> Result<()> {
    let conversation = Some(group);
    if !users.is_empty() {
        let list = |page_token| MemberList { conversation, to: None, limit: LIMIT, page_token };
        each_page(client, list, |page| {
            users.retain(|user| page.members.iter().all(|member| member.user != *user));
            // A crowd is not searched. Adding a member again changes nothing.
            page.next_page_token.filter(|_| !users.is_empty() && page.total <= CROWD_MEMBERS as u64)
        })
        .await?;
    }
    if !users.is_empty() {
        request(client, MemberAdd { conversation, ..MemberAdd::new(users) }).await?;
    }
    Ok(())
}
