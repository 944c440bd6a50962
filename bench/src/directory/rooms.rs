//! The listed rooms on one server, and what `directory.list` must answer there.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use serde_json::json;
use tidings_protocol::{
    ConversationId, DirectoryOrder,
    answer::{Created, Directory},
    limits::{DEFAULT_PAGE_ITEMS, PAGE_ITEMS},
    request::DirectoryList,
};

use crate::{
    backend::Backend,
    requester::Requester,
    server::Server,
    texts::{Texts, Typed},
    wire::User,
    zipf,
};

pub const CATEGORIES: u32 = 100;
/// One room in so many has had writers this week.
const ACTIVE_ONE_IN: u32 = 20;
const MOST_WRITERS: u32 = 30;

pub enum Filter {
    None,
    Title(Typed),
    Category(usize),
}

#[derive(Clone, Copy)]
struct Room {
    /// It is also the number of its title, and of its owner.
    number: u32,
    category: usize,
    writers: u32,
}

pub struct Rooms<'a> {
    titles: &'a Texts,
    newest: Vec<(ConversationId, Room)>,
    trending: Vec<(ConversationId, Room)>,
}

impl<'a> Rooms<'a> {
    pub async fn create(server: &Server, titles: &'a Texts, count: u32) -> Result<Self> {
        let (backend, mut random) = (server.backend(), SmallRng::seed_from_u64(0));
        let (category, writers) =
            (zipf::by_rank(0..CATEGORIES, 1.0)?, zipf::by_rank(0..MOST_WRITERS, 2.0)?);
        let rooms = Vec::from_iter((0..count).map(|number| {
            let is_active = number.is_multiple_of(ACTIVE_ONE_IN);
            let writers = if is_active { 1 + random.sample(&writers) as u32 } else { 0 };
            Room { number, category: random.sample(&category), writers }
        }));
        let creations = rooms.iter().map(|room| {
            json!({
                "actor": User(room.number).to_string(),
                "members": Vec::from_iter(room.writers().skip(1)),
                "title": titles.written(room.number),
                "category": category_name(room.category),
                "join": "open",
                "listed": true,
            })
        });
        let created: Vec<Created> = backend.gather("group.create", creations).await?;
        let rooms = HashMap::from_iter(created.iter().map(|group| group.conversation).zip(rooms));
        let sends = rooms.iter().flat_map(|(id, room): (_, &Room)| {
            room.writers().map(move |user| json!({"actor": user, "conversation": id, "body": "hi"}))
        });
        backend.call_all("message.send", sends).await?;

        let newest = in_listed_order(&backend, rooms).await?;
        let mut trending = newest.clone();
        trending.sort_by_key(|(_, room)| Reverse(room.writers));
        Ok(Self { titles, newest, trending })
    }

    /// Reads and checks the first page.
    pub async fn time_page(
        &self,
        reader: &mut Requester,
        sort: DirectoryOrder,
        filter: &Filter,
    ) -> Result<Duration> {
        let mut request = DirectoryList { sort: Some(sort), ..DirectoryList::new() };
        match filter {
            Filter::None => {}
            Filter::Title(typed) => request.query = Some(typed.text.clone()),
            Filter::Category(category) => request.category = Some(category_name(*category)),
        }
        let (page, time) = reader.time(request).await?;
        let all = if sort == DirectoryOrder::New { &self.newest } else { &self.trending };
        let admitted = all.iter().filter(|(_, room)| match filter {
            Filter::None => true,
            Filter::Title(typed) => self.titles.matches(typed, room.number),
            Filter::Category(category) => room.category == *category,
        });
        let expected = admitted
            .take(DEFAULT_PAGE_ITEMS)
            .map(|(id, room)| (*id, self.titles.written(room.number), u64::from(room.writers)));
        let shown = page.conversations.into_iter();
        ensure!(
            shown.map(|one| (one.conversation, one.title, one.active)).eq(expected),
            "a page of the directory does not have the right rooms in order"
        );
        Ok(time)
    }
}

impl Room {
    /// The owner is the first.
    fn writers(&self) -> impl Iterator<Item = String> {
        (self.number..self.number + self.writers).map(|user| User(user).to_string())
    }
}

fn category_name(category: usize) -> String {
    format!("Topic {category}")
}

/// Many rooms were made at once, so only the server knows their order. It must list each once.
async fn in_listed_order(
    backend: &Backend,
    mut rooms: HashMap<ConversationId, Room>,
) -> Result<Vec<(ConversationId, Room)>> {
    let (mut newest, mut fields) = (Vec::new(), json!({"limit": PAGE_ITEMS}));
    loop {
        let page: Directory = backend.call("directory.list", fields.clone()).await?;
        for listed in page.conversations {
            let room = rooms.remove_entry(&listed.conversation);
            newest.push(room.context("the directory has a room twice, or an unknown one")?);
        }
        let Some(token) = page.next_page_token else { break };
        fields["page_token"] = token.into();
    }
    ensure!(rooms.is_empty(), "the directory lacks {} rooms", rooms.len());
    Ok(newest)
}
