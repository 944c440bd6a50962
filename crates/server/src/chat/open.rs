//! Finds the conversation that the arguments name, or creates it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use tidings_client::Client;
use tidings_protocol::{
    Conversation, ConversationId, Kind, UserId,
    limits::PAGE_ITEMS,
    request::{
        Call, ChannelCreate, ChannelFollow, ChannelList, ConversationGet, ConversationList,
        GroupCreate, MemberAdd, MemberList,
    },
};

use super::{
    escape,
    login::{failure, misuse},
};

const LIMIT: Option<usize> = Some(PAGE_ITEMS);
/// An error names no more of the conversations that share a title.
const NAMED_MATCHES: usize = 10;

pub struct Opened {
    pub conversation: Conversation,
    pub created: bool,
}

/// Those of `with` who are not members yet are added.
pub async fn group(client: &Client, name: &str, with: &[UserId]) -> Result<Opened> {
    let found = match name.parse() {
        Ok(id) => Some(id),
        Err(_) => only(groups_titled(client, name).await?, "groups", name)?,
    };
    let Some(id) = found else {
        let group = GroupCreate { title: Some(name.into()), ..GroupCreate::new(with.into()) };
        let id = client.create_group(group).await.map_err(failure)?;
        return Ok(Opened { conversation: get(client, id, Kind::Group).await?, created: true });
    };
    let conversation = get(client, id, Kind::Group).await?;
    add_missing(client, id, with.into()).await.context("cannot add the users of --with")?;
    Ok(Opened { conversation, created: false })
}

pub async fn channel(client: &Client, name: &str) -> Result<Opened> {
    let found = match name.parse() {
        Ok(id) => Some(id),
        Err(_) => only(channels_titled(client, name).await?, "channels", name)?,
    };
    let id = match found {
        Some(id) => id,
        None => client.create_channel(ChannelCreate::new(name.into())).await.map_err(failure)?,
    };
    let conversation = get(client, id, Kind::Channel).await?;
    if conversation.role.is_none() {
        ask(client, ChannelFollow::new(id)).await?;
    }
    Ok(Opened { conversation, created: found.is_none() })
}

async fn ask<C: Call + Clone>(client: &Client, call: C) -> Result<C::Answer> {
    client.request_patiently(call).await.map_err(failure)
}

async fn get(client: &Client, id: ConversationId, kind: Kind) -> Result<Conversation> {
    let found = ask(client, ConversationGet { conversation: Some(id), to: None }).await?;
    match found.kind {
        found_kind if found_kind == kind => Ok(found),
        Kind::Direct => Err(misuse(format!("{id} is a direct conversation; open it with --to"))),
        Kind::Group => Err(misuse(format!("{id} is a group; open it with --group"))),
        Kind::Channel => Err(misuse(format!("{id} is a channel; open it with --channel"))),
    }
}

fn only(ids: BTreeSet<ConversationId>, kinds: &str, title: &str) -> Result<Option<ConversationId>> {
    if ids.len() < 2 {
        return Ok(ids.first().copied());
    }
    let named = Vec::from_iter(ids.iter().take(NAMED_MATCHES).map(ToString::to_string)).join(", ");
    let (count, title) = (ids.len(), escape::name(title));
    Err(misuse(format!("{count} {kinds} have the title {title}; give an id in its place: {named}")))
}

/// Asks for page after page. `take` gives the token of the next.
async fn each_page<C: Call + Clone>(
    client: &Client,
    list: impl Fn(Option<String>) -> C,
    mut take: impl FnMut(C::Answer) -> Option<String>,
) -> Result<()> {
    let mut token = None;
    loop {
        token = take(ask(client, list(token)).await?);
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
    let list = |page_token| ConversationList { limit: LIMIT, page_token };
    each_page(client, list, |page| {
        pages += 1;
        search(page.conversations);
        page.next_page_token
    })
    .await?;
    // One that got a message meanwhile has moved to the top, past the pages that were left.
    if pages > 1 {
        search(ask(client, list(None)).await?.conversations);
    }
    Ok(ids)
}

/// The user's own come first, so that a stranger's channel cannot take over a title that is in use.
async fn channels_titled(client: &Client, title: &str) -> Result<BTreeSet<ConversationId>> {
    let mut ids = BTreeSet::new();
    for following in [Some(true), None] {
        let list = |page_token| ChannelList { following, limit: LIMIT, page_token };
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

/// Only admins may add, so a member who names other members must not ask.
async fn add_missing(client: &Client, group: ConversationId, mut users: Vec<UserId>) -> Result<()> {
    let conversation = Some(group);
    if !users.is_empty() {
        let list = |page_token| MemberList { conversation, to: None, limit: LIMIT, page_token };
        each_page(client, list, |page| {
            users.retain(|user| page.members.iter().all(|member| member.user != *user));
            page.next_page_token
        })
        .await?;
    }
    if !users.is_empty() {
        ask(client, MemberAdd { conversation, ..MemberAdd::new(users) }).await?;
    }
    Ok(())
}
