//! A list whose entries are known, half of them added before the removals and half after.

use std::{ops::Range, time::Duration};

use anyhow::{Result, ensure};
use tidings_protocol::{
    ConversationId,
    limits::{DEFAULT_PAGE_ITEMS, PAGE_ITEMS},
    request::{ContactAdd, ContactList, ConversationList, MemberList},
};

use super::wear;
use crate::{
    members::{self, SMALL},
    requester::Requester,
    server::Server,
    wire::User,
};

/// Above the users who stay in a list, and below those who are removed.
const FIRST_OWNER: u32 = 900_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// The members of a group that never becomes large
    SmallGroup,
    /// The members of a large group
    LargeGroup,
    /// A user's conversations
    Conversations,
    /// A user's contacts
    Contacts,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::SmallGroup => "small_group",
            Self::LargeGroup => "large_group",
            Self::Conversations => "conversations",
            Self::Contacts => "contacts",
        }
    }
}

pub struct List {
    kind: Kind,
    /// Each list has a user of its own.
    pub owner: User,
    pub group: Option<ConversationId>,
    /// The names or ids that the list must have, sorted.
    entries: Vec<String>,
}

impl List {
    pub async fn fill(server: &Server, kind: Kind, large: u32, removals: u32) -> Result<Self> {
        let owner = User(FIRST_OWNER + 2 * kind as u32 + removals.min(1));
        let mut list = Self { kind, owner, group: None, entries: Vec::new() };
        let added = match kind {
            Kind::SmallGroup => SMALL - 1,
            Kind::LargeGroup => large - 1,
            Kind::Conversations | Kind::Contacts => DEFAULT_PAGE_ITEMS as u32,
        };
        if matches!(kind, Kind::SmallGroup | Kind::LargeGroup) {
            let mut creator = Requester::connect(server, owner).await?;
            list.group = Some(members::create_group(&mut creator, 0..0).await?);
            list.entries.push(owner.to_string());
        }
        list.add(server, 0..added / 2).await?;
        match (kind, list.group) {
            (Kind::SmallGroup, Some(id)) => wear::small_group(server, owner, id, removals).await?,
            (_, Some(id)) => wear::large_group(server, owner, id, removals).await?,
            (Kind::Contacts, None) => wear::contacts(server, owner, removals).await?,
            (_, None) => wear::conversations(server, owner, removals).await?,
        }
        list.add(server, added / 2..added).await?;
        list.entries.sort_unstable();
        Ok(list)
    }

    async fn add(&mut self, server: &Server, users: Range<u32>) -> Result<()> {
        let mut owner = Requester::connect(server, self.owner).await?;
        if self.kind == Kind::Conversations {
            let groups = members::create_groups(&mut owner, users.len() as u32, 0..0).await?;
            self.entries.extend(groups.iter().map(ToString::to_string));
            return Ok(());
        }
        self.entries.extend(users.clone().map(|user| User(user).to_string()));
        if let Some(group) = self.group {
            return members::add_all(&mut owner, group, users).await;
        }
        owner.call_all(users.map(|user| Ok(ContactAdd::new(User(user).id()?)))).await.map(drop)
    }

    /// Reads and checks the whole list, so that no removed entry is out of the way.
    pub async fn time_read(&self, owner: &mut Requester) -> Result<Duration> {
        let (mut seen, mut total, mut token) = (Vec::new(), Duration::ZERO, None);
        // Bounded, since a faulty list need not end.
        for _ in 0..=self.entries.len() {
            let time;
            (token, time) = self.read_page(owner, token, &mut seen).await?;
            total += time;
            if token.is_none() {
                break;
            }
        }
        seen.sort_unstable();
        ensure!(token.is_none() && seen == self.entries, "{} lists {seen:?}", self.kind.name());
        Ok(total)
    }

    /// Adds the page's entries to `seen`, and gives the next page's token and the time.
    async fn read_page(
        &self,
        owner: &mut Requester,
        page_token: Option<String>,
        seen: &mut Vec<String>,
    ) -> Result<(Option<String>, Duration)> {
        let limit = Some(PAGE_ITEMS);
        Ok(match self.kind {
            Kind::SmallGroup | Kind::LargeGroup => {
                let list = MemberList { conversation: self.group, limit, page_token, to: None };
                let (page, time) = owner.time(list).await?;
                seen.extend(page.members.iter().map(|member| member.user.to_string()));
                (page.next_page_token, time)
            }
            Kind::Conversations => {
                let list = ConversationList { limit, page_token, ..ConversationList::new() };
                let (page, time) = owner.time(list).await?;
                seen.extend(page.conversations.iter().map(|entry| entry.conversation.to_string()));
                (page.next_page_token, time)
            }
            Kind::Contacts => {
                let (page, time) = owner.time(ContactList { limit, page_token }).await?;
                seen.extend(page.contacts.iter().map(|contact| contact.user.to_string()));
                (page.next_page_token, time)
            }
        })
    }
}
